"""Evenly spaced numbers, and the grids and tables that vectors span."""

from __future__ import annotations

import builtins
import itertools
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import PlaceLike
from sampan.framework.checks import check_choice
from sampan.framework.dtype import FLOATS, DType, DTypeLike, as_dtype
from sampan.tensor.arguments import number, op_error
from sampan.tensor.creation import arange, as_tensor, count_to, placed
from sampan.tensor.indexing import line_up
from sampan.tensor.manipulation import (
    flatten,
    stack,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def range(
    start: float | Tensor = 0,
    end: float | Tensor | None = None,
    step: float | Tensor = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Count from `start` up to and including `end`, in the default float type."""
    first, last, stride = map(number, (0, start, step) if end is None else (start, end, step))
    if stride != 0 and math.isfinite((last - first) / stride):
        last = first + (math.floor((last - first) / stride) + 0.5) * stride
    return arange(first, last, stride, as_dtype(dtype), device=device, requires_grad=requires_grad)


def _spaced(op: str, start: float, stop: float, num: int | Tensor) -> Tensor:
    count = operator.index(num)
    if count < 0:
        raise op_error(op, f"cannot make {count} numbers")
    steps = _engine.cast(_engine.iota(count), DType.float64)
    step = (stop - start) / max(count - 1, 1)
    # Each half counts from its own end, so that both ends are exact.
    return _engine.where(
        steps < count / 2, steps * step + start, (steps - (count - 1)) * step + stop
    )


def linspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: int | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `num` evenly spaced numbers, with both ends. An integer type drops fractions."""
    wanted, ends = as_dtype(dtype), [number(start), number(stop)]
    if wanted not in FLOATS and not all(map(math.isfinite, ends)):
        raise op_error("linspace", f"{wanted.name} needs finite ends, not {ends}")
    first, last = ends if wanted in FLOATS else map(int, ends)
    return placed(_spaced("linspace", first, last, num).astype(wanted), device, requires_grad)


def logspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: int | Tensor,
    base: float | Tensor = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `base` to the power of `num` evenly spaced numbers."""
    exponents = _spaced("logspace", number(start), number(stop), num)
    return _engine.pow(number(base), exponents).astype(as_dtype(dtype))


def _spanned(op: str, vectors: Sequence[Tensor]) -> list[Tensor]:
    for vector in vectors:
        if vector.ndim > 1:
            raise op_error(op, "expected vectors", x=vector)
    shape = [vector.size for vector in vectors]
    return [
        _engine.broadcast_to(line_up(vector, axis, len(shape)), shape)
        for axis, vector in enumerate(vectors)
    ]


def meshgrid(*args: Any, indexing: str = "ij", name: str | None = None) -> list[Tensor]:
    """Repeat each vector over the grid that all span. "xy" swaps the grid's first two axes.

    >>> [grid.tolist() for grid in sampan.meshgrid(sampan.arange(2), sampan.arange(3))]
    [[[0, 0, 0], [1, 1, 1]], [[0, 1, 2], [0, 1, 2]]]
    """
    check_choice("meshgrid: indexing", indexing, "ij", "xy")
    grids = _spanned(
        "meshgrid", args[0] if len(args) == 1 and isinstance(args[0], Sequence) else args
    )
    if indexing == "xy" and len(grids) > 1:
        grids = [_engine.swap_axes(grid, 0, 1) for grid in grids]
    return [_engine.clone(grid) for grid in grids]


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a row for each way to pick one element of each vector. One vector gives itself."""
    table = flatten(stack(_spanned("cartesian_prod", x), -1), 0, -2)
    return flatten(table) if len(x) == 1 else table


def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """Return a row for each way to pick r elements of a vector, in the order of `itertools`."""
    if x.ndim != 1 or r < 0:
        raise op_error("combinations", f"expected a vector and a count, not {r}", x=x)
    if r >= 2**31:
        raise op_error("combinations", f"cannot pick {r} elements", x=x)
    if r == 0:
        return _engine.clone(x[:0])
    ways = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    count = math.comb(x.size + (r - 1) * with_replacement, r)
    if count * r >= 2**60:
        raise op_error("combinations", "there are too many", MemoryError, x=x)
    picks = itertools.chain.from_iterable(ways(builtins.range(x.size), r))
    return _engine.take(x, as_tensor(np.fromiter(picks, np.int64, count * r).reshape(count, r)), 0)


def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """Return the first n powers of each element of a vector, by default from the highest down."""
    count = x.size if n is None else n
    if x.ndim != 1 or count < 0:
        raise op_error("vander", f"expected a vector and a count, not {n}", x=x)
    powers = count_to(count, x).astype(x.dtype)
    return _engine.pow(x[:, None], powers if increasing else powers[::-1])
