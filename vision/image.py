"""Reading an image file as it is meant to be seen."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

import sampan
from sampan import _engine

if TYPE_CHECKING:
    from PIL import Image

ImagePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_BACKENDS = ("pil", "cv2", "tensor")
# ITU-R 601 in 16-bit fixed point, which makes 8-bit results those of Pillow.
_LUMA = np.array([19595, 38470, 7471], np.uint32)

_backend = "pil"


def read_image(
    path: ImagePath,
    mode: Literal["rgb", "gray", "mask"] = "rgb",
    *,
    dtype: DTypeLike = "uint8",
    upright: bool = True,
) -> NDArray[Any]:
    """The file's pixels: [H, W, 3] for "rgb", [H, W, 1] for "gray" and [H, W] for "mask".

    Levels span `dtype`, uint8 or uint16, whatever the file's depth, and alpha is dropped. A mask is
    the palette indices or grey values as stored. The image is turned as its EXIF tag says, unless
    `upright` is False. A file that cannot be read raises an `OSError` that names it.
    """
    if mode not in ("rgb", "gray", "mask"):
        raise ValueError(f"read_image: mode must be 'rgb', 'gray' or 'mask', but got {mode!r}")
    if dtype not in ("uint8", "uint16", np.uint8, np.uint16):
        raise ValueError(f"read_image: dtype must be 'uint8' or 'uint16', but got {dtype!r}")
    is_wide = np.dtype(dtype) == np.uint16
    with _opened(path) as file:
        if mode == "mask":
            from sampan.vision.pillow_decoder import decode_mask

            return decode_mask(file, upright, np.dtype(dtype))
        return decode_file(file, mode, upright, is_wide)


def decode_file(file: BinaryIO, mode: str, upright: bool, is_wide: bool) -> NDArray[Any]:
    """An open file's pixels, as "rgb", as "gray" or, in any other mode, as whichever it has."""
    pixels = _engine.decode_image(file.fileno(), upright, mode != "rgb", is_wide)
    if pixels is None:
        from sampan.vision.pillow_decoder import decode_pixels

        pixels = decode_pixels(file, upright, is_wide)
    if is_wide and pixels.dtype == np.uint8:
        pixels = np.multiply(pixels, 257, dtype=np.uint16)
    if mode == "gray" and pixels.shape[2] == 3:
        luma = np.einsum("yxc,c->yx", pixels, _LUMA)
        pixels = ((luma + 0x8000) >> 16).astype(pixels.dtype)[..., None]
    elif mode == "rgb" and pixels.shape[2] == 1:
        pixels = np.concatenate([pixels] * 3, axis=2)
    return pixels


def load_image(path: ImagePath, upright: bool = True) -> "Image.Image":
    """The pixels of `read_image` as a PIL image. It is the default loader of the datasets."""
    from PIL import Image

    return Image.fromarray(read_image(path, upright=upright))


def image_load(
    path: ImagePath, backend: str | None = None, *, upright: bool = True
) -> "Image.Image | NDArray[Any] | sampan.Tensor":
    """The file as the backend has it, which by default is `get_image_backend()`.

    "pil" gives an image in the file's own mode, "cv2" an [H, W, 3] array in OpenCV's BGR order, and
    "tensor" a [3, H, W] uint8 tensor in RGB order.
    """
    backend = _backend if backend is None else _checked(backend, "image_load")
    if backend == "pil":
        from sampan.vision.pillow_decoder import decode_picture

        with _opened(path) as file:
            return decode_picture(file, upright)
    pixels = read_image(path, upright=upright)
    if backend == "cv2":
        return pixels[..., ::-1].copy()
    return sampan.to_tensor(pixels.transpose(2, 0, 1), place="cpu")


def set_image_backend(backend: str) -> None:
    """Choose what `image_load` and datasets made from now on give: "pil", "cv2" or "tensor"."""
    global _backend
    _backend = _checked(backend, "set_image_backend")


def get_image_backend() -> str:
    """What `set_image_backend` last chose in this process; at first "pil"."""
    return _backend


def _checked(backend: str, caller: str) -> str:
    if backend not in _BACKENDS:
        raise ValueError(f"{caller}: backend must be one of {_BACKENDS}, but got {backend!r}")
    return backend


@contextlib.contextmanager
def _opened(path: ImagePath) -> Iterator[BinaryIO]:
    """The open file. Whatever goes wrong while decoding it becomes an error that names it."""
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        try:
            yield file
        except MemoryError:
            raise
        except Exception as error:
            # Pillow's decoders raise many types for a damaged file, IndexError among them.
            raise OSError(f"{name!r}: cannot decode the image: {error}") from error
