"""Cropping and padding."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sampan.io.randomness import transform_generator
from sampan.tensor.tensor import Tensor
from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.kinds import SameImage, Size, checked_size, map_rows_first, size_of
from sampan.vision.transforms.resampling import checked_filter, resize

Padding = int | Sequence[int]
Fill = float | Sequence[float]

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")
_CROP_ATTEMPTS = 10


def crop(img: SameImage, top: int, left: int, height: int, width: int) -> SameImage:
    """The region with that corner and size. Any part of it outside the image is 0."""
    checked_size("crop", (height, width))
    old_height, old_width = size_of("crop", img)
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))

    def cut(pixels: NDArray[Any]) -> NDArray[Any]:
        result = np.zeros((height, width, *pixels.shape[2:]), pixels.dtype)
        y0, y1 = max(top, 0), min(top + height, old_height)
        x0, x1 = max(left, 0), min(left + width, old_width)
        if y0 < y1 and x0 < x1:
            result[y0 - top : y1 - top, x0 - left : x1 - left] = pixels[y0:y1, x0:x1]
        return result

    return map_rows_first(img, cut)


def center_crop(img: SameImage, output_size: Size) -> SameImage:
    """The middle of the image, bordered with 0 if the image is too small."""
    height, width = checked_size("center_crop", output_size)
    old_height, old_width = size_of("center_crop", img)
    return crop(
        img, round((old_height - height) / 2), round((old_width - width) / 2), height, width
    )


def _checked_margins(owner: str, padding: Padding, padding_mode: str) -> list[int]:
    if padding_mode not in _PADDING_MODES:
        raise ValueError(
            f"{owner}: expected a padding_mode in {_PADDING_MODES}, but got {padding_mode!r}"
        )
    margins = np.ravel(padding)
    if margins.dtype.kind not in "iu" or margins.size not in (1, 2, 4) or margins.min() < 0:
        raise ValueError(
            f"{owner}: expected a padding of 1, 2 or 4 integers, none negative, but got {padding!r}"
        )
    return [int(margin) for margin in margins] * (4 // margins.size)


def pad(
    img: SameImage, padding: Padding, fill: Fill = 0, padding_mode: str = "constant"
) -> SameImage:
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom).

    `padding_mode` is 'constant', 'edge', 'reflect' or 'symmetric', as in `np.pad`. The constant is
    `fill`, a number or one for each channel.
    """
    left, top, right, bottom = _checked_margins("pad", padding, padding_mode)
    height, width = size_of("pad", img)
    new_height, new_width = top + height + bottom, left + width + right

    def extend(pixels: NDArray[Any]) -> NDArray[Any]:
        if padding_mode != "constant":
            mode: Any = padding_mode
            return np.pad(
                pixels, [(top, bottom), (left, right)] + [(0, 0)] * (pixels.ndim - 2), mode
            )
        channels = pixels.shape[-1] if pixels.ndim > 2 else 1
        if np.size(fill) not in (1, channels):
            raise ValueError(f"pad: expected a fill for {channels} channels, but got {fill!r}")
        result = np.full((new_height, new_width, *pixels.shape[2:]), fill, pixels.dtype)
        result[top : top + height, left : left + width] = pixels
        return result

    if isinstance(img, np.ndarray | Tensor):
        return map_rows_first(img, extend)
    pixels = extend(np.asarray(img))
    if img.mode == "1":
        return Image.fromarray(pixels)
    # fromarray would guess the mode, and take CMYK for RGBA.
    padded = Image.frombytes(img.mode, (new_width, new_height), pixels.tobytes())
    if img.mode in ("P", "PA"):
        padded.putpalette(img.getpalette() or [])
    return padded


class CenterCrop(BaseTransform):
    """Takes the middle of the image, bordered with 0 if the image is too small."""

    def __init__(self, size: Size, keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.size = checked_size("CenterCrop", size)

    def _apply_image(self, image: Any) -> Any:
        return center_crop(image, self.size)


class RandomCrop(BaseTransform):
    """Takes a region of `size` at a random place, after any `padding` (see `pad`).

    An image that is too small is an error, unless `pad_if_needed` pads it further.
    """

    def __init__(
        self,
        size: Size,
        padding: Padding | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        _checked_margins("RandomCrop", 0 if padding is None else padding, padding_mode)
        self.size = checked_size("RandomCrop", size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    def _get_params(self, inputs: tuple[Any, ...]) -> tuple[float, float]:
        generator = transform_generator()
        return generator.random(), generator.random()

    def _apply_image(self, image: Any) -> Any:
        if self.padding is not None:
            image = pad(image, self.padding, self.fill, self.padding_mode)
        height, width = self.size
        old_height, old_width = size_of("RandomCrop", image)
        missing = max(width - old_width, 0), max(height - old_height, 0)
        if any(missing):
            if not self.pad_if_needed:
                raise ValueError(
                    f"RandomCrop: expected an image of at least {height} x {width}, but got "
                    f"{old_height} x {old_width}; resize it first, or set pad_if_needed=True"
                )
            image = pad(image, missing, self.fill, self.padding_mode)
        return _crop_at(image, self.params, height, width)


class RandomResizedCrop(BaseTransform):
    """Takes a random region and resizes it to `size`.

    The region's share of the area is uniform in `scale`, and its width over its height is
    log-uniform in `ratio`. If ten draws do not fit, it is the largest central one that does.
    """

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        checked_filter("RandomResizedCrop", interpolation)
        if np.shape(scale) != (2,) or not 0 <= scale[0] <= scale[1]:
            raise ValueError(
                f"RandomResizedCrop: expected a scale (low, high) from 0 up, but got {scale!r}"
            )
        if np.shape(ratio) != (2,) or not 0 < ratio[0] <= ratio[1]:
            raise ValueError(
                f"RandomResizedCrop: expected a positive ratio (low, high), but got {ratio!r}"
            )
        self.size = checked_size("RandomResizedCrop", size)
        self.scale = scale
        self.ratio = ratio
        self.interpolation = interpolation

    def _get_params(
        self, inputs: tuple[Any, ...]
    ) -> tuple[list[tuple[float, float]], tuple[float, float]]:
        generator = transform_generator()
        low, high = map(math.log, self.ratio)
        attempts = [
            (generator.uniform(*self.scale), math.exp(generator.uniform(low, high)))
            for _ in range(_CROP_ATTEMPTS)
        ]
        return attempts, (generator.random(), generator.random())

    def _apply_image(self, image: Any) -> Any:
        return resize(self._crop(image), self.size, self.interpolation)

    def _crop(self, image: Any) -> Any:
        attempts, place = self.params
        old_height, old_width = size_of("RandomResizedCrop", image)
        for share, ratio in attempts:
            area = share * old_height * old_width
            height, width = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < height <= old_height and 0 < width <= old_width:
                return _crop_at(image, place, height, width)
        height = max(min(old_height, round(old_width / self.ratio[0])), 1)
        width = max(min(old_width, round(old_height * self.ratio[1])), 1)
        return crop(image, (old_height - height) // 2, (old_width - width) // 2, height, width)


def _crop_at(image: Any, place: tuple[float, float], height: int, width: int) -> Any:
    """`place` holds two fractions from 0 up to 1, which choose among the corners that fit."""
    old_height, old_width = size_of("crop", image)
    top, left = int(place[0] * (old_height - height + 1)), int(place[1] * (old_width - width + 1))
    return crop(image, top, left, height, width)
