"""Elementwise arithmetic, which broadcasts, and matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import inf, pi
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DType, DTypeLike
from sampan.framework.limits import finfo
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import zeros_like
from sampan.tensor.rounding import floor_divide

if TYPE_CHECKING:
    from sampan.tensor.arguments import Operand
    from sampan.tensor.tensor import Tensor


def add(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return x + alpha * y."""
    return _engine.add(x, y) if alpha == 1 else _engine.multiply_add(y, alpha, x)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return the sum of tensors of one shape."""
    terms = [inputs] if isinstance(inputs, _engine.TensorBase) else list(inputs)
    if not terms:
        raise op_error("add_n", "there are no tensors to add")
    for term in terms:
        if term.shape != terms[0].shape:
            raise op_error("add_n", "the shapes differ", first=terms[0], other=term)
    return reduce(_engine.add, terms) if len(terms) > 1 else _engine.clone(terms[0])


def subtract(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return x - alpha * y."""
    return _engine.subtract(x, y) if alpha == 1 else _engine.multiply_add(y, -alpha, x)


def multiply(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x * y."""
    return _engine.multiply(x, y)


def divide(
    x: Tensor, y: Operand, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """Return x / y. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode is None:
        return _engine.divide(x, y)
    if rounding_mode not in ("floor", "trunc"):
        problem = f"rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}"
        raise op_error("divide", problem, x=x)
    quotient = floor_divide(x, y)
    if rounding_mode == "floor":
        return quotient
    if quotient.is_floating_point():
        return _engine.trunc(x / y)
    return quotient + ((quotient < 0) & (x % y != 0))


def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """Return 1 / x."""
    return _engine.divide(1, x)


def pow(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x to the power y."""
    return _engine.pow(x, y)


def maximum(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the larger of each pair. NaN wins, and a tie shares the gradient."""
    return _engine.maximum(x, y)


def minimum(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the smaller of each pair. NaN wins, and a tie shares the gradient."""
    return _engine.minimum(x, y)


def fmax(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the larger of each pair. NaN loses, and at a tie x gets the gradient."""
    return _engine.where(_engine.greater_equal(x, y) | _engine.not_equal(y, y), x, y)


def fmin(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the smaller of each pair. NaN loses, and at a tie x gets the gradient."""
    return _engine.where(_engine.less_equal(x, y) | _engine.not_equal(y, y), x, y)


def heaviside(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return 0 where x is negative, 1 where it is positive, and y where it is zero."""
    return _engine.where(x == 0, y, _engine.relu(_engine.sign(x)))


def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """Replace NaN and the infinities. Those become the type's finite limits unless given."""
    if not x.is_floating_point():
        return _engine.clone(x)
    largest = finfo(x.dtype).max
    result = _engine.where(x.isnan(), nan, x)
    result = _engine.where(x == inf, largest if posinf is None else posinf, result)
    return _engine.where(x == -inf, -largest if neginf is None else neginf, result)


def positive(x: Tensor, name: str | None = None) -> Tensor:
    """Return +x, which is x itself."""
    if x.dtype is DType.bool:
        raise op_error("positive", "expected numbers but got bool", TypeError, x=x)
    return x


def real(x: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of x, since there are no complex types."""
    return _engine.clone(x)


def imag(x: Tensor, name: str | None = None) -> Tensor:
    """Return zeros, since there are no complex types."""
    return zeros_like(x)


def angle(x: Tensor, name: str | None = None) -> Tensor:
    """Return pi where x is negative, and 0 elsewhere."""
    return _engine.relu(_engine.sign(x) * -pi)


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
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return x * scale + bias, or (x + bias) * scale, in the type of x.

    `act` names an activation to apply then: "relu", "sigmoid" or "tanh".
    """
    if act not in (None, "relu", "sigmoid", "tanh"):
        raise op_error("scale", f"act must be 'relu', 'sigmoid' or 'tanh', not {act!r}", x=x)
    scaled = _engine.multiply_add(x, scale, bias) if bias_after_scale else (x + bias) * scale
    return _engine.cast(scaled if act is None else getattr(_engine, act)(scaled), x.dtype)


def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return `F.softmax` along `dim`, which by default is 0 for 0, 1 or 3 axes, and otherwise 1."""
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
    scores = _engine.auto_cast("softmax", input) if dtype is None else input.astype(dtype)
    return _engine.softmax(scores, dim, False)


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
