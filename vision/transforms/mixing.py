"""Augmentations that mix the samples of a batch, and their labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan.io import default_collate_fn
from sampan.io.randomness import next_draws
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms import settings


@dataclass(eq=False)
class Mixing:
    """A transform of a whole batch, which stacks it if that has yet to be done."""

    num_classes: int
    alpha: float = 1.0

    def __post_init__(self) -> None:
        name = type(self).__name__
        settings.checked_count(name, "num_classes", self.num_classes, 2, settings.LONGEST_SIDE)
        settings.checked_number(name, "an alpha", self.alpha, 1e-6, 1e6)

    def __call__(self, batch: Any, labels: Any = None) -> list[Any]:
        """Mix a list of samples, a collated `(images, labels)`, or `images, labels`.

        Gives the images, float32 labels [N, num_classes], and any further fields as they were.
        """
        images, labels, *rest = self._fields(batch) if labels is None else (batch, labels)
        if isinstance(images, Tensor) and not images.stop_gradient:
            raise ValueError(f"{type(self).__name__}: passes no gradients; detach the images")
        pixels = np.asarray(images)
        targets = self._soft_labels(np.asarray(labels), len(pixels))
        generator = np.random.default_rng(next_draws())
        mixed, share = self._mix(pixels, float(generator.beta(self.alpha, self.alpha)), generator)
        targets = _blend(targets, share)
        if isinstance(images, Tensor):
            return [as_tensor(mixed), as_tensor(targets), *rest]
        return [mixed, targets, *rest]

    def _mix(
        self, images: NDArray[Any], share: float, generator: np.random.Generator
    ) -> tuple[NDArray[Any], float]:
        """The mixed images, and the share that each keeps of itself."""
        raise NotImplementedError

    def _fields(self, batch: Any) -> Sequence[Any]:
        if isinstance(batch, list | tuple) and batch and isinstance(batch[0], list | tuple):
            batch = default_collate_fn(batch)
        is_pair = isinstance(batch, list | tuple) and len(batch) >= 2
        if not is_pair or not isinstance(batch[0], np.ndarray | Tensor):
            raise TypeError(
                f"{type(self).__name__}: expected a batch of (image, label) samples, or (images, "
                "labels); give it to the loader as collate_fn, not to the dataset as a transform"
            )
        return list(batch)

    def _soft_labels(self, labels: NDArray[Any], count: int) -> NDArray[np.float32]:
        name, classes = type(self).__name__, self.num_classes
        if labels.shape == (count, classes):
            return labels.astype(np.float32)
        if labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "iu":
            raise ValueError(
                f"{name}: expected integer labels [{count}] or [{count}, 1], or soft labels "
                f"[{count}, {classes}], but got {labels.dtype} {list(labels.shape)}"
            )
        if ((labels < 0) | (labels >= classes)).any():
            raise ValueError(
                f"{name}: expected labels from 0 to {classes - 1}, "
                f"but got {labels.min()} to {labels.max()}"
            )
        targets = np.zeros((count, classes), np.float32)
        targets[np.arange(count), labels.ravel()] = 1
        return targets


def _blend(rows: NDArray[Any], share: float) -> NDArray[Any]:
    """`share` of each row, and the rest from the row before it."""
    result = np.empty_like(rows)
    # Row by row, the three passes stay in the cache.
    for index in range(len(rows)):
        row = result[index : index + 1]
        np.subtract(rows[index], rows[index - 1], out=row)
        row *= share
        row += rows[index - 1]
    return result


class MixUp(Mixing):
    """Blends each sample with the one before it, by a share drawn from Beta(`alpha`, `alpha`).

    Integer images become float32. Train with `CrossEntropyLoss(soft_label=True)`:

        DataLoader(train, batch_size=64, shuffle=True, collate_fn=MixUp(num_classes=10))
    """

    def _mix(
        self, images: NDArray[Any], share: float, generator: np.random.Generator
    ) -> tuple[NDArray[Any], float]:
        values = images if images.dtype.kind == "f" else images.astype(np.float32)
        return _blend(values, share), share


@dataclass(eq=False)
class CutMix(Mixing):
    """Gives each image a random rectangle of the one before it, and mixes labels by area.

    The share that stays is drawn from Beta(`alpha`, `alpha`), before the rectangle is clipped to
    the image. It is used like `MixUp`.
    """

    data_format: str = "CHW"

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.checked_name("CutMix", "a data_format", self.data_format, ("CHW", "HWC"))

    def _mix(
        self, images: NDArray[Any], share: float, generator: np.random.Generator
    ) -> tuple[NDArray[Any], float]:
        mixed = images.copy()
        is_interleaved = self.data_format == "HWC" and images.ndim == 4
        planes = np.moveaxis(mixed, -1, 1) if is_interleaved else mixed
        if planes.ndim not in (3, 4) or planes.shape[-1] <= 4 < planes.shape[1] * (planes.ndim - 3):
            raise ValueError(
                f"CutMix: expected a batch of images in data_format {self.data_format!r}, "
                f"but got the shape {list(images.shape)}"
            )
        height, width = planes.shape[-2:]
        rows, columns = (_cut(side, math.sqrt(1 - share), generator) for side in (height, width))
        region = planes[..., rows, columns]
        region[...] = np.roll(region, 1, axis=0)
        return mixed, 1 - math.prod(region.shape[-2:]) / (height * width)


def _cut(side: int, share: float, generator: np.random.Generator) -> slice:
    middle, reach = int(generator.integers(side)), int(side * share / 2)
    return slice(max(middle - reach, 0), middle + reach)
