"""Copies with the elements reversed, rotated or repeated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.tensor.arguments import Integers, integers, op_error, resolve_axis
from sampan.tensor.creation import as_tensor
from sampan.tensor.manipulation import (
    flatten,
    regroup,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _distinct_axes(op: str, x: Tensor, axis: Integers) -> list[int]:
    axes = [resolve_axis(op, x, each) for each in integers(axis)]
    if len(set(axes)) < len(axes):
        raise op_error(op, f"an axis is named twice in {axis}", x=x)
    return axes


def _reversed(x: Tensor, axes: list[int]) -> Tensor:
    return x[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim))]


def flip(x: Tensor, axis: Integers, name: str | None = None) -> Tensor:
    """Reverse the order along some axes."""
    return _engine.clone(_reversed(x, _distinct_axes("flip", x, axis)))


def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: str | None = None) -> Tensor:
    """Turn k quarter turns in the plane of two axes, from the first towards the second."""
    plane = _distinct_axes("rot90", x, axes)
    if len(plane) != 2:
        raise op_error("rot90", f"expected two axes, not {axes}", x=x)
    turned = _reversed(x, [[], plane[1:], plane, plane[:1]][k % 4])
    return _engine.clone(_engine.swap_axes(turned, *plane) if k % 2 else turned)


def roll(
    x: Tensor, shifts: Integers, axis: Integers | None = None, name: str | None = None
) -> Tensor:
    """Shift along axes, or through all the elements. What leaves one end enters at the other."""
    amounts = integers(shifts)
    axes = [] if axis is None else integers(axis)
    if len(amounts) != max(len(axes), 1):
        raise op_error("roll", f"the shifts {amounts} do not pair up with the axes {axes}", x=x)
    if not axes:
        return regroup(roll(flatten(x), amounts, 0), x.shape)
    for amount, along in zip(amounts, axes, strict=True):
        size = x.shape[resolve_axis("roll", x, along)]
        moved = amount % max(size, 1)
        x = _engine.concat(_engine.split(x, along, [size - moved, moved])[::-1], along)
    return x


def _repeated(x: Tensor, axis: int, count: int, each: bool) -> Tensor:
    """Repeat each slice along an axis, or the whole run of them."""
    shape = x.shape
    shape.insert(axis + each, count)
    copies = _engine.broadcast_to(_engine.unsqueeze(x, axis + each), shape)
    joined = _engine.flatten(copies, axis, axis + 1)
    return _engine.clone(joined) if _engine.shares_storage(joined, x) else joined


def tile(x: Tensor, repeat_times: Integers, *, name: str | None = None) -> Tensor:
    """Repeat the whole tensor along each axis. Counts and axes pair up from the last."""
    counts = integers(repeat_times)
    if min(counts, default=0) < 0:
        raise op_error("tile", f"a count in {counts} is negative", x=x)
    result = x[(None,) * (len(counts) - x.ndim)]
    for back, count in enumerate(reversed(counts), 1):
        if count != 1:
            result = _repeated(result, result.ndim - back, count, each=False)
    return _engine.clone(result) if _engine.shares_storage(result, x) else result


def repeat(input: Tensor, repeats: Integers, *more: int) -> Tensor:
    """Apply `tile`, with the counts as one list or one by one."""
    return tile(input, [*integers(repeats), *more])


def repeat_interleave(
    x: Tensor,
    repeats: int | Tensor,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along an axis, or each element. A tensor gives a count for each."""
    if axis is None:
        x, axis = flatten(x), 0
    axis = resolve_axis("repeat_interleave", x, axis)
    counts = (
        _engine.to_numpy(repeats, True)
        if isinstance(repeats, _engine.TensorBase)
        else np.asarray(repeats)
    )
    if (
        counts.dtype.kind not in "iu"
        or counts.shape not in ((), (1,), (x.shape[axis],))
        or (counts < 0).any()
    ):
        raise op_error(
            "repeat_interleave",
            f"expected a count from 0 up, or one for each slice, not {list(counts.shape)}",
            x=x,
        )
    if counts.size == 1:
        result = _repeated(x, axis, counts.item(), each=True)
    elif counts.sum(dtype=float) >= 2**60:
        # NumPy's own sum of the counts could wrap around.
        raise op_error("repeat_interleave", "there are too many slices", MemoryError, x=x)
    else:
        result = _engine.take(x, as_tensor(np.arange(counts.size).repeat(counts)), axis)
    if output_size not in (None, -1, result.shape[axis]):
        raise op_error(
            "repeat_interleave",
            f"the counts give {result.shape[axis]} slices, not {output_size}",
            x=x,
        )
    return result
