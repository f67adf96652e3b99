"""Functions that pick elements by position or by mask. Each result is a copy."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.checks import check_choice
from sampan.framework.dtype import DType
from sampan.tensor.arguments import into, op_error, resolve_axis
from sampan.tensor.creation import new_full
from sampan.tensor.indexing import Selection, true_positions
from sampan.tensor.manipulation import (
    broadcast_tensors,
    flatten,
    stack,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def one_axis(op: str, x: Tensor, index: Tensor) -> Tensor:
    """Return an index that is 0-D, [n] or [n, 1], without the last form's second axis."""
    shape = _engine.shape(index)
    if shape[1:] not in ([], [1]):
        raise op_error(op, "the index must be 0-D, [n] or [n, 1]", x=x, index=index)
    return flatten(index) if len(shape) == 2 else index


def corner(op: str, x: Tensor, shape: list[int], axis: int | None = None) -> Tensor:
    """Return the first elements of x, as many as `shape` has on each axis but `axis`."""
    sizes = x.shape
    if len(shape) != len(sizes) or any(
        size > sizes[at] for at, size in enumerate(shape) if at != axis
    ):
        raise op_error(op, f"the index, {shape}, does not lie within the tensor", x=x)
    return x[tuple(slice(None if at == axis else size) for at, size in enumerate(shape))]


def coordinates(op: str, x: Tensor, index: Tensor) -> Selection:
    """Return the slices of x whose leading coordinates lie along the last axis of the index."""
    if not (index.ndim and index.shape[-1] <= x.ndim):
        raise op_error(
            op,
            "the index's last axis must hold at most a coordinate for each axis",
            x=x,
            index=index,
        )
    if index.dtype is DType.bool:
        raise op_error(op, "the index must hold integers", TypeError, x=x, index=index)
    if index.shape[-1] == 0:
        return Selection(x[None], [new_full(index, index.shape[:-1], 0)])
    return Selection(x, _engine.unbind(index, -1))


def as_mask(op: str, x: Tensor, mask: Tensor) -> Tensor:
    """Return a mask that must be bool."""
    if mask.dtype is not DType.bool:
        raise op_error(
            op, f"the mask must be bool, not {mask.dtype.name}", TypeError, x=x, mask=mask
        )
    return mask


def gather(
    x: Tensor,
    index: Tensor,
    axis: int | None = None,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Pick whole slices along an axis, the first by default. `index` is 0-D, [n] or [n, 1]."""
    along = 0 if axis is None else operator.index(axis)
    picked = _engine.take(x, one_axis("gather", x, index), along)
    return into("gather", out, picked)


def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    """Pick whole slices along an axis, which the result keeps."""
    index = one_axis("index_select", x, index)
    return _engine.take(x, index if index.ndim else flatten(index), axis)


def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """Pick single elements along an axis.

    On the other axes, `arr` and `indices` broadcast. Without `broadcast`, the result has the shape
    of `indices`, which may be the smaller.
    """
    if not broadcast:
        arr = corner(
            "take_along_axis", arr, indices.shape, resolve_axis("take_along_axis", arr, axis)
        )
    return _engine.take_along_axis(arr, indices, axis)


def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """Pick from each row of a matrix the columns that the same row of `index` lists."""
    if not x.ndim == index.ndim == 2 or x.shape[0] != index.shape[0]:
        raise op_error("index_sample", "expected two matrices with as many rows", x=x, index=index)
    return _engine.take_along_axis(x, index, 1)


def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Pick elements or slices by their coordinates, which lie along the last axis of `index`.

    >>> x = sampan.arange(6).reshape([2, 3])
    >>> sampan.gather_nd(x, sampan.to_tensor([[1, 2], [0, 1]])).tolist()
    [5, 1]
    """
    return coordinates("gather_nd", x, index).read()


def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Pick elements by row-major position. Out of range, `mode` is "raise", "wrap" or "clip"."""
    check_choice("take: mode", mode, "raise", "wrap", "clip")
    if mode != "raise" and x.size and not index.is_floating_point():
        index = index.astype(DType.int64)
        index = index % x.size if mode == "wrap" else index.clip(0, x.size - 1)
    return _engine.take(flatten(x), index, 0)


def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Take row i from the input that `index[i]` names."""
    choices = stack(inputs)
    index = flatten(one_axis("multiplex", choices, index))
    if choices.ndim < 2 or index.size > choices.shape[1]:
        raise op_error(
            "multiplex", "the index has more rows than the inputs", x=inputs[0], index=index
        )
    lined_up = index[(None, slice(None), *[None] * (choices.ndim - 2))]
    return _engine.take_along_axis(choices[:, : index.size], lined_up, 0)[0]


def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the elements where the mask is true, along one axis. The two broadcast."""
    if as_mask("masked_select", x, mask).shape != x.shape:
        x, mask = broadcast_tensors([x, mask])
    return _engine.take(flatten(x), true_positions(mask), 0)


def argwhere(input: Tensor) -> Tensor:
    """Return a row of coordinates for each element that is not zero."""
    mask = input.detach().astype(DType.bool)
    with beside(input):
        return _engine.from_numpy(np.argwhere(_engine.to_numpy(mask, True)))


def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """Return a row of coordinates for each element that is not zero, or a tensor for each axis."""
    found = argwhere(x)
    return tuple(_engine.unbind(found, 1)) if as_tuple else found


def checked_ids(ids: Tensor, count: int) -> Tensor:
    """Return the ids in int64. One outside [0, count) raises, in a step without a flush."""
    nothing = _engine.broadcast_to(new_full(ids, [], 0, dtype=DType.int64), [count])
    return _engine.take(nothing, ids, 0, wraps=False) + ids


def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Cut `index_num` ids into equal shards, and give each id's place in one, or `ignore_value`."""
    if not 0 <= shard_id < nshards:
        raise op_error("shard_index", f"there is no shard {shard_id} among {nshards}", input=input)
    size = -(-index_num // nshards)
    local = checked_ids(input, index_num) - shard_id * size
    return _engine.where((local >= 0) & (local < size), local, ignore_value).astype(input.dtype)
