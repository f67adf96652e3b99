"""Elementwise arithmetic, which broadcasts, and matrix products."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.tensor.arguments import op_error

if TYPE_CHECKING:
    from sampan.tensor.arguments import Operand
    from sampan.tensor.tensor import Tensor


def add(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x + y."""
    return _engine.add(x, y)


def subtract(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x - y."""
    return _engine.subtract(x, y)


def multiply(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x * y."""
    return _engine.multiply(x, y)


def divide(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x / y. Integers give float32."""
    return _engine.divide(x, y)


def pow(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x to the power y."""
    return _engine.pow(x, y)


def maximum(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the larger of each pair. NaN wins, and a tie shares the gradient."""
    return _engine.maximum(x, y)


def minimum(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the smaller of each pair. NaN wins, and a tie shares the gradient."""
    return _engine.minimum(x, y)


def neg(x: Tensor, name: str | None = None) -> Tensor:
    """Return -x."""
    return _engine.neg(x)


def abs(x: Tensor, name: str | None = None) -> Tensor:
    """Return the magnitude of each element."""
    return _engine.abs(x)


def sign(x: Tensor, name: str | None = None) -> Tensor:
    """Return -1, 0 or 1 for each element."""
    return _engine.sign(x)


def square(x: Tensor, name: str | None = None) -> Tensor:
    """Return x * x."""
    return _engine.square(x)


def floor(x: Tensor, name: str | None = None) -> Tensor:
    """Round down."""
    return _engine.floor(x)


def sqrt(x: Tensor, name: str | None = None) -> Tensor:
    """Return the square root."""
    return _engine.sqrt(x)


def rsqrt(x: Tensor, name: str | None = None) -> Tensor:
    """Return one over the square root."""
    return _engine.rsqrt(x)


def exp(x: Tensor, name: str | None = None) -> Tensor:
    """Return e to the power x."""
    return _engine.exp(x)


def log(x: Tensor, name: str | None = None) -> Tensor:
    """Return the natural logarithm."""
    return _engine.log(x)


def sin(x: Tensor, name: str | None = None) -> Tensor:
    """Return the sine of angles in radians."""
    return _engine.sin(x)


def cos(x: Tensor, name: str | None = None) -> Tensor:
    """Return the cosine of angles in radians."""
    return _engine.cos(x)


def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the hyperbolic tangent."""
    return _engine.tanh(x)


def erf(x: Tensor, name: str | None = None) -> Tensor:
    """Return the error function."""
    return _engine.erf(x)


def lerp(x: Tensor, y: Operand, weight: Operand, name: str | None = None) -> Tensor:
    """Return x + weight * (y - x)."""
    return _engine.lerp(x, y, weight)


def clip(
    x: Tensor, min: Operand | None = None, max: Operand | None = None, name: str | None = None
) -> Tensor:
    """Limit each element to [min, max]. None leaves that side open. A bound passes gradients."""
    if isinstance(min, int | float) and isinstance(max, int | float) and min > max:
        raise op_error("clip", f"min, {min}, is above max, {max}", x=x)
    if x.is_floating_point():
        return _engine.clip(x, -inf if min is None else min, inf if max is None else max)
    if min is None:
        return _engine.clone(x) if max is None else _engine.minimum(x, max)
    return _engine.maximum(x, min) if max is None else _engine.clip(x, min, max)


def scale(
    x: Tensor,
    scale: Operand = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return x * scale + bias, or (x + bias) * scale, in the type of x."""
    scaled = _engine.multiply_add(x, scale, bias) if bias_after_scale else (x + bias) * scale
    return _engine.cast(scaled, x.dtype)


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply matrices or vectors of one float type. Leading axes broadcast."""
    if transpose_x and x.ndim > 1:
        x = _engine.swap_axes(x, -1, -2)
    if transpose_y and y.ndim > 1:
        y = _engine.swap_axes(y, -1, -2)
    return _engine.matmul(x, y)
