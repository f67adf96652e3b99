"""Many paths in little memory."""

import os
from collections.abc import Iterable, Sequence
from typing import overload

import numpy as np


class PackedPaths(Sequence[str]):
    """Paths as one block of bytes. Unlike a list, reading it touches no reference counts."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        encoded = [os.fsencode(path) for path in paths]
        self.data = np.frombuffer(b"".join(encoded), np.uint8)
        self.offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        return os.fsdecode(self.data[self.offsets[row] : self.offsets[row + 1]].tobytes())
