"""Resizing, with Pillow's antialiased filters for every kind of image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.kinds import SameImage, Size, checked_size, map_rows_first, size_of

_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
    "hamming": Image.Resampling.HAMMING,
    "box": Image.Resampling.BOX,
    "area": Image.Resampling.BOX,
}


def checked_filter(owner: str, interpolation: str) -> Image.Resampling:
    """Pillow's filter of that name."""
    if interpolation not in _FILTERS:
        raise ValueError(
            f"{owner}: expected an interpolation in {list(_FILTERS)}, but got {interpolation!r}"
        )
    return _FILTERS[interpolation]


def resize(img: SameImage, size: Size, interpolation: str = "bilinear") -> SameImage:
    """Resize to (height, width), or, for one number, so that the short side has that length."""
    resample = checked_filter("resize", interpolation)
    height, width = checked_size("resize", size)
    old_height, old_width = size_of("resize", img)
    if old_height == 0 or old_width == 0:
        raise ValueError(f"resize: expected some pixels, but got {old_height} x {old_width}")
    if np.ndim(size) == 0:
        short = min(old_height, old_width)
        height, width = height * old_height // short, width * old_width // short
    if isinstance(img, Image.Image):
        return img.resize((width, height), resample)
    return map_rows_first(img, lambda pixels: _resize_pixels(pixels, height, width, resample))


def _resize_pixels(
    pixels: NDArray[Any], height: int, width: int, resample: Image.Resampling
) -> NDArray[Any]:
    if resample == Image.Resampling.NEAREST:
        # Picking by index keeps every dtype exact, as the labels of a mask need.
        rows, columns = _nearest(pixels.shape[0], height), _nearest(pixels.shape[1], width)
        return pixels.take(rows, axis=0).take(columns, axis=1)
    if pixels.dtype.kind not in "iuf":
        raise TypeError(f"resize: only 'nearest' can resize {pixels.dtype} pixels")
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,):
        return np.array(Image.fromarray(pixels).resize((width, height), resample))

    planes = pixels.reshape(*pixels.shape[:2], -1)
    planes = planes if pixels.dtype == np.uint8 else planes.astype(np.float32, copy=False)
    result = np.empty((height, width, planes.shape[2]), planes.dtype)
    for channel in range(planes.shape[2]):
        plane = Image.fromarray(planes[..., channel])
        result[..., channel] = np.asarray(plane.resize((width, height), resample))
    if pixels.dtype.kind in "iu" and pixels.dtype != np.uint8:
        limits = np.iinfo(pixels.dtype)
        result = np.rint(result, dtype=np.float64).clip(limits.min, limits.max)
    return result.astype(pixels.dtype, copy=False).reshape(height, width, *pixels.shape[2:])


def _nearest(old: int, new: int) -> NDArray[np.int32]:
    """The source index that Pillow picks for each of `new` places along an axis."""
    ramp = Image.fromarray(np.arange(old, dtype=np.int32)[None])
    return np.asarray(ramp.resize((new, 1), Image.Resampling.NEAREST)).ravel()


class Resize(BaseTransform):
    """Resizes to (height, width), or, for one number, so that the short side has that length."""

    def __init__(
        self, size: Size, interpolation: str = "bilinear", keys: Sequence[str] | None = None
    ) -> None:
        super().__init__(keys)
        checked_size("Resize", size)
        checked_filter("Resize", interpolation)
        self.size = size
        self.interpolation = interpolation

    def _apply_image(self, image: Any) -> Any:
        return resize(image, self.size, self.interpolation)
