"""The IDX files of MNIST: a big-endian header with the shape, then the bytes."""

import gzip
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\x00\x00\x08"


def read_idx(path: str | os.PathLike[str], rank: int) -> NDArray[np.uint8]:
    """The read-only array of `rank` axes in an IDX file of bytes, gzipped or unpacked."""
    content = Path(path).expanduser().read_bytes()
    if content.startswith(_GZIP_MAGIC):
        try:
            content = gzip.decompress(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path}: the gzip file is damaged or cut short: {error}") from error

    header_size = 4 + 4 * rank
    if len(content) > 3 and content.startswith(_UNSIGNED_BYTES) and content[3] != rank:
        raise ValueError(
            f"{path}: expected an IDX array of rank {rank}, but it has rank {content[3]}; "
            "are the image and label files swapped?"
        )
    if not content.startswith(_UNSIGNED_BYTES) or len(content) < header_size:
        raise ValueError(
            f"{path}: expected an IDX file of unsigned bytes, but it starts with {content[:16]!r}"
        )
    shape = struct.unpack_from(f">{rank}I", content, 4)
    if len(content) - header_size != math.prod(shape):
        raise ValueError(
            f"{path}: expected {math.prod(shape)} bytes of data for shape {list(shape)}, "
            f"but found {len(content) - header_size}"
        )
    return np.frombuffer(content, np.uint8, offset=header_size).reshape(shape)
