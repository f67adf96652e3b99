"""Sparse linear maps along one axis, and the op that applies one to each spatial axis.

A map depends only on sizes and settings, so its tables are worked out once and kept.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from sampan import _engine
from sampan.framework.dtype import FLOATS, DType
from sampan.nn.functional.planes import as_column, as_planes, from_column, from_planes
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

# For each output, places in the input and their weights. Places outside the input count as zeros.
Taps: TypeAlias = "tuple[NDArray[np.int64], NDArray[np.float64]]"

_MOST_PLACES = 1 << 24
_LONGEST_KEPT = 1 << 14


def _cubic(distance: NDArray[np.float64], slope: float) -> NDArray[np.float64]:
    """Keys' kernel, which has this slope where it first crosses zero."""
    near = ((slope + 2) * distance - slope - 3) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


class Interpolation(NamedTuple):
    """Output i samples the input at `i * step + start`, with 1 (nearest), 2 or 4 (cubic) taps."""

    size: int
    output: int
    step: float = 1
    start: float = 0
    width: int = 1
    antialias: bool = False

    def taps(self) -> Taps:
        if self.width == 1:
            # Frameworks round this product to float32, and a mask must come out as theirs does.
            products = np.arange(self.output, dtype=np.float32) * np.float32(self.step)
            places = np.minimum(products.astype(np.int64), self.size - 1)[:, None]
            return places, np.ones(places.shape)
        stretch = max(self.step, 1) if self.antialias else 1
        reach = int(np.ceil(stretch * self.width / 2))
        centres = np.arange(self.output)[:, None] * self.step + self.start
        if self.width == 2 and not self.antialias:
            centres = centres.clip(0, self.size - 1)
        places = np.floor(centres).astype(np.int64) + np.arange(1 - reach, reach + 1)
        distance = np.abs(places - centres) / stretch
        if self.width == 2:
            weights = np.maximum(1 - distance, 0)
        else:
            weights = _cubic(distance, -0.5 if self.antialias else -0.75)
        if not self.antialias:
            return places.clip(0, self.size - 1), weights
        weights *= (places >= 0) & (places < self.size)
        return places, weights / weights.sum(1, keepdims=True)


class Windows(NamedTuple):
    """Lays the windows side by side or, with `summed`, adds up each."""

    size: int
    windows: int
    kernel: int
    stride: int
    dilation: int
    padding: int
    summed: bool = False

    @property
    def output(self) -> int:
        return self.windows * (1 if self.summed else self.kernel)

    def taps(self) -> Taps:
        starts = np.arange(self.windows)[:, None] * self.stride - self.padding
        places = (starts + np.arange(self.kernel) * self.dilation).reshape(self.output, -1)
        return places, np.ones(places.shape)


AxisMap: TypeAlias = Interpolation | Windows
_ONE_PLACE = Interpolation(1, 1)


def _table(
    rows: NDArray[np.int64], places: NDArray[np.int64], weights: NDArray[np.float64], count: int
) -> NDArray[np.float64]:
    """Return the engine's form of a sparse matrix, whose entries are sorted by row."""
    slots = np.arange(rows.size) - np.searchsorted(rows, rows)
    table = np.zeros((count, slots.max(initial=0) + 1, 2))
    table[rows, slots] = np.stack([places, weights], 1)
    return table


@functools.lru_cache(maxsize=128, typed=True)
def _tables(axis_map: AxisMap, is_double: bool, on_gpu: bool) -> tuple[Tensor, ...]:
    places, weights = axis_map.taps()
    counts = (weights != 0) & (places >= 0) & (places < axis_map.size)
    rows, places, weights = np.nonzero(counts)[0], places[counts], weights[counts]
    order = np.argsort(places, kind="stable")
    forward = _table(rows, places, weights, axis_map.output)
    backward = _table(places[order], rows[order], weights[order], axis_map.size)
    dtype = np.float64 if is_double else np.float32
    with _engine.DeviceScope(on_gpu):
        return tuple(to_tensor(table.astype(dtype)) for table in (forward, backward))


def check_lengths(op: str, x: Tensor, *lengths: int) -> None:
    """Raise unless a map can have axes of these lengths."""
    for length in lengths:
        if not 1 <= length <= _MOST_PLACES:
            problem = f"an axis must have from 1 to {_MOST_PLACES} places, not {length}"
            raise op_error(op, problem, input=x)


def _tables_for(op: str, x: Tensor, axis_map: AxisMap, transposed: bool) -> tuple[Tensor, ...]:
    size, output, dtype = axis_map.size, axis_map.output, x.dtype
    is_kept = 0 < size <= _LONGEST_KEPT and 0 < output <= _LONGEST_KEPT
    if not is_kept:
        check_lengths(op, x, size, output)
    if dtype not in FLOATS:
        problem = f"expected floating-point values but got {dtype.name}"
        raise op_error(op, problem, TypeError, input=x)
    make = _tables if is_kept else _tables.__wrapped__
    tables = make(axis_map, dtype is DType.float64, _engine.is_on_gpu(x))
    return tables[::-1] if transposed else tables


def map_depth(op: str, x: Tensor, axis_map: AxisMap, transposed: bool = False) -> Tensor:
    """Apply a map, or its transpose, along the depth of [N, C, D, H, W]."""
    tables = _tables_for(op, x, axis_map, transposed), _tables_for(op, x, _ONE_PLACE, False)
    return from_column(_engine.resample2d(as_column(x), *tables), x.shape)


def map_axes(op: str, x: Tensor, *maps: AxisMap, transposed: bool = False) -> Tensor:
    """Apply a map, or its transpose, along each spatial axis of [N, C, ...]."""
    rows = _tables_for(op, x, maps[-2] if len(maps) > 1 else _ONE_PLACE, transposed)
    columns = _tables_for(op, x, maps[-1], transposed)
    if len(maps) == 2:
        return _engine.resample2d(x, rows, columns)
    if len(maps) == 3:
        x = map_depth(op, x, maps[0], transposed)
    return from_planes(_engine.resample2d(as_planes(x), rows, columns), x.shape)
