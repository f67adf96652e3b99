"""Building a network with pretrained weights."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

import sampan
from sampan.nn.initializer import Normal
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.conversion import find_layout

Pretrained: TypeAlias = bool | str | os.PathLike[str] | None
Network = TypeVar("Network", bound=ImageClassifier)


def build(
    name: str, construct: Callable[..., Network], pretrained: Pretrained, options: Mapping[str, Any]
) -> Network:
    """`construct(**options)`, with the weights for the architecture `name` that are asked for."""
    if not isinstance(pretrained, bool | str | os.PathLike | None):
        raise TypeError(
            f"{name}: expected pretrained to be True, False, a hub name, a file or a folder, but "
            f"got a {type(pretrained).__name__}"
        )
    # This comes before any download, so that a bad argument costs nothing.
    network = construct(**options)
    if pretrained is False or pretrained is None:
        return network

    from sampan.vision.models.sources import locate

    path, recipe = locate(name, pretrained)
    layout = find_layout(network, _read(name, path))
    classes = layout.classes()
    if "num_classes" not in options and classes not in (None, network.num_classes):
        layout.network = network = construct(**options, num_classes=classes)
    with_head = "num_classes" not in options or classes == network.num_classes
    try:
        layout.load(with_head)
    except ValueError as error:
        is_headless = with_head and classes is None
        advice = ". For weights without a head, pass num_classes" if is_headless else ""
        raise ValueError(f"{name}: {path} does not fit the network: {error}{advice}") from None
    if not with_head and network.head is not None:
        # Scores that start near zero send no random gradient into the pretrained layers.
        Normal(0.0, 1e-3)(network.head.weight)
    network.preprocess, network.augment = recipe.preprocess(), recipe.augment()
    network.labels = recipe.labels(network.num_classes) if with_head else None
    if recipe.is_assumed:
        warnings.warn(
            f"{name}: {path} does not say how its images were prepared, so `preprocess`, `augment` "
            "and `labels` are ImageNet's usual ones. To use its own, pass a folder with "
            "model.safetensors and config.json",
            stacklevel=4,
        )
    return network


def build_scaled(
    name: str,
    construct: Callable[..., Network],
    scale: float,
    pretrained: Pretrained,
    options: Mapping[str, Any],
) -> Network:
    """`build` for a MobileNet, whose weights depend on its scale."""
    return build(f"{name}_x{float(scale)}", partial(construct, scale), pretrained, options)


def _read(name: str, path: Path) -> dict[str, Tensor]:
    state = sampan.load(path)
    if not isinstance(state, Mapping) or not all(
        isinstance(key, str) and isinstance(value, Tensor | np.ndarray)
        for key, value in state.items()
    ):
        raise ValueError(f"{name}: expected {path} to hold a network's state_dict() and no more")
    return {
        key: value if isinstance(value, Tensor) else sampan.to_tensor(value)
        for key, value in state.items()
    }
