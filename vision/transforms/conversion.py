"""Transforms of an image's type, layout and range of values."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import sampan
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.kinds import AnyImage, pixels_of

# The arithmetic is written for batches [N, ...], and an image is a batch of one, so that the
# loader's batch path cannot give other bits.


def _checked_format(owner: str, data_format: str) -> str:
    if not isinstance(data_format, str) or data_format.upper() not in ("CHW", "HWC"):
        raise ValueError(f"{owner}: expected data_format 'CHW' or 'HWC', but got {data_format!r}")
    return data_format.upper()


def _transpose(images: NDArray[Any], order: Sequence[int]) -> NDArray[Any]:
    if images.ndim == 3:
        images = images[..., None]
    return images.transpose(0, *[axis % 3 + 1 for axis in order])


def _to_unit_range(images: NDArray[Any], data_format: str) -> NDArray[Any]:
    if images.dtype.kind == "u" and images.itemsize <= 2:
        white = 256**images.itemsize - 1
        images = images.astype(np.float32)
        images /= white
    return _transpose(images, (2, 0, 1) if data_format == "CHW" else (0, 1, 2))


def _checked_statistics(
    owner: str, mean: ArrayLike, std: ArrayLike
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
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
    return means, stds


def _normalize(
    images: NDArray[Any], mean: ArrayLike, std: ArrayLike, data_format: str
) -> NDArray[Any]:
    shape = (-1, 1, 1) if data_format == "CHW" else (-1,)
    means = np.asarray(mean, np.float32).reshape(shape)
    stds = np.asarray(std, np.float32).reshape(shape)
    values = images[:, None] if images.ndim == 3 else images
    channels, count = values.shape[-len(shape)], max(means.size, stds.size)
    if channels != count and 1 not in (channels, count):
        raise ValueError(
            f"normalize: the mean and std are for {count} channels, but an image of shape "
            f"{list(images.shape[1:])} has {channels} in data_format {data_format!r}"
        )
    if values.dtype != np.float64:
        values = values.astype(np.float32, copy=False)
    centred: NDArray[Any] = values - means
    # In place, unless the division is what brings in the other channels.
    result: NDArray[Any] = np.divide(centred, stds, out=centred if means.size == count else None)
    return result


def to_tensor(pic: AnyImage, data_format: str = "CHW") -> Tensor:
    """The image as a tensor in `data_format`.

    uint8 and uint16 become float32 from 0 to 1. Other dtypes keep their values.
    """
    data_format = _checked_format("to_tensor", data_format)
    if isinstance(pic, Tensor):
        if data_format == "CHW":
            return pic
        pixels = np.moveaxis(pixels_of("to_tensor", pic), -3, -1)
    else:
        pixels = _to_unit_range(pixels_of("to_tensor", pic)[None], data_format)[0]
    return sampan.to_tensor(np.ascontiguousarray(pixels))


def normalize(
    img: AnyImage, mean: ArrayLike, std: ArrayLike, data_format: str = "CHW", to_rgb: bool = False
) -> NDArray[Any] | Tensor:
    """`(img - mean) / std` by channel: a tensor for a tensor, and otherwise an array.

    Nothing is divided by 255, and nothing is transposed: `data_format` says where the channels are.
    `to_rgb` first reverses the last axis of a PIL image or an array.
    """
    means, stds = _checked_statistics("normalize", mean, std)
    return _normalize_image(img, means, stds, _checked_format("normalize", data_format), to_rgb)


def _normalize_image(
    image: AnyImage, mean: ArrayLike, std: ArrayLike, data_format: str, to_rgb: bool
) -> NDArray[Any] | Tensor:
    pixels = pixels_of("normalize", image)
    if to_rgb:
        if isinstance(image, Tensor):
            raise TypeError(
                "normalize: to_rgb=True expects a PIL image or an array, but got a tensor"
            )
        pixels = pixels[..., ::-1]
    result: NDArray[Any] = _normalize(pixels[None], mean, std, data_format)[0]
    return sampan.to_tensor(result) if isinstance(image, Tensor) else result


class ToTensor(BaseTransform):
    """Makes an image a tensor in `data_format`, with uint8 and uint16 scaled to 0 to 1."""

    def __init__(self, data_format: str = "CHW", keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.data_format = _checked_format("ToTensor", data_format)

    def _apply_image(self, image: AnyImage) -> Tensor:
        return to_tensor(image, self.data_format)

    def _apply_batch(self, images: NDArray[Any]) -> NDArray[Any] | None:
        # Images with a channel axis may stand for tensors, which are not converted twice.
        return _to_unit_range(images, self.data_format) if images.ndim == 3 else None


class Transpose(BaseTransform):
    """Reorders the axes, by default from HWC to CHW. A grey image first gains a channel axis.

    The values and dtype stay. A PIL image becomes an array.
    """

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        if sorted(axis + 3 if axis < 0 else axis for axis in order) != [0, 1, 2]:
            raise ValueError(f"Transpose: expected an order of the axes 0, 1, 2, but got {order!r}")
        self.order = order

    def _apply_image(self, image: AnyImage) -> NDArray[Any] | Tensor:
        pixels = pixels_of("Transpose", image)
        if pixels.ndim == 4:
            raise ValueError(f"Transpose: expected 3 axes, but got shape {list(pixels.shape)}")
        result: NDArray[Any] = _transpose(pixels[None], self.order)[0].copy()
        return sampan.to_tensor(result) if isinstance(image, Tensor) else result

    def _apply_batch(self, images: NDArray[Any]) -> NDArray[Any]:
        return _transpose(images, self.order)


class Normalize(BaseTransform):
    """Computes `(image - mean) / std` by channel; see `normalize`.

    A plain number stands for three channels, so grey needs lists: `Normalize([0.5], [0.5])`.
    """

    def __init__(
        self,
        mean: ArrayLike = 0.0,
        std: ArrayLike = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = _checked_statistics(
            "Normalize", _per_channel(mean), _per_channel(std)
        )
        self.data_format = _checked_format("Normalize", data_format)
        self.to_rgb = to_rgb

    def _apply_image(self, image: AnyImage) -> NDArray[Any] | Tensor:
        return _normalize_image(image, self.mean, self.std, self.data_format, self.to_rgb)

    def _apply_batch(self, images: NDArray[Any]) -> NDArray[Any] | None:
        return None if self.to_rgb else _normalize(images, self.mean, self.std, self.data_format)


def _per_channel(value: Any) -> Any:
    return [value] * 3 if isinstance(value, numbers.Number) else value
