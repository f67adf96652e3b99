"""Functions that write at given positions, into a copy or, with a trailing `_`, in place.

Values that meet in one place are combined in their order, on every device and with any number of
threads. When they are assigned, the last one wins and gets the gradient.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.framework.checks import check_choice
from sampan.framework.dtype import FLOATS, DType
from sampan.tensor import gathering, indexing, slicing
from sampan.tensor.arguments import (
    Integers,
    Operand,
    into,
    op_error,
    overwritten,
    resolve_axis,
    widened,
)
from sampan.tensor.creation import new_full
from sampan.tensor.manipulation import (
    broadcast_tensors,
    flatten,
    regroup,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

_COMBINES = {
    "assign": "assign",
    "add": "add",
    "sum": "add",
    "mean": "add",
    "mul": "mul",
    "multiply": "mul",
    "prod": "mul",
    "amax": "amax",
    "amin": "amin",
}


def _reduced(
    x: Tensor, index: Tensor, values: Operand, axis: int, reduce: str, include_self: bool
) -> Tensor:
    if reduce == "mean" and x.dtype in (DType.float16, DType.bfloat16):
        # The sums and counts may be too large for the type.
        terms = widened(values) if isinstance(values, _engine.TensorBase) else values
        return _reduced(widened(x), index, terms, axis, reduce, include_self).astype(x.dtype)
    combine = _COMBINES[reduce]
    if not include_self and combine != "assign":
        x = _engine.scatter(x, index, _neutral(x.dtype, combine), axis, "assign")
    result = _engine.scatter(x, index, values, axis, combine)
    if reduce != "mean":
        return result
    counts = new_full(x, x.shape, int(include_self), dtype=DType.int64)
    counts = _engine.maximum(_engine.scatter(counts, index, 1, axis, "add"), 1)
    return result / counts if x.is_floating_point() else (result // counts).astype(x.dtype)


def _neutral(dtype: DType, combine: str) -> float:
    """Return the value that changes nothing that it is combined with."""
    if combine in ("add", "mul"):
        return int(combine == "mul")
    if dtype is DType.bool:
        return combine == "amin"
    if dtype in FLOATS:
        return math.inf if combine == "amin" else -math.inf
    limits = np.iinfo(dtype.name)
    return int(limits.max if combine == "amin" else limits.min)


def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Operand,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """Write single elements along an axis: the inverse of `take_along_axis`.

    `reduce` is "assign", "add", "mul", "mean", "amax" or "amin". Without `include_self`, what a
    place held takes no part. On the other axes, `indices` and `values` broadcast to `arr`. Without
    `broadcast`, there is one write for each element of `indices`, which may be the smallest.

    >>> index = sampan.to_tensor([2, 0, 2])
    >>> sampan.put_along_axis(sampan.zeros([3]), index, 1.5, 0, "add").tolist()
    [1.5, 0.0, 3.0]
    """
    check_choice("put_along_axis: reduce", reduce, *_COMBINES)
    if broadcast:
        return _reduced(arr, indices, values, axis, reduce, include_self)
    axis, shape = resolve_axis("put_along_axis", arr, axis), indices.shape
    part = gathering.corner("put_along_axis", arr, shape, axis)
    if isinstance(values, _engine.TensorBase) and values.size != 1 and values.shape != shape:
        values = gathering.corner("put_along_axis", values, shape)
    if part.shape == arr.shape:
        return _reduced(arr, indices, values, axis, reduce, include_self)
    result = _engine.clone(arr)
    written = _reduced(part, indices, values, axis, reduce, include_self)
    _engine.assign(gathering.corner("put_along_axis", result, shape, axis), written)
    return result


def put_along_axis_(
    arr: Tensor,
    indices: Tensor,
    values: Operand,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """Apply `put_along_axis` in place."""
    # These gradients read what is about to be overwritten.
    source = arr if reduce in ("assign", "add") else _engine.clone(arr)
    return overwritten(
        arr, put_along_axis(source, indices, values, axis, reduce, include_self, broadcast)
    )


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Combine `src` into places along an axis, by "sum", "prod", "mean", "amax" or "amin"."""
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Add each element of `src` at the place along an axis that `index` gives it."""
    return put_along_axis(input, index, src, dim, "add", broadcast=False)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Apply `scatter_add` in place."""
    return overwritten(input, scatter_add(input, dim, index, src))


def _slices(op: str, x: Tensor, index: Tensor, axis: int) -> Tensor:
    """Return an index of whole slices as the engine takes it."""
    return indexing.line_up(gathering.one_axis(op, x, index), resolve_axis(op, x, axis), x.ndim)


