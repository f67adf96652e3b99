"""Distinct values. How many there are is read on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType, DTypeLike
from sampan.tensor.arguments import index_type, resolve_axis
from sampan.tensor.creation import to_tensor, zeros
from sampan.tensor.manipulation import concat
from sampan.tensor.reduction import Lines
from sampan.tensor.sorting import run_starts

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _columns(op: str, x: Tensor, axis: int | None) -> tuple[Tensor, int, Tensor]:
    """Return x and the axis to pick from, and a matrix with a column for each of its slices."""
    x, axis = (x.flatten(), 0) if axis is None else (x, resolve_axis(op, x, axis))
    return x, axis, Lines(op, x.detach(), axis, False).values


def _column_order(keys: Tensor) -> Tensor:
    """Return the lexicographic order. Each round joins the ranks in two rows into one row."""
    count = keys.shape[1]
    if keys.shape[0] == 0:
        with beside(keys):
            keys = zeros([1, count])
    while (rows := keys.shape[0]) > 1:
        ranks = _engine.searchsorted(keys.sort(), keys, False)
        keys = concat([ranks[:-1:2] * count + ranks[1::2], ranks[rows - rows % 2 :]])
    return keys[0].argsort()


def _runs(columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return where each run of equal columns starts, each column's run, and the runs' lengths."""
    count = columns.shape[1]
    with beside(columns):
        is_start = run_starts(columns if len(columns) else zeros([1, count])).any(0)
        starts = is_start.nonzero().flatten()
        return starts, is_start.cumsum() - 1, starts.diff(append=to_tensor([count]))


def _results(values: Tensor, dtype: DType, *extras: Tensor | None) -> Any:
    wanted = [extra.astype(dtype) for extra in extras if extra is not None]
    return (values, *wanted) if wanted else values


def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """Return the distinct elements, or slices along an axis, in order even if `sorted` is off.

    The flags make that a tuple, with the first position of each, the number of each element among
    them, and their counts, as `dtype`. No NaN equals another.

    >>> values, counts = sampan.unique(sampan.to_tensor([5, 2, 5]), return_counts=True)
    >>> values.tolist(), counts.tolist()
    ([2, 5], [1, 2])
    """
    wanted = index_type("unique", x, dtype)
    x, axis, columns = _columns("unique", x, axis)
    order = _column_order(columns)
    starts, numbers, counts = _runs(_engine.take(columns, order, 1))
    firsts = order.gather(starts)
    return _results(
        x.gather(firsts, axis),
        wanted,
        firsts if return_index else None,
        numbers.gather(order.argsort()) if return_inverse else None,
        counts if return_counts else None,
    )


def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """Keep the first of each run of equal elements or slices. The flags are those of `unique`."""
    wanted = index_type("unique_consecutive", x, dtype)
    x, axis, columns = _columns("unique_consecutive", x, axis)
    starts, numbers, counts = _runs(columns)
    extras = numbers if return_inverse else None, counts if return_counts else None
    return _results(x.gather(starts, axis), wanted, *extras)
