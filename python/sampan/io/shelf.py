"""Small datasets that a loader keeps on the GPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan import _engine
from sampan.device.moving import moved
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

_MOST_BYTES = 2 << 30
_SHARE_OF_FREE_MEMORY = 1 / 8
# A pass that reads less of the data than this is quicker without a copy of it all.
_LEAST_SHARE_READ = 1 / 4

Column = Tensor | NDArray[Any]


def _is_plain(column: Column) -> bool:
    if isinstance(column, Tensor):
        return column.stop_gradient
    return type(column) is np.ndarray and column.dtype.kind in "biuf"


def _host_bytes(column: Column) -> int:
    if isinstance(column, Tensor):
        return 0 if _engine.is_on_gpu(column) else _engine.size_in_bytes(column)
    return column.nbytes


class Shelf:
    """The copies for one pass of so many `samples`. It takes over those of the `earlier` pass whose
    arrays have the same contents still, so that no change to a dataset goes unseen."""

    def __init__(self, samples: int, earlier: "Shelf | None") -> None:
        self.is_used = False
        self._samples = samples
        self._copies: dict[object, Tensor] = {}
        self._earlier = {} if earlier is None else earlier._copies

    def hold(self, columns: Sequence[Column]) -> list[Tensor] | None:
        """The columns on the GPU and contiguous, or None if they should stay where they are."""
        earlier, self._earlier = self._earlier, {}
        if not all(map(_is_plain, columns)):
            return None
        if size := sum(map(_host_bytes, columns)):
            free = _engine.free_gpu_bytes() + sum(map(_engine.size_in_bytes, earlier.values()))
            is_read = self._samples >= _LEAST_SHARE_READ * len(columns[0])
            if not is_read or size > min(_MOST_BYTES, _SHARE_OF_FREE_MEMORY * free):
                return None
        self.is_used = True
        return [self._copy(column, earlier) for column in columns]

    def _copy(self, column: Column, earlier: dict[object, Tensor]) -> Tensor:
        if isinstance(column, Tensor):
            return moved(column, True).contiguous()
        key = column.shape, column.dtype, _engine.digest(column)
        self._copies[key] = earlier[key] if key in earlier else to_tensor(column, place="gpu")
        return self._copies[key]
