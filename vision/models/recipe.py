"""The preprocessing and class names that belong to a set of weights."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sampan.vision import transforms as T
from sampan.vision.models import catalogue

# By Pillow's numbers for them.
_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")


@dataclass
class Recipe:
    """The defaults are ImageNet's usual ones, and those of Paddle's weights.

    `resize` is the short side, or the height and width, from which `size` is cut.
    """

    size: tuple[int, int] = (224, 224)
    resize: int | tuple[int, int] = 256
    interpolation: str = "bilinear"
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)
    names: list[str] | None = None
    is_assumed: bool = False

    def preprocess(self) -> T.Compose:
        """The transform for evaluation."""
        return self._normalized(T.Resize(self.resize, self.interpolation), T.CenterCrop(self.size))

    def augment(self) -> T.Compose:
        """The transform for fine-tuning, whose few epochs learn little from very small crops."""
        crop = T.RandomResizedCrop(self.size, (0.35, 1.0), interpolation=self.interpolation)
        return self._normalized(crop, T.RandomHorizontalFlip())

    def _normalized(self, *steps: Callable[[Any], Any]) -> T.Compose:
        return T.Compose([*steps, T.ToTensor(), T.Normalize(self.mean, self.std)])

    def labels(self, count: int) -> list[str] | None:
        """The names of `count` classes. A thousand without names are ImageNet's."""
        names = self.names
        if names is None:
            lines = Path(__file__).with_name("imagenet_labels.txt").read_text("utf-8").splitlines()
            names = [line for line in lines if not line.startswith("#")]
        return names if len(names) == count else None


def usual_recipe(name: str, is_assumed: bool = False) -> Recipe:
    """The recipe for weights of the architecture `name` that come without settings."""
    if name == "inception_v3":
        return Recipe((299, 299), 320, is_assumed=is_assumed)
    return Recipe(is_assumed=is_assumed)


def read_recipe(name: str, fetch: Callable[[str], Path]) -> Recipe:
    """Read timm's or transformers' settings, and check that they are for the architecture `name`.

    Strides, padding and activations leave no trace in the weights, so only this can check them.
    """
    path = fetch("config.json")
    try:
        config = json.loads(path.read_bytes())
        if "model_type" not in config:
            return _from_timm(name, config)
        _require(
            config,
            model_type="resnet",
            hidden_act="relu",
            downsample_in_first_stage=False,
            downsample_in_bottleneck=False,
        )
        processor = json.loads(fetch("preprocessor_config.json").read_bytes())
        return _from_transformers(config, processor)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{name}: cannot use the settings in {path.parent}: {problem}") from error


def _require(config: Mapping[str, Any], **expected: object) -> None:
    for key, value in expected.items():
        if config.get(key, value) != value:
            raise ValueError(f"expected {key} {value!r}, but got {config[key]!r}")


def _in_order(names: Mapping[str, str] | Sequence[str] | None) -> list[str] | None:
    if isinstance(names, Mapping):
        return [names.get(str(index), str(index)) for index in range(len(names))]
    return None if names is None else list(names)


def _from_timm(name: str, config: Mapping[str, Any]) -> Recipe:
    settings, architecture = config["pretrained_cfg"], config["architecture"]
    if name not in catalogue.TIMM:
        raise ValueError(f"they are for timm's {architecture}, which differs from this network")
    expected = catalogue.TIMM[name].partition(".")[0]
    _require(config, architecture=expected, global_pool="avg", model_args={})
    _, height, width = settings["input_size"]
    resize = math.floor(height / settings["crop_pct"]), math.floor(width / settings["crop_pct"])
    is_squashed = settings.get("crop_mode") == "squash"
    if not is_squashed:
        _require(settings, crop_mode="center", input_size=[3, height, height])
    return Recipe(
        (height, width),
        resize if is_squashed else resize[0],
        settings["interpolation"],
        settings["mean"],
        settings["std"],
        _in_order(config.get("label_names")),
    )


def _from_transformers(config: Mapping[str, Any], processor: Mapping[str, Any]) -> Recipe:
    _require(processor, do_resize=True, do_rescale=True, rescale_factor=1 / 255, do_normalize=True)
    size = processor["size"]
    side = size["shortest_edge"] if isinstance(size, Mapping) else size
    return Recipe(
        (side, side),
        # From 384 pixels on, this processor squashes the whole image.
        int(side / processor["crop_pct"]) if side < 384 else (side, side),
        _FILTERS[processor["resample"]],
        processor["image_mean"],
        processor["image_std"],
        _in_order(config.get("id2label")),
    )