def _rows(x: Tensor, index: Tensor, updates: Tensor) -> tuple[Tensor, Tensor]:
    rows = _slices("scatter", x, index, 0)
    given = updates if index.ndim else updates[None]
    if given.ndim == 0 or given.shape[1:] != x.shape[1:] or given.shape[0] < index.size:
        raise op_error(
            "scatter", "the updates need a row for each index", x=x, index=index, updates=updates
        )
    return rows, given[: index.size]


def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Replace whole rows. Without `overwrite`, a named row becomes the sum of its updates."""
    result = _reduced(x, *_rows(x, index, updates), 0, "assign" if overwrite else "add", False)
    return into("scatter", out, result)


def scatter_(
    x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True, name: str | None = None
) -> Tensor:
    """Apply `scatter` in place."""
    if not overwrite:
        return overwritten(x, scatter(x, index, updates, False))
    _engine.scatter_into(x, *_rows(x, index, updates), 0, "assign")
    return x


def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """Add elements or slices at coordinates, which lie along the last axis of `index`."""
    return _add_at("scatter_nd_add", _engine.clone(x), index, updates)


def scatter_nd(index: Tensor, updates: Tensor, shape: Integers, name: str | None = None) -> Tensor:
    """Apply `scatter_nd_add` to zeros of a shape."""
    return _add_at("scatter_nd", new_full(updates, shape, 0), index, updates)


def _add_at(op: str, x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    selection = gathering.coordinates(op, x, index)
    if updates.shape != (wanted := index.shape[:-1] + x.shape[index.shape[-1] :]):
        raise op_error(op, f"the updates must be {wanted}", x=x, index=index, updates=updates)
    selection.write(updates, "add")
    return x


def _terms(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float
) -> tuple[Tensor, Tensor]:
    slices, shape = _slices("index_add", x, index, axis), x.shape
    shape[axis] = index.size
    if value.shape != shape:
        raise op_error("index_add", f"the value must be {shape}", x=x, index=index, value=value)
    return slices, value if alpha == 1 else value * alpha


def index_add(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """Add `alpha` times each slice of `value` to the slice along `axis` that `index` names."""
    return _engine.scatter(x, *_terms(x, index, axis, value, alpha), axis, "add")


def index_add_(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """Apply `index_add` in place."""
    _engine.scatter_into(x, *_terms(x, index, axis, value, alpha), axis, "add")
    return x


def index_fill(
    x: Tensor, index: Tensor, axis: int, value: Operand, name: str | None = None
) -> Tensor:
    """Fill the slices along `axis` that `index` names."""
    return _engine.scatter(x, _slices("index_fill", x, index, axis), value, axis, "assign")


def index_fill_(
    x: Tensor, index: Tensor, axis: int, value: Operand, name: str | None = None
) -> Tensor:
    """Apply `index_fill` in place."""
    _engine.scatter_into(x, _slices("index_fill", x, index, axis), value, axis, "assign")
    return x


def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Operand,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a copy with `value` written, or with `accumulate` added, at `x[*indices]`."""
    return index_put_(_engine.clone(x), indices, value, accumulate)


def index_put_(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Operand,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """Apply `index_put` in place."""
    indexing.write(x, tuple(indices), value, "add" if accumulate else "assign")
    return x


def masked_fill(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """Put a value where the mask is true. The result has the type of x, and all three broadcast."""
    if isinstance(value, _engine.TensorBase):
        value = value.astype(x.dtype)
    elif x.dtype not in FLOATS:
        value = new_full(x, [], value)
    return _engine.where(mask.astype(DType.bool), value, x)


def masked_fill_(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """Apply `masked_fill` in place."""
    return overwritten(x, masked_fill(x, mask, value))


def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Put the first elements of `value`, in row-major order, where the mask is true."""
    x, mask = broadcast_tensors([x, gathering.as_mask("masked_scatter", x, mask)])
    places = indexing.true_positions(mask)
    if places.size > value.size:
        raise op_error("masked_scatter", f"the mask needs {places.size} values", x=x, value=value)
    return regroup(
        _engine.scatter(flatten(x), places, flatten(value)[: places.size], 0, "assign"), x.shape
    )


def masked_scatter_(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Apply `masked_scatter` in place."""
    return overwritten(x, masked_scatter(x, mask, value))


def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return a copy with `values` at one index of an axis."""
    result = _engine.clone(x)
    _engine.assign(_engine.select(result, axis, index), values)
    return result


def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Integers,
    starts: Integers,
    ends: Integers,
    strides: Integers,
    name: str | None = None,
) -> Tensor:
    """Return a copy with `value` in the part that `strided_slice` selects."""
    result = _engine.clone(x)
    _engine.assign(slicing.strided_slice(result, axes, starts, ends, strides), value)
    return result
