"""Views of a part of a tensor, or of its memory under other strides."""

from __future__ import annotations

import builtins
import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.framework.limits import bits_of
from sampan.tensor.arguments import Integers, integers, op_error, resolve_axis
from sampan.tensor.manipulation import (
    regroup,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def strided_slice(
    x: Tensor,
    axes: Integers,
    starts: Integers,
    ends: Integers,
    strides: Integers,
    name: str | None = None,
) -> Tensor:
    """Apply `start:end:stride` on each of the axes."""
    lists = [integers(each) for each in (axes, starts, ends, strides)]
    named = {resolve_axis("slice", x, axis) for axis in lists[0]}
    if any(len(each) != len(named) for each in lists):
        raise op_error("slice", "each axis must be named once, with its own bounds", x=x)
    items = [builtins.slice(None)] * x.ndim
    for axis, *bounds in zip(*lists, strict=True):
        items[axis] = builtins.slice(*bounds)
    return x[tuple(items)]


def slice(input: Tensor, axes: Integers, starts: Integers, ends: Integers) -> Tensor:
    """Apply `start:end` on each of the axes."""
    return strided_slice(input, axes, starts, ends, [1] * len(integers(axes)))


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return `length` neighbours along an axis, which must all exist."""
    size = input.shape[resolve_axis("narrow", input, dim)]
    first = operator.index(start) + (size if start < 0 else 0)
    if not 0 <= first <= first + length <= size:
        raise op_error("narrow", f"axis {dim} has no {length} elements from {start}", x=input)
    return _engine.slice(input, dim, first, first + length, 1)


def crop(
    x: Tensor,
    shape: Integers | None = None,
    offsets: Integers | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the box of a shape that starts at `offsets`. A size of -1 runs to the end."""
    sizes = [-1] * x.ndim if shape is None else integers(shape)
    starts = [0] * x.ndim if offsets is None else integers(offsets)
    if len(sizes) == len(starts) == x.ndim:
        ends = [
            whole if size == -1 else start + size
            for start, size, whole in zip(starts, sizes, x.shape, strict=True)
        ]
        if all(
            0 <= start <= end <= whole
            for start, end, whole in zip(starts, ends, x.shape, strict=True)
        ):
            return slice(x, range(x.ndim), starts, ends)
    raise op_error("crop", f"the shape {sizes} at {starts} does not lie within x", x=x)


def without_repeats(x: Tensor) -> Tensor:
    """Return x, or a copy if an element repeats, so that a view of it has a gradient."""
    return _engine.clone(x) if _engine.may_overlap(x) else x


def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """Return a view of the windows along an axis. A new last axis runs through each window.

    >>> sampan.arange(5).unfold(0, 3, 2).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    axis, x = resolve_axis("unfold", x, axis), without_repeats(x)
    shape, strides = [*x.shape, size], [*x.strides, x.strides[axis]]
    if not 0 <= size <= shape[axis] or step < 1:
        raise op_error("unfold", f"axis {axis} has no windows of size {size} and step {step}", x=x)
    strides[axis] *= min(step, shape[axis])
    shape[axis] = (shape[axis] - size) // step + 1
    return _engine.restride(x, shape, strides, 0)


def as_strided(
    x: Tensor, shape: Integers, stride: Integers, offset: int = 0, name: str | None = None
) -> Tensor:
    """Return a view of a contiguous tensor's elements, and of no others, under any strides.

    Strides count elements. `offset` counts bytes, as in Paddle.
    """
    sizes, strides = integers(shape), integers(stride)
    if not x.is_contiguous():
        raise op_error("as_strided", "x must be contiguous; call contiguous() first", x=x)
    first, rest = divmod(offset, x.itemsize)
    if rest or len(sizes) != len(strides) or min(sizes, default=0) < 0:
        problem = "expected a stride for each size, and an offset in bytes of whole elements"
        raise op_error("as_strided", problem, x=x)
    strides = [
        step if size > 1 and 0 not in sizes else 1
        for size, step in zip(sizes, strides, strict=True)
    ]
    reaches = [(size - 1) * step for size, step in zip(sizes, strides, strict=True)]
    lowest, highest = (first + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
    if 0 not in sizes and not 0 <= lowest <= highest < x.size:
        raise op_error("as_strided", f"the view reaches elements {lowest} to {highest}", x=x)
    return _engine.restride(x, sizes, strides, first)


def view(
    x: Tensor, shape_or_dtype: Integers | DTypeLike, *sizes: int, name: str | None = None
) -> Tensor:
    """Return `reshape` to a shape, or a copy of the bytes as another type.

    With a type of another width, the last axis changes its size.
    """
    if sizes or not isinstance(shape_or_dtype, DType | str | np.dtype | type):
        return _engine.reshape(x, [*integers(shape_or_dtype), *sizes])
    dtype, shape = as_dtype(shape_or_dtype), x.shape
    if dtype is x.dtype:
        return x[...]
    last, rest = divmod(math.prod(shape[-1:]) * x.itemsize, bits_of(dtype) // 8)
    if rest or dtype is DType.bool or (not shape and last != 1):
        raise op_error("view", f"these {x.dtype.name} values do not make {dtype.name} ones", x=x)
    return _engine.reinterpret(x, dtype, shape and [*shape[:-1], last])


def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """Reshape x to the shape of another tensor."""
    return regroup(x, other.shape)
