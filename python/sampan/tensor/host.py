"""The way to the decompositions and back. They run on the CPU, in float64, and round once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.device.moving import moved
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error
from sampan.tensor.diagonals import eye

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def to_host(op: str, x: Tensor, square: bool = False) -> Tensor:
    """Return float32 or float64 matrices as float64 on the CPU."""
    shape = _engine.shape(x)
    if x.dtype not in (DType.float32, DType.float64):
        raise op_error(op, f"expected float32 or float64 but got {x.dtype.name}", TypeError, x=x)
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        raise op_error(op, f"the last two axes must hold {'square ' * square}matrices", x=x)
    return moved(x, False).astype(DType.float64)


def pair_to_host(op: str, x: Tensor, y: Tensor, square: bool = True) -> tuple[Tensor, Tensor]:
    """Do `to_host` for the two sides of a system, and broadcast their batches."""
    a, b = to_host(op, x, square), to_host(op, y)
    if a.shape[-2] != b.shape[-2]:
        raise op_error(op, "the numbers of rows differ", x=x, y=y)
    if x.dtype is not y.dtype:
        raise op_error(op, f"{x.dtype.name} meets {y.dtype.name}", TypeError, x=x, y=y)
    try:
        shape = [*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), -1, -1]
    except ValueError:
        raise op_error(op, "the batches do not broadcast", x=x, y=y) from None
    return _engine.broadcast_to(a, shape), _engine.broadcast_to(b, shape)


def back(result: Tensor, x: Tensor, dtype: DType | None = None) -> Tensor:
    """Return a result on the device of x and, by default, in its type."""
    return moved(result.astype(dtype or x.dtype), _engine.is_on_gpu(x))


def turned(x: Tensor, condition: bool = True) -> Tensor:
    """Transpose matrices, if the condition holds."""
    return _engine.swap_axes(x, -1, -2) if condition else x


def identity(x: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """Return a unit diagonal with the type and device of x."""
    with beside(x):
        return eye(rows, columns, x.dtype)
