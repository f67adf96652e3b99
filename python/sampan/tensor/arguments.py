"""The forms that arguments of tensor functions may take."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

from sampan import _engine
from sampan.framework.dtype import DType, DTypeLike, as_dtype

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from sampan.tensor.tensor import Tensor

Operand: TypeAlias = "Tensor | float | NDArray[Any]"
Integers: TypeAlias = int | Sequence[SupportsIndex] | _engine.TensorBase
_WIDE = (DType.float32, DType.float64)


def integers(values: Any) -> list[int]:
    """Return a shape or a set of axes, given as one integer, a sequence or a tensor, as a list."""
    if type(values) is int:
        return [values]
    if type(values) is list or type(values) is tuple:
        return [*map(operator.index, values)]
    if isinstance(values, _engine.TensorBase):
        values = _engine.to_numpy(values, True)
    if isinstance(values, np.ndarray):
        values = values.reshape(-1)
    elif not isinstance(values, Iterable):
        values = [values]
    return [operator.index(value) for value in values]


def number(value: Any) -> Any:
    """Return a number, or the only element of an array or a tensor, as a Python number."""
    return value if type(value) in (int, float) else np.asarray(value).item()


def axes_of(x: Tensor, axis: Integers | None) -> list[int]:
    """Return the axes to reduce: all of them for None or an empty list."""
    if type(axis) is int and axis > 0:
        return [axis]
    rank = len(_engine.shape(x))
    axes = [] if axis is None else integers(axis)
    if not axes or (rank == 0 and axes in ([0], [-1])):
        return list(range(rank))
    return axes


def resolve_axis(op: str, x: Tensor, axis: int) -> int:
    """Return an axis that may count from the end as an index."""
    axis = operator.index(axis)
    if not -x.ndim <= axis < x.ndim:
        raise op_error(op, f"axis {axis} is out of range for {x.ndim} axes", x=x)
    return axis % x.ndim


def index_type(op: str, x: Tensor, dtype: DTypeLike) -> DType:
    """Return the type for positions in x, which is int32 or int64."""
    wanted = as_dtype(dtype)
    if wanted not in (DType.int32, DType.int64):
        raise op_error(op, f"dtype must be int32 or int64, not {wanted.name}", TypeError, x=x)
    return wanted


def widened(x: Tensor) -> Tensor:
    """Return x in float32 or float64, so that long sums neither overflow nor lose their digits."""
    return x if x.dtype in _WIDE else x.astype(DType.float32)


def narrowed(result: Tensor, x: Tensor) -> Tensor:
    """Return what was computed from `widened(x)` in the type of x, if that is a float type."""
    return result.astype(x.dtype) if x.is_floating_point() else result


def overwritten(x: Tensor, values: Tensor) -> Tensor:
    """Write values into x, in its type, and return x."""
    _engine.assign(x, values)
    return x


def into(op: str, out: Tensor | None, result: Tensor) -> Tensor:
    """Return the result, or `out` with the result written into it."""
    if out is None:
        return result
    if out.shape != result.shape or out.dtype is not result.dtype:
        problem = f"out must have the result's shape and its type, {result.dtype.name}"
        raise op_error(op, problem, out=out, result=result)
    _engine.assign(out, result)
    return out


def op_error(
    op: str, problem: str, kind: type[Exception] = ValueError, /, **operands: Tensor
) -> Exception:
    """Return an error that reads as the engine's do, with the op, the shapes and the layer."""
    layer = _engine.current_layer()
    shapes = ", ".join(f"{name} {_engine.shape(tensor)}" for name, tensor in operands.items())
    message = f"{op}: {problem} ({shapes})" if shapes else f"{op}: {problem}"
    return kind(f"{message}, in layer {layer}" if layer else message)
