"""Files and images as tensors of bytes."""

import os

import numpy as np

import sampan
from sampan import _engine
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor
from sampan.vision.image import decode_file


def read_file(filename: str | os.PathLike[str], name: str | None = None) -> Tensor:
    """Return a file's bytes, on the CPU."""
    return sampan.to_tensor(np.fromfile(filename, np.uint8), place="cpu")


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """Decode an image file's bytes into uint8 [C, H, W], without turning it as its EXIF tag says.

    `mode` is 'gray', 'rgb', or 'unchanged' for whichever the file has. The CPU does the work.
    """
    if x.ndim != 1 or x.dtype is not sampan.uint8 or mode not in ("unchanged", "gray", "rgb"):
        raise op_error("decode_jpeg", "expected uint8 [n], and 'unchanged', 'gray' or 'rgb'", x=x)
    with open(_engine.memory_file("image"), "r+b") as file:
        file.write(_engine.to_numpy(x, True).data)
        file.seek(0)
        return sampan.to_tensor(decode_file(file, mode, False, False)).transpose([2, 0, 1])
