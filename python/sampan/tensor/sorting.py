"""Sorting and searching. Ties keep their order, and NaN counts as larger than infinity."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, NamedTuple

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error, resolve_axis
from sampan.tensor.creation import count_to, ones_like, zeros_like

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


class TopK(NamedTuple):
    """What `topk` returns."""

    values: Tensor
    indices: Tensor


def _order(op: str, x: Tensor, axis: int, count: int | None, descending: bool) -> Tensor:
    shape = _engine.shape(x)
    if not shape:
        return _order(op, x.flatten(), axis, count, descending).squeeze()
    size = shape[axis if -len(shape) <= axis < len(shape) else resolve_axis(op, x, axis)]
    count = size if count is None else operator.index(count)
    if not 0 <= count <= size:
        raise op_error(op, f"k is {count}, but the axis has {size} elements", x=x)
    return _engine.argsort(x, axis, count, descending)


def picked(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    """Return `take_along_axis`, also of a 0-D tensor."""
    if _engine.shape(x):
        return _engine.take_along_axis(x, positions, axis)
    return _engine.take(x.flatten(), positions, 0)


def run_starts(lines: Tensor) -> Tensor:
    """Return where an element differs from the one before it on the last axis, or is the first."""
    first = ones_like(lines[..., :1], DType.bool)
    return _engine.concat([first, lines[..., 1:] != lines[..., :-1]], -1)


def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the positions that sort an axis. The sort is stable, whether or not you ask."""
    return _order("argsort", x, axis, None, descending)


def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the values in order along an axis. `argsort` gives their positions."""
    return picked(x, _order("sort", x, axis, None, descending), axis)


def msort(input: Tensor) -> Tensor:
    """Sort along the first axis."""
    return sort(input, 0)


def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> TopK:
    """Return the k largest or smallest along an axis, the last by default, and their positions.

    They come in order, whether or not `sorted` asks for it.

    >>> values, indices = sampan.topk(sampan.to_tensor([1, 7, 3, 7]), 3)
    >>> values.tolist(), indices.tolist()
    ([7, 7, 3], [1, 3, 2])
    """
    axis = -1 if axis is None else axis
    positions = _order("topk", x, axis, operator.index(k), largest)
    return TopK(picked(x, positions, axis), positions)


def _one_each(x: Tensor, positions: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    values = picked(x, positions, axis)
    return (values, positions) if keepdim else (values.squeeze(axis), positions.squeeze(axis))


def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the k-th smallest along an axis, the last by default, and its position."""
    if k < 1:
        raise op_error("kthvalue", f"k counts from 1, so it cannot be {k}", x=x)
    axis = -1 if axis is None else axis
    order = _order("kthvalue", x, axis, k, False)
    last = _engine.clone(_engine.slice(order, axis, k - 1, k, 1)) if x.ndim else order
    return _one_each(x, last, axis, keepdim)


def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the smallest of the commonest values along an axis, and its last position."""
    order = _order("mode", x, axis, None, False)
    if x.ndim == 0:
        return _one_each(x, order, axis, keepdim)
    if x.shape[axis] == 0:
        raise op_error("mode", f"axis {axis} is empty", x=x)
    lines = _engine.swap_axes(picked(x.detach(), order, axis), axis, -1)
    repeats = count_to(x.shape[axis], x) - _engine.running_argmax(run_starts(lines), -1)
    longest = _engine.swap_axes(repeats.argmax(-1, keepdim=True), axis, -1)
    return _one_each(x, picked(order, longest, axis), axis, keepdim)


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value would go in a sequence: before its equals, or with `right` after.

    The sequence is 1-D, or has a row for each row of the values. `side` is "left" or "right", and
    `sorter` is the `argsort` of a sequence that is not in order.

    >>> sampan.searchsorted(sampan.to_tensor([1, 3, 5]), sampan.to_tensor([3, 6])).tolist()
    [1, 3]
    """
    if side not in (None, "right") and (side != "left" or right):
        problem = f"side must be 'left' or 'right', and agree with right={right}, but is {side!r}"
        raise op_error("searchsorted", problem, sorted_sequence=sorted_sequence)
    if sorter is not None:
        if sorter.shape != sorted_sequence.shape:
            problem = "the sorter must have the sequence's shape"
            raise op_error("searchsorted", problem, sorted_sequence=sorted_sequence, sorter=sorter)
        sorted_sequence = picked(sorted_sequence, sorter, -1)
    found = _engine.searchsorted(sorted_sequence, values, right or side == "right")
    return _engine.cast(found, DType.int32) if out_int32 else found


def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the bucket of each element, between the borders in a 1-D sequence."""
    if sorted_sequence.ndim != 1:
        problem = "the sequence must be 1-D"
        raise op_error("bucketize", problem, x=x, sorted_sequence=sorted_sequence)
    return searchsorted(sorted_sequence, x, out_int32, right)


def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether each element is in `test_x`. The answer does not rest on `assume_unique`."""
    known = sort(_engine.detach(test_x).flatten())
    if known.size == 0:
        return (ones_like if invert else zeros_like)(x, DType.bool)
    nearest = _engine.take(known, _engine.searchsorted(known[:-1], x, False), 0)
    return nearest != x if invert else nearest == x
