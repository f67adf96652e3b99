"""The three kinds of image: a PIL image, an [H, W] or [H, W, C] array, and a [C, H, W] tensor."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import sampan
from sampan import _engine
from sampan.tensor.tensor import Tensor

AnyImage = Image.Image | NDArray[Any] | Tensor
# A function that takes one of these gives back the kind that it was given.
SameImage = TypeVar("SameImage", Image.Image, NDArray[Any], Tensor)
# Takes [H, W] or [H, W, C] in a dtype that the engine has, and gives a new [H, W, C].
PixelFunction = Callable[[NDArray[Any]], NDArray[Any]]

_ENGINE_DTYPES = frozenset(map(np.dtype, ["u1", "i1", "u2", "i2", "i4", "f4", "f8"]))
_MOST_CHANNELS = 512


def size_of(owner: str, image: object) -> tuple[int, int]:
    """The height and width. Raises, in the name of `owner`, unless this is an image."""
    if isinstance(image, np.ndarray):
        if image.ndim not in (2, 3):
            raise ValueError(
                f"{owner}: expected an array [H, W] or [H, W, C], but got {list(image.shape)}"
            )
        height, width = image.shape[:2]
    elif isinstance(image, Image.Image):
        width, height = image.size
    elif isinstance(image, Tensor):
        if len(image.shape) not in (3, 4):
            raise ValueError(
                f"{owner}: expected a tensor [C, H, W] or [N, C, H, W], but got {image.shape}"
            )
        if not image.stop_gradient:
            raise ValueError(
                f"{owner}: transforms pass no gradients, but the tensor has stop_gradient=False; "
                "detach it, or use tensor operations"
            )
        height, width = image.shape[-2:]
    else:
        raise TypeError(
            f"{owner}: expected a PIL image, a NumPy array or a tensor, "
            f"but got {type(image).__name__}"
        )
    if height == 0 or width == 0:
        raise ValueError(f"{owner}: expected some pixels, but got {height} x {width}")
    return height, width


def pixels_of(owner: str, image: AnyImage) -> NDArray[Any]:
    """The values in the image's own layout, which the caller must not write to."""
    size_of(owner, image)
    if isinstance(image, Tensor):
        return image.numpy()
    if isinstance(image, Image.Image) and image.mode == "1":
        image = image.convert("L")
    pixels = np.asarray(image)
    return pixels if pixels.dtype.isnative else pixels.astype(pixels.dtype.newbyteorder())


def channels_first(pixels: NDArray[Any]) -> NDArray[Any]:
    """A new [C, H, W] array from [H, W] or [H, W, C]."""
    if pixels.ndim == 2:
        return pixels[None].copy()
    if pixels.dtype not in _ENGINE_DTYPES or pixels.shape[2] > _MOST_CHANNELS:
        return pixels.transpose(2, 0, 1).copy()
    return _engine.split_channels(pixels).reshape(-1, *pixels.shape[:2])


def map_pixels(owner: str, image: SameImage, function: PixelFunction) -> SameImage:
    """The image, of the same kind and dtype, after `function` has changed its pixels."""
    pixels = pixels_of(owner, image)
    values = _widened(owner, pixels)
    if isinstance(image, Tensor):
        if values.ndim == 3:
            result = _map_planes(owner, values, function)
        else:
            result = np.stack([_map_planes(owner, planes, function) for planes in values])
        return sampan.to_tensor(_narrowed(result, pixels.dtype), image.dtype, "cpu")
    result = _narrowed(function(values), pixels.dtype)
    if isinstance(image, Image.Image):
        return picture_like(image, result)
    return result[..., 0] if pixels.ndim == 2 and result.shape[2] == 1 else result


def picture_like(picture: Image.Image, pixels: NDArray[Any]) -> Image.Image:
    """A PIL image of the pixels, in the mode of `picture` if it has as many channels."""
    height, width, channels = np.atleast_3d(pixels).shape
    if channels > 1 and pixels.itemsize > 1:
        raise TypeError(
            f"a PIL image cannot hold {channels} channels of {pixels.dtype}; use an array"
        )
    if picture.mode == "1":
        result = Image.fromarray(pixels.reshape(height, width) != 0)
    elif channels != len(picture.getbands()) or picture.mode == "L" or pixels.itemsize > 1:
        result = Image.fromarray(pixels.reshape(height, width) if channels == 1 else pixels)
    else:
        # fromarray would guess the mode, and take CMYK for RGBA.
        result = Image.frombytes(picture.mode, (width, height), pixels.data)
        if picture.palette is not None and picture.mode in ("P", "PA"):
            result.putpalette(picture.palette)
    result.info = picture.info.copy()
    return result


def _map_planes(owner: str, planes: NDArray[Any], function: PixelFunction) -> NDArray[Any]:
    channels, _, width = planes.shape
    if not 0 < channels <= _MOST_CHANNELS:
        raise ValueError(
            f"{owner}: expected a tensor [C, H, W] of 1 to {_MOST_CHANNELS} channels, "
            f"but got {list(planes.shape)}"
        )
    return channels_first(function(_engine.merge_channels(planes.reshape(-1, width), channels)))


def _widened(owner: str, pixels: NDArray[Any]) -> NDArray[Any]:
    """The same values in a dtype that the engine has."""
    if pixels.dtype in _ENGINE_DTYPES:
        return pixels
    if pixels.dtype.kind not in "biuf":
        raise TypeError(f"{owner}: an image cannot hold {pixels.dtype} values")
    if pixels.dtype.kind == "b":
        return pixels.view(np.uint8)
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32 if pixels.itemsize < 4 else np.float64)
    if max(int(pixels.max(initial=0)), -int(pixels.min(initial=0))) > 2**53:
        raise ValueError(f"{owner}: an image's integers are past the limit of 2^53")
    return pixels.astype(np.float64)


def _narrowed(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if values.dtype != dtype and dtype.kind in "iu":
        values = np.rint(values, out=values).clip(np.iinfo(dtype).min, None, out=values)
        if dtype.itemsize < 8:
            values.clip(None, np.iinfo(dtype).max, out=values)
    return values.astype(dtype, copy=False)
