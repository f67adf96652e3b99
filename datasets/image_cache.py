"""Decoded, shrunk images in one memory-mapped file.

The file has a header, then an offset, a height and a width for each image as little-endian int64,
then the RGB pixels. A file that could not be read has a height of zero.
"""

import functools
import hashlib
import itertools
import operator
import os
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan import _engine
from sampan.datasets.download import cache_folder, staging
from sampan.datasets.packed import PackedPaths
from sampan.vision.image import read_image

_MAGIC = b"SAMPANIC"
_VERSION = 1
_PLACE = np.dtype(("<i8", 3))


def _header(paths: PackedPaths, short_side: int) -> bytes:
    """It changes with any file's name, size or times."""
    digest = hashlib.sha256(paths.data.tobytes() + paths.offsets.tobytes())
    for path in paths:
        try:
            status = os.stat(path)
            digest.update(
                struct.pack("<3q", status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            )
        except OSError:
            digest.update(b"missing")
    return _MAGIC + struct.pack("<3q", _VERSION, len(paths), short_side) + digest.digest()


def _shrunk(path: str, short_side: int) -> NDArray[Any]:

    from sampan.vision.transforms.functional import resize

    try:
        pixels = read_image(path)
    except (OSError, ValueError):
        # Reading the sample tries the file again, and raises or skips as the loader was told to.
        return np.empty((0, 0, 3), np.uint8)
    return np.asarray(resize(pixels, short_side)) if min(pixels.shape[:2]) > short_side else pixels


class ImageCache:
    """Opens the cache of these files, after building it if it is missing or out of date."""

    def __init__(
        self, paths: PackedPaths, short_side: int, path: str | os.PathLike[str] | None
    ) -> None:
        if operator.index(short_side) < 1:
            raise ValueError(f"cache: expected a positive short_side, but got {short_side}")
        if path is None:
            first = os.fsencode(os.path.abspath(paths[0]))
            name = hashlib.sha256(first + paths.data.tobytes()).hexdigest()[:16]
            path = cache_folder() / "images" / f"{name}-{short_side}.bin"
        self.path = Path(path).expanduser().resolve()
        self._count = len(paths)
        self._header = _header(paths, short_side)
        with staging(self.path) as folder:
            if not self._is_current():
                self._write(folder / "draft", paths, short_side)
                (folder / "draft").replace(self.path)
            self._map()

    def _is_current(self) -> bool:
        if not self.path.exists():
            return False
        with self.path.open("rb") as file:
            header = file.read(len(self._header))
            if not _MAGIC.startswith(header[: len(_MAGIC)]):
                raise FileExistsError(
                    f"cache: {self.path} is not an image cache, so it is kept; choose another path"
                )
            places = np.fromfile(file, "<i8", 3 * self._count)
            pixel_bytes = self.path.stat().st_size - file.tell()
        is_whole = places.size == 3 * self._count and 3 * places[1::3] @ places[2::3] == pixel_bytes
        return bool(header == self._header and is_whole)

    def _write(self, draft: Path, paths: PackedPaths, short_side: int) -> None:
        places: NDArray[Any] = np.zeros(self._count, _PLACE)
        threads = _engine.thread_count()
        read = functools.partial(_shrunk, short_side=short_side)
        with draft.open("wb") as file, ThreadPoolExecutor(threads) as pool:
            file.seek(len(self._header) + places.nbytes)
            # A few at a time, so that a slow disk cannot make decoded images pile up.
            groups = (paths[i : i + 16 * threads] for i in range(0, self._count, 16 * threads))
            images = itertools.chain.from_iterable(pool.map(read, group) for group in groups)
            for place, pixels in zip(places, images, strict=True):
                place[:] = file.tell(), *pixels.shape[:2]
                file.write(pixels.tobytes())
            file.seek(0)
            file.write(self._header + places.tobytes())
            file.flush()
            os.fsync(file.fileno())

    def _map(self) -> None:
        self._bytes = np.memmap(self.path, np.uint8, "r").view(np.ndarray)
        start = len(self._header)
        if self._bytes[:start].tobytes() != self._header:
            raise RuntimeError(
                f"cache: {self.path} was rebuilt for other files; call cache() again"
            )
        self._places = np.frombuffer(self._bytes.data, _PLACE, self._count, start)

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "_count": self._count, "_header": self._header}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._map()

    def pixels(self, index: int) -> NDArray[Any] | None:
        """A read-only view of an image, or None if its file could not be read."""
        offset, height, width = self._places[index]
        return (
            self._bytes[offset : offset + height * width * 3].reshape(height, width, 3)
            if height
            else None
        )

    def source(self) -> _engine.ImageSource:
        """The images as the pipeline reads them."""
        return _engine.packed_source(self._bytes, self._places)
