"""Changes of shape and type. A change of shape is a view where it can be.

After a list of sizes or axes, `name` is a keyword, so that `x.reshape(-1, 4)` cannot drop its 4.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.tensor.arguments import Integers, axes_of, integers, op_error, resolve_axis
from sampan.tensor.creation import as_tensor, to_tensor

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

_MOST_EMPTY_PIECES = 2**16


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """Return a copy that gradients flow through."""
    return _engine.clone(x)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Return a copy in another type. Floats become integers by dropping the fraction."""
    wanted = as_dtype(dtype)
    return _engine.clone(x) if wanted is x.dtype else _engine.cast(x, wanted)


def reshape(x: Tensor, shape: Integers, *, name: str | None = None) -> Tensor:
    """Regroup the elements. In `shape`, -1 takes what is left and 0 keeps that axis's size."""
    return _engine.reshape(x, integers(shape))


def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """Join the axes from `start_axis` to `stop_axis`, both included."""
    return _engine.flatten(x, start_axis, stop_axis)


def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Reorder the axes. `perm` lists all of them."""
    return _engine.transpose(x, perm)


def squeeze(x: Tensor, axis: Integers | None = None, *, name: str | None = None) -> Tensor:
    """Drop the axes of size one, or those among `axis`."""
    return _engine.squeeze(x, axes_of(x, axis))


def unsqueeze(x: Tensor, axis: Integers, *, name: str | None = None) -> Tensor:
    """Insert an axis of size one at each position in turn."""
    for position in integers(axis):
        x = _engine.unsqueeze(x, position)
    return x


def broadcast_to(x: Tensor, shape: Integers, *, name: str | None = None) -> Tensor:
    """Repeat along new axes and those of size one, without copying. -1 keeps an axis's size."""
    return _engine.broadcast_to(x, integers(shape))


expand = broadcast_to


