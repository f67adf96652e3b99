"""Indexing. Integers, slices, None and `...` give views; arrays and masks give copies.

The rules are NumPy's, except that integers apply first, as in Paddle: x[0, :, i] is x[0][:, i].
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import as_tensor, new_full, to_tensor
from sampan.tensor.manipulation import (
    flatten,
    regroup,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

_ALL = slice(None)
_BOOL = DType.bool.value


class _Array(NamedTuple):
    """Positions in some neighbouring axes of the view, taken as one."""

    axes: range
    positions: Tensor


def _parse(index: Any) -> list[Any]:
    """Return the items of an index, with each array as a tensor and each integer as an int."""
    items: list[Any] = []
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, _engine.TensorBase | slice) or item is None or item is ...:
            items.append(item)
        elif isinstance(item, list | tuple | range) and len(item) == 0:
            items.append(as_tensor(np.arange(0)))
        elif isinstance(item, list | tuple | range | bool | np.bool_ | np.ndarray):
            items.append(as_tensor(item))
        else:
            items.append(int(operator.index(item)))
    return items


def _is_array(item: Any) -> bool:
    return isinstance(item, _engine.TensorBase)


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype is DType.bool


def _is_positions(item: Any) -> bool:
    return isinstance(item, _engine.TensorBase) and _engine.dtype_index(item) != _BOOL


def true_positions(mask: Tensor) -> Tensor:
    """Return where a bool tensor is true, counting in row-major order. It waits for the values."""
    with beside(mask):
        return _engine.from_numpy(_engine.to_numpy(mask, True).ravel().nonzero()[0])


def line_up(positions: Tensor, axis: int, rank: int) -> Tensor:
    """Return the positions along `axis`, among other axes of size one."""
    return _engine.reshape(positions, [1] * axis + [-1] + [1] * (rank - axis - 1))


def _combined(x: Tensor, arrays: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """Return row-major positions, given the positions along axes of these sizes."""
    with beside(x):
        # The lookup checks the range and resolves negative positions.
        flat, *rest = [
            _engine.take(_engine.iota(size), array, 0)
            for array, size in zip(arrays, sizes, strict=True)
        ]
    try:
        for own, size in zip(rest, sizes[1:], strict=True):
            flat = _engine.multiply_add(flat, size, own)
    except ValueError:
        listed = " and ".join(str(array.shape) for array in arrays)
        raise op_error("index", f"indices {listed} do not broadcast", IndexError, x=x) from None
    return flat


class Selection:
    """An index that has arrays, as `positions` along one `axis` of `joined`.

    `view` is what the other items select, with the arrays' axes moved together. `joined` has those
    as one axis. It is a copy if their strides do not allow that.
    """

    def __init__(self, x: Tensor, items: Sequence[Any]) -> None:
        view, arrays = self._apply_basic_items(x, items)
        sizes = view.shape
        picked = [axis for array in arrays for axis in array.axes]
        others = [axis for axis in range(len(sizes)) if axis not in picked]
        # The picked axes come first if another stands between them. A 0-D array is an integer.
        shaped = [array for array in arrays if array.positions.ndim] or arrays
        first, last = shaped[0].axes[0], shaped[-1].axes[0]
        is_apart = any(first < axis < last for axis in others)
        self.axis = at = 0 if is_apart else sum(axis < first for axis in others)
        order = others[:at] + picked + others[at:]
        self.view = view if order == sorted(order) else _engine.transpose(view, order)
        self.joined, self.positions = self.view, arrays[0].positions
        if len(picked) > 1:
            self.joined = _engine.flatten(self.view, at, at + len(picked) - 1)
        if len(arrays) > 1:
            counts = [math.prod(sizes[axes.start : axes.stop]) for axes, _ in arrays]
            self.positions = _combined(x, [array.positions for array in arrays], counts)

    @staticmethod
    def _apply_basic_items(x: Tensor, items: Sequence[Any]) -> tuple[Tensor, list[_Array]]:
        basic: list[Any] = []
        for item in items:
            basic += (
                [_ALL] * item.ndim or [None]
                if _is_mask(item)
                else [_ALL if _is_array(item) else item]
            )
        view = _engine.basic_index(x, tuple(basic))
        assert view is not None
        spare = view.ndim - sum(item is None or type(item) is slice for item in basic)
        arrays = []
        axis = 0
        for item in items:
            if _is_mask(item):
                if item.shape != view.shape[axis : axis + item.ndim]:
                    raise op_error("index", "the mask does not fit", IndexError, x=x, mask=item)
                arrays.append(_Array(range(axis, axis + max(item.ndim, 1)), true_positions(item)))
                axis = arrays[-1].axes.stop
            elif _is_array(item):
                arrays.append(_Array(range(axis, axis + 1), item))
                axis += 1
            elif type(item) is not int:
                axis += spare if item is ... else 1
        return view, arrays

    def read(self) -> Tensor:
        """Return the selected elements."""
        return _engine.take(self.joined, self.positions, self.axis)

    def write(self, value: Tensor | float, combine: str) -> None:
        """Combine a value, which broadcasts to the selection, into the selected elements."""
        shape, at, count = self.joined.shape, self.axis, self.positions.ndim
        if isinstance(value, _engine.TensorBase):
            shape[at : at + 1] = self.positions.shape
            value = _engine.broadcast_to(_fit(value, len(shape)), shape)
            value = flatten(value, at, at + count - 1) if count else _engine.unsqueeze(value, at)
        index = line_up(self.positions, at, self.joined.ndim)
        _engine.scatter_into(self.joined, index, value, at, combine)
        if not _engine.shares_storage(self.joined, self.view):
            _engine.assign(self.view, regroup(self.joined, self.view.shape))


def get_item(x: Tensor, index: Any) -> Tensor:
    """Return x[index]."""
    view = _engine.basic_index(x, index if type(index) is tuple else (index,))
    if view is not None:
        return view
    # Arrays for the leading axes are the commonest, and need no view.
    shape = _engine.shape(x)
    if _is_array(index) and shape:
        if index.dtype is not DType.bool:
            return _engine.take(x, index, 0)
        if (rank := index.ndim) and _engine.shape(index) == shape[:rank]:
            return _engine.take(_engine.flatten(x, 0, rank - 1), true_positions(index), 0)
    elif type(index) is tuple and len(index) <= len(shape) and all(map(_is_positions, index)):
        positions = _combined(x, index, shape[: len(index)])
        return _engine.take(_engine.flatten(x, 0, len(index) - 1), positions, 0)
    items = _parse(index)
    view = _engine.basic_index(x, tuple(items))
    return Selection(x, items).read() if view is None else view


def set_item(x: Tensor, index: Any, value: Any) -> None:
    """Do x[index] = value. Where an index repeats, the last value wins."""
    write(x, index, value, "assign")


def write(x: Tensor, index: Any, value: Any, combine: str) -> None:
    """Assign or add a value at x[index]."""
    if _engine.may_overlap(x) and 0 in x.strides:
        problem = "a write to one element of an expanded tensor would change others; clone it first"
        raise op_error("index", problem, x=x)
    is_number = isinstance(value, int | float)
    if not (is_number or _is_array(value)):
        value = to_tensor(value, x.dtype, x.place)
    items = _parse(index)
    view = _engine.basic_index(x, tuple(items))
    if view is not None:
        value = value if is_number else _fit(value, view.ndim)
        _engine.assign(view, value if combine == "assign" else view + value)
    elif is_number and combine == "assign" and len(items) == 1 and _leads(items[0], x):
        # This needs no positions, so a step goes on without a flush.
        mask = items[0][(..., *[None] * (x.ndim - items[0].ndim))]
        _engine.assign(x, _engine.where(mask, new_full(x, [], value), x))
    else:
        Selection(x, items).write(value, combine)


def _leads(item: Any, x: Tensor) -> bool:
    return _is_mask(item) and item.shape == x.shape[: item.ndim]


def _fit(value: Tensor, rank: int) -> Tensor:
    """Drop the leading axes of size one that the target lacks."""
    return _engine.squeeze(value, range(value.ndim - rank)) if value.ndim > rank else value
