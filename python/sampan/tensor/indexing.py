"""Indexing. Integers, slices, None and `...` give views; arrays and masks give copies.

The rules are NumPy's, except that integers apply first, as in Paddle: x[0, :, i] is x[0][:, i].
"""

from __future__ import annotations

import operator
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import arange, as_tensor, to_tensor

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _parse(index: Any) -> list[Any]:
    """Return the items of an index, with each array as a tensor and each integer as an int."""
    items = []
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, list | tuple | range) and len(item) == 0:
            item = as_tensor(np.arange(0))
        elif isinstance(item, list | tuple | range | bool | np.bool_ | np.ndarray):
            item = as_tensor(item)
        elif not (item is None or item is ... or isinstance(item, slice | _engine.TensorBase)):
            item = operator.index(item)
            if abs(item) > sys.maxsize:
                raise op_error("index", f"{item} is out of range for any axis", IndexError)
        items.append(item)
    return items


def _is_array(item: Any) -> bool:
    return isinstance(item, _engine.TensorBase)


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype is DType.bool


def _slice(x: Tensor, axis: int, item: slice) -> Tensor:
    def bound(value: Any, default: int) -> int:
        if value is None:
            return default
        return max(-sys.maxsize, min(operator.index(value), sys.maxsize))

    step = bound(item.step, 1)
    far = sys.maxsize if step > 0 else -sys.maxsize
    return _engine.slice(x, axis, bound(item.start, -far), bound(item.stop, far), step)


def _positions_in(mask: Tensor, x: Tensor, axis: int) -> list[Tensor]:
    if mask.shape != x.shape[axis : axis + mask.ndim]:
        raise op_error("index", f"the mask does not fit at axis {axis}", IndexError, x=x, mask=mask)
    return [as_tensor(row) for row in np.nonzero(_engine.to_numpy(mask, True))]


def _apply_views(x: Tensor, items: list[Any]) -> tuple[Tensor, dict[int, Tensor]]:
    """Return the view that the basic items select, and the index arrays by axis."""
    used = sum(
        item.ndim if _is_mask(item) else item is not None and item is not ... for item in items
    )
    spare = x.ndim - used
    if spare < 0:
        raise op_error("index", f"there are {used} indices for {x.ndim} axes", IndexError, x=x)
    if sum(item is ... for item in items) > 1:
        raise op_error("index", "there may be only one `...`", IndexError, x=x)
    arrays: dict[int, Tensor] = {}
    axis = 0
    for item in items:
        if isinstance(item, int):
            x = _engine.select(x, axis, item)
        elif item is ...:
            axis += spare
        elif item is None or isinstance(item, slice):
            x = _engine.unsqueeze(x, axis) if item is None else _slice(x, axis, item)
            axis += 1
        elif item.ndim == 0 and not _is_mask(item):
            x = _engine.take(x, item, axis)
        else:
            if _is_mask(item) and item.ndim == 0:
                x, item = _engine.unsqueeze(x, axis), item.reshape([1])
            for array in _positions_in(item, x, axis) if _is_mask(item) else [item]:
                arrays[axis] = array
                axis += 1
    return x, arrays


def _pick(x: Tensor, items: list[Any]) -> Tensor:
    x, arrays = _apply_views(x, items)
    if not arrays:
        return x
    axes = list(arrays)
    # The picked axes come first if another stands between them.
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    others = [axis for axis in range(x.ndim) if axis not in arrays]
    joined = x.transpose(others[:at] + axes + others[at:]).flatten(at, at + len(axes) - 1)
    if len(axes) == 1:
        return _engine.take(joined, arrays[axes[0]], at)
    try:
        np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays.values())
        raise op_error("index", f"indices {shapes} do not broadcast", IndexError, x=x) from None
    flat: Any = 0
    for axis, array in arrays.items():
        # The lookup checks the range and resolves negative positions.
        with beside(x):
            flat = _engine.take(arange(x.shape[axis]), array, 0) + flat * x.shape[axis]
    return _engine.take(joined, flat, at)


def get_item(x: Tensor, index: Any) -> Tensor:
    """Return x[index]."""
    if type(index) is int and abs(index) <= sys.maxsize and x.ndim > 0:
        return _engine.select(x, 0, index)
    picked = _pick(x, _parse(index))
    return _engine.squeeze(x, []) if picked is x else picked


def set_item(x: Tensor, index: Any, value: Any) -> None:
    """Do x[index] = value. Where an index repeats, the last value wins."""
    with beside(x):
        _write(x, _parse(index), value)


def _write(x: Tensor, items: list[Any], value: Any) -> None:
    is_number = isinstance(value, int | float)
    if not is_number:
        value = as_tensor(value) if _is_array(value) else to_tensor(value, x.dtype)
    if not any(_is_array(item) for item in items):
        target = _pick(x, items)
        _engine.assign(target, value if is_number else _fit(value, target.ndim))
    elif is_number and len(items) == 1 and _is_mask(items[0]) and items[0].shape == x.shape:
        _engine.assign(x, _engine.where(items[0], _engine.full([], value, x.dtype), x))
    else:
        written = _engine.to_numpy(_pick(arange(x.size).reshape(x.shape), items), True)
        values = _engine.full([], value, x.dtype) if is_number else _fit(value, written.ndim)
        values = values.astype(x.dtype).broadcast_to(written.shape).flatten()
        if written.size > 0:
            sources = np.full(x.size, -1)
            sources[written.ravel()] = np.arange(written.size)
            source = to_tensor(sources.reshape(x.shape))
            _engine.assign(x, _engine.where(source >= 0, _engine.take(values, source, 0), x))


def _fit(value: Tensor, rank: int) -> Tensor:
    """Drop the leading axes of size one that the target lacks."""
    return _engine.squeeze(value, range(value.ndim - rank)) if value.ndim > rank else value
