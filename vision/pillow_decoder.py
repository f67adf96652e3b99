"""Decoding with Pillow: masks, and every file that the engine's decoders leave."""

import contextlib
import ctypes
import functools
import re
import struct
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError, _imaging

from sampan import _engine

# Not all that Pillow knows: it hands PostScript to an interpreter, whatever the file is called.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_TAG = ExifTags.Base

# The warning filters belong to the process, so threads take turns to change them.
_filters_lock = threading.RLock()


def decode_picture(file: BinaryIO, upright: bool) -> Image.Image:
    """The first frame in the file's own mode."""
    with _opened(file) as image:
        return _loaded(image, upright)


def decode_pixels(file: BinaryIO, upright: bool, keep_depth: bool) -> NDArray[Any]:
    """[H, W, 1] grey or [H, W, 3] RGB; uint16 only for a deep file, and with `keep_depth`."""
    with _opened(file) as image:
        if _is_deep_grey(image):
            levels = _deep_grey(image, upright)[..., None]
            return levels if keep_depth else (levels >> 8).astype(np.uint8)
        low_layout = _layout_of_low_bytes(image) if keep_depth else None
        pixels = _bytes_of(_loaded(image, upright))
    if low_layout is None:
        return pixels
    # Pillow keeps only the high byte of a colour, so it is told that the bytes lie the other way.
    with _opened(file) as image:
        image.tile = [_with_layout(tile, low_layout) for tile in image.tile]
        low = _bytes_of(_loaded(image, upright))
    deep: NDArray[Any] = pixels.astype(np.uint16) << 8
    deep |= low[..., 1:2] if low_layout == "RGBA" else low
    return deep


def decode_mask(file: BinaryIO, upright: bool, dtype: np.dtype[Any]) -> NDArray[Any]:
    """[H, W] palette indices, or grey values that are not stretched to fill 8 or 16 bits."""
    with _opened(file) as image:
        if image.mode not in ("1", "L", "LA", "P", "PA") and not _is_deep_grey(image):
            raise ValueError(
                f"a mask must hold palette indices or grey values, but this one is {image.mode}"
            )
        white = 65535 if _is_deep_grey(image) else 255
        stored_white = {"L;2": 3, "L;4": 15}.get(_layout(image)[:3], _ppm_white(image) or white)
        values: NDArray[Any] = np.atleast_3d(np.asarray(_loaded(image, upright)))[..., 0]
    if stored_white != white:
        values = np.rint(values * (stored_white / white)).astype(np.uint16)
    if values.max() > np.iinfo(dtype).max:
        raise ValueError(f"the mask holds the value {values.max()}; read it with dtype='uint16'")
    return values.astype(dtype)


@functools.cache
def _prepare_pillow() -> tuple[str, ...]:
    """Stops libtiff printing the errors that Pillow raises anyway, and gives the formats to try."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Drops Pillow's warnings, which are of odd metadata."""
    with _filters_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


@contextlib.contextmanager
def _opened(file: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    """The image with only its header read, unless its format has no use for that."""
    with _quietly():
        formats = _prepare_pillow()
        try:
            image = Image.open(file, formats=formats)
        except UnidentifiedImageError:
            file.seek(0)
            raise ValueError(
                f"expected an image in one of {', '.join(formats)} with a sound header, "
                f"but the file starts with {file.read(16)!r}"
            ) from None
        _engine.check_pixel_limit(*image.size)
    if image.format in ("WEBP", "AVIF"):
        # These give no warnings, so threads can decode them at the same time.
        image.load()
    with _quietly():
        yield image


def _loaded(image: ImageFile.ImageFile, upright: bool) -> Image.Image:
    # Pillow turns a TIFF unasked as it loads it, and then forgets the tag.
    turned = _orientation(image) if image.format == "TIFF" else 1
    image.load()
    if image.format == "TIFF":
        turn = 1 if upright else {6: 8, 8: 6}.get(turned, turned)
    else:
        turn = _orientation(image) if upright else 1
    if turn != 1:
        image.getexif()[_TAG.Orientation] = turn
        # Pillow would encode the block again, which fails for some cameras' tags.
        image.info.pop("exif", None)
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(_TAG.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1


def _bytes_of(image: Image.Image) -> NDArray[Any]:
    if image.mode in ("I", "F"):
        raise ValueError(
            "expected 8 or 16 unsigned bits a channel, but the pixels are signed, 32-bit or "
            "floating-point, and so have no known white; read them with a loader of your own"
        )
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))


def _is_deep_grey(image: Image.Image) -> bool:
    # Pillow holds a 16-bit PGM in 32-bit integers.
    return image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM")


def _deep_grey(image: ImageFile.ImageFile, upright: bool) -> NDArray[Any]:
    """Pillow's own conversions clip these at 255, and ignore how a TIFF defines white."""
    has_12_bits = _layout(image) == "I;12"
    is_negative = getattr(image, "tag_v2", {}).get(_TAG.PhotometricInterpretation) == 0
    levels: NDArray[Any] = np.asarray(_loaded(image, upright)).astype(np.uint16)
    if has_12_bits:
        levels = levels << 4 | levels >> 8
    return ~levels if is_negative else levels


def _layout(image: ImageFile.ImageFile) -> str:
    """Pillow's name for how the file stores a pixel. It is known only until the image is loaded."""
    arguments = image.tile[0][3] if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _with_layout(tile: Any, layout: str) -> Any:
    fields = (*tile[:3], (layout, *tile[3][1:]) if isinstance(tile[3], tuple) else layout)
    return getattr(tile, "_make", tuple)(fields)


def _ppm_white(image: ImageFile.ImageFile) -> int | None:
    """The white that a PGM or PPM states, if Pillow has to rescale from it."""
    arguments = image.tile[0][3] if image.format == "PPM" else None
    return int(arguments[1]) if isinstance(arguments, tuple) else None


def _layout_of_low_bytes(image: ImageFile.ImageFile) -> str | None:
    """None for an 8-bit file. It raises where Pillow may have dropped bits that cannot be had."""
    layout = _layout(image)
    tags = getattr(image, "tag_v2", {})
    if layout == "LA;16B":
        return "RGBA"
    match = re.fullmatch(r"(RGB[AX]?;16)([BLN])", layout)
    if match and tags.get(_TAG.PlanarConfiguration, 1) == 1:
        is_big_endian = match[2] == "B" or (match[2] == "N" and sys.byteorder == "big")
        return match[1] + ("L" if is_big_endian else "B")
    if (
        image.format in ("AVIF", "JPEG2000")
        or max(tags.get(_TAG.BitsPerSample, [1])) > 8
        or (_ppm_white(image) or 255) > 255
    ):
        raise ValueError(f"only 8 bits of this kind of {image.format} file can be read")
    return None