def concat(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors along an existing axis."""
    return _engine.concat(list(x), operator.index(axis))


def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = [_engine.unsqueeze(part, axis) for part in x]
    for part in x:
        if part.shape != x[0].shape:
            raise op_error("stack", "the shapes differ", first=x[0], other=part)
    return _engine.concat(parts, axis)


def even_sizes(op: str, x: Tensor, size: int, count: int) -> list[int]:
    """Return `count` sizes that add up to `size` and differ by one at most."""
    count = operator.index(count)
    if not 0 < count <= max(size, _MOST_EMPTY_PIECES):
        raise op_error(op, f"size {size} does not split into {count}", x=x)
    least, longer = divmod(size, count)
    return [least + 1] * longer + [least] * (count - longer)


def split(
    x: Tensor, num_or_sections: int | Sequence[int], axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """Cut into a number of equal pieces, or into the listed sizes, of which one may be -1."""
    axis = resolve_axis("split", x, axis)
    size = x.shape[axis]
    if isinstance(num_or_sections, Sequence):
        sizes = integers(num_or_sections)
        if sizes.count(-1) == 1:
            sizes[sizes.index(-1)] = size - sum(sizes) - 1
    else:
        sizes = even_sizes("split", x, size, num_or_sections)
        sizes = sizes[-1:] * len(sizes)
    if not sizes or sum(sizes) != size or min(sizes) < 0:
        raise op_error("split", f"size {size} does not split into {num_or_sections}", x=x)
    return _engine.split(x, axis, sizes)


def regroup(x: Tensor, shape: list[int]) -> Tensor:
    """Reshape, with 0 as a size like any other."""
    return _engine.reshape(flatten(x) if 0 in shape else x, shape)


def ravel(input: Tensor) -> Tensor:
    """Return all the elements along one axis."""
    return flatten(input)


def unflatten(x: Tensor, axis: int, shape: Integers, name: str | None = None) -> Tensor:
    """Cut one axis into several. One of their sizes may be -1."""
    sizes = x.shape
    axis = resolve_axis("unflatten", x, axis)
    parts = integers(shape)
    if parts.count(-1) == 1 and 0 not in parts:
        parts[parts.index(-1)] = sizes[axis] // -math.prod(parts)
    if math.prod(parts) != sizes[axis] or min(parts, default=0) < 0:
        raise op_error("unflatten", f"size {sizes[axis]} does not make {integers(shape)}", x=x)
    return regroup(x, sizes[:axis] + parts + sizes[axis + 1 :])


def permute(input: Tensor, dims: Integers, *more: int) -> Tensor:
    """Reorder the axes, which are given as one list or one by one."""
    return _engine.transpose(input, [*integers(dims), *more])


def swapaxes(x: Tensor, axis1: int, axis2: int, name: str | None = None) -> Tensor:
    """Exchange two axes."""
    return _engine.swap_axes(x, *(resolve_axis("swapaxes", x, axis) for axis in (axis1, axis2)))


def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix. With fewer axes, nothing changes."""
    if input.ndim > 2:
        raise op_error("t", "expected at most 2 axes; use transpose", x=input)
    return input.T


def moveaxis(x: Tensor, source: Integers, destination: Integers, name: str | None = None) -> Tensor:
    """Move axes to new positions. The others keep their order."""
    sources, places = (
        [resolve_axis("moveaxis", x, axis) for axis in integers(axes)]
        for axes in (source, destination)
    )
    if not len(sources) == len(places) == len(set(sources)) == len(set(places)):
        raise op_error("moveaxis", f"the axes {source} and {destination} do not pair up", x=x)
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return _engine.transpose(x, order)


def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Broadcast x to the shape of y."""
    return _engine.broadcast_to(x, y.shape)


def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """Return the shape that all of these broadcast to."""
    result: list[int] = []
    for sizes in itertools.zip_longest(*(integers(each)[::-1] for each in shapes), fillvalue=1):
        stretched = set(sizes) - {1} or {1}
        if len(stretched) > 1:
            listed = " and ".join(str(integers(each)) for each in shapes)
            raise op_error("broadcast", f"the shapes {listed} do not broadcast")
        result += stretched
    return result[::-1]


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """Return the shape that both broadcast to."""
    return broadcast_shapes(x_shape, y_shape)


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Broadcast all the tensors to one shape, without copying."""
    common = broadcast_shapes(*(x.shape for x in input))
    return [_engine.broadcast_to(x, common) for x in input]


def with_rank(x: Any, rank: int) -> Tensor:
    """Add axes of size one until there are `rank`: the first two in front, the third behind."""
    tensor = as_tensor(x)
    return unsqueeze(tensor, [0, 0, 2][tensor.ndim : rank])


def _each_with_rank(inputs: Sequence[Any], rank: int) -> Tensor | list[Tensor]:
    if (
        len(inputs) == 1
        and isinstance(inputs[0], list | tuple)
        and inputs[0]
        and all(isinstance(x, _engine.TensorBase) for x in inputs[0])
    ):
        inputs = inputs[0]
    results = [with_rank(x, rank) for x in inputs]
    return results[0] if len(results) == 1 else results


def atleast_1d(*inputs: Any, name: str | None = None) -> Tensor | list[Tensor]:
    """Give each input at least one axis. Several inputs give a list."""
    return _each_with_rank(inputs, 1)


def atleast_2d(*inputs: Any, name: str | None = None) -> Tensor | list[Tensor]:
    """Give each input at least two axes: [n] becomes [1, n]. Several inputs give a list."""
    return _each_with_rank(inputs, 2)


def atleast_3d(*inputs: Any, name: str | None = None) -> Tensor | list[Tensor]:
    """Give each input at least three axes: [n] becomes [1, n, 1], and [m, n] becomes [m, n, 1]."""
    return _each_with_rank(inputs, 3)


def _fact(x: Tensor, value: Any, dtype: DType) -> Tensor:
    with beside(x):
        return to_tensor(np.array(value, dtype.name))


def shape(input: Tensor) -> Tensor:
    """Return the size of each axis, as a tensor."""
    return _fact(input, input.shape, DType.int64)


def rank(input: Tensor) -> Tensor:
    """Return the number of axes, as a tensor."""
    return _fact(input, input.ndim, DType.int32)


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """Return the number of elements, as a tensor."""
    return _fact(x, x.size, DType.int64)


def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether there are no elements, as a tensor."""
    return _fact(x, x.size == 0, DType.bool)
