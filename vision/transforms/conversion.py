"""Transforms of an image's type, layout and range of values."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sampan._engine import Step, Transform
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms.base import Keys
from sampan.vision.transforms.builtin import NO_DRAWS, Builtin, Form
from sampan.vision.transforms.kinds import AnyImage, channels_first, pixels_of

_SCALE_TO_UNIT = Step.scale_to_unit()
_REVERSE_CHANNELS = Step.reverse_channels()
_REVERSE_COLUMNS = Step.flip(True, None)


def _checked_format(owner: str, data_format: str) -> str:
    if not isinstance(data_format, str) or data_format.upper() not in ("CHW", "HWC"):
        raise ValueError(f"{owner}: expected data_format 'CHW' or 'HWC', but got {data_format!r}")
    return data_format.upper()


def to_tensor(pic: AnyImage, data_format: str = "CHW") -> Tensor:
    """The image as a tensor in `data_format`.

    uint8 and uint16 become float32 from 0 to 1. Other dtypes keep their values.
    """
    data_format = _checked_format("to_tensor", data_format)
    if isinstance(pic, Tensor):
        if data_format == "CHW":
            return pic
        return as_tensor(np.moveaxis(pixels_of("to_tensor", pic), -3, -1).copy())
    pixels = pixels_of("to_tensor", pic)
    pixels = channels_first(pixels) if data_format == "CHW" else np.atleast_3d(pixels)
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        pixels = _SCALE_TO_UNIT.run(pixels.reshape(1, -1), NO_DRAWS).reshape(pixels.shape)
    return as_tensor(pixels)


def _normalizing(owner: str, mean: ArrayLike, std: ArrayLike) -> dict[str, Step]:
    """The steps for interleaved channels and for planes."""
    means, stds = np.array(mean, np.float32).ravel(), np.array(std, np.float32).ravel()
    if not (np.isfinite(means).all() and np.isfinite(stds).all() and stds.all()):
        raise ValueError(
            f"{owner}: expected a finite mean and a finite std that is not 0, "
            f"but got mean {mean!r} and std {std!r}"
        )
    if len({means.size, stds.size} - {1}) > 1 or 0 in (means.size, stds.size):
        raise ValueError(
            f"{owner}: expected a mean and a std for each channel, "
            f"but got {means.size} and {stds.size} values"
        )
    return {
        "HWC": Step.normalize(means.tolist(), stds.tolist(), False),
        "CHW": Step.normalize(means.tolist(), stds.tolist(), True),
    }


def _normalize(
    image: AnyImage, steps: dict[str, Step], count: int, data_format: str, to_rgb: bool
) -> NDArray[Any] | Tensor:
    pixels = pixels_of("normalize", image)
    if to_rgb and isinstance(image, Tensor):
        raise TypeError("normalize: to_rgb=True expects a PIL image or an array, but got a tensor")
    values = pixels[None] if pixels.ndim == 2 else pixels
    channels = values.shape[-3 if data_format == "CHW" else -1]
    if channels != count and 1 not in (channels, count):
        raise ValueError(
            f"normalize: the mean and std are for {count} channels, but an image of shape "
            f"{list(pixels.shape)} has {channels} in data_format {data_format!r}"
        )
    if values.dtype not in (np.uint8, np.float64):
        values = values.astype(np.float32, copy=False)
    if to_rgb:
        values = values[..., ::-1]

    def normalized(one: NDArray[Any]) -> NDArray[Any]:
        if count == 1:
            return steps["CHW"].run(one.reshape(1, -1), NO_DRAWS).reshape(one.shape)
        if data_format == "CHW":
            return steps["CHW"].run(one.reshape(channels, -1), NO_DRAWS).reshape(-1, *one.shape[1:])
        return steps["HWC"].run(one, NO_DRAWS)

    result = normalized(values) if values.ndim == 3 else np.stack([*map(normalized, values)])
    return as_tensor(result) if isinstance(image, Tensor) else result


def normalize(
    img: AnyImage, mean: ArrayLike, std: ArrayLike, data_format: str = "CHW", to_rgb: bool = False
) -> NDArray[Any] | Tensor:
    """`(img - mean) / std` by channel: a tensor for a tensor, and otherwise an array.

    Nothing is divided by 255, and nothing is transposed: `data_format` says where the channels are.
    `to_rgb` first reverses the last axis of a PIL image or an array.
    """
    steps, count = _normalizing("normalize", mean, std), max(np.size(mean), np.size(std))
    return _normalize(img, steps, count, _checked_format("normalize", data_format), to_rgb)


def _transpose(owner: str, image: AnyImage, order: Sequence[int]) -> NDArray[Any] | Tensor:
    pixels = pixels_of(owner, image)
    if pixels.ndim == 4:
        raise ValueError(f"{owner}: expected 3 axes, but got shape {list(pixels.shape)}")
    if order == (2, 0, 1):
        result = channels_first(pixels)
    else:
        result = np.atleast_3d(pixels).transpose(order).copy()
    return as_tensor(result) if isinstance(image, Tensor) else result


class Conversion(Builtin):
    """A transform whose result is never a PIL image."""


@dataclass(eq=False)
class ToTensor(Conversion):
    """Makes an image a tensor in `data_format`, with uint8 and uint16 scaled to 0 to 1.

    A mask becomes a tensor of the same shape and values, in int64 if they are integers.
    """

    data_format: str = "CHW"
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        _checked_format(self._name, self.data_format)
        return {}

    def _apply_image(self, image: AnyImage) -> Tensor:
        return to_tensor(image, self.data_format)

    def _apply_mask(self, mask: Any) -> Tensor:
        labels = np.asarray(mask)
        return as_tensor(labels.astype(np.int64) if labels.dtype.kind in "biu" else labels)

    def _extend_chain(self, steps: list[Transform], form: Form) -> Form | None:
        layout = _checked_format("ToTensor", self.data_format)
        if form.kind == "tensor":
            return form if layout == "CHW" else None
        if form.layout == "CHW":
            return None
        steps.append(_SCALE_TO_UNIT)
        return Form("tensor", layout, form.channels)


@dataclass(eq=False)
class Transpose(Conversion):
    """Reorders the axes, by default from HWC to CHW. A grey image first gains a channel axis.

    The values and dtype stay. A PIL image becomes an array.
    """

    order: Sequence[int] = (2, 0, 1)
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        if sorted(axis + 3 if axis < 0 else axis for axis in self.order) != [0, 1, 2]:
            raise ValueError(
                f"{self._name}: expected an order of the axes 0, 1, 2, but got {self.order!r}"
            )
        return {}

    def _apply_image(self, image: AnyImage) -> NDArray[Any] | Tensor:
        return _transpose(self._name, image, self.order)

    def _extend_chain(self, steps: list[Transform], form: Form) -> Form | None:
        if form.layout == "CHW" or self.order != (2, 0, 1):
            return None
        return Form("tensor" if form.kind == "tensor" else "array", "CHW", form.channels)


@dataclass(eq=False)
class Permute(Conversion):
    """Makes an HWC image an array in the layout `mode`. `to_rgb` turns BGR into RGB."""

    mode: str = "CHW"
    to_rgb: bool = False
    keys: Keys = None

    def _make_steps(self) -> dict[str, Step]:
        _checked_format(self._name, self.mode)
        return {}

    def _apply_image(self, image: AnyImage) -> NDArray[Any]:
        if isinstance(image, Tensor):
            raise TypeError(f"{self._name}: expected a PIL image or an array, but got a tensor")
        pixels = np.atleast_3d(pixels_of(self._name, image))
        pixels = pixels[..., ::-1] if self.to_rgb else pixels
        is_planar = _checked_format(self._name, self.mode) == "CHW"
        return channels_first(pixels) if is_planar else pixels.copy()

    def _extend_chain(self, steps: list[Transform], form: Form) -> Form | None:
        if form.kind == "tensor" or form.layout == "CHW":
            return None
        if self.to_rgb:
            steps.append(_REVERSE_CHANNELS)
        return Form("array", _checked_format(self._name, self.mode), form.channels)


@dataclass(eq=False)
class Normalize(Conversion):
    """Computes `(image - mean) / std` by channel; see `normalize`.

    A plain number stands for three channels, so grey needs lists: `Normalize([0.5], [0.5])`.
    """

    mean: Any = 0.0
    std: Any = 1.0
    data_format: str = "CHW"
    to_rgb: bool = False
    keys: Keys = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("mean", "std"):
            value = [value] * 3 if isinstance(value, numbers.Number) else np.ravel(value)
        super().__setattr__(name, value)

    def _make_steps(self) -> dict[str, Step]:
        _checked_format(self._name, self.data_format)
        return _normalizing(self._name, self.mean, self.std)

    def _apply_image(self, image: AnyImage) -> NDArray[Any] | Tensor:
        count = max(len(self.mean), len(self.std))
        return _normalize(image, self._steps, count, self.data_format.upper(), self.to_rgb)

    def _extend_chain(self, steps: list[Transform], form: Form) -> Form | None:
        step, count = self._steps["HWC"], max(len(self.mean), len(self.std))
        layout = "CHW" if form.layout == "HW" else form.layout
        if count > 1 and (layout != self.data_format.upper() or form.channels not in (1, count)):
            return None
        if self.to_rgb:
            if form.kind == "tensor":
                return None
            steps.append(_REVERSE_CHANNELS if layout == "HWC" else _REVERSE_COLUMNS)
        steps.append(step)
        kind = "tensor" if form.kind == "tensor" else "array"
        return Form(kind, layout, max(form.channels, count))
