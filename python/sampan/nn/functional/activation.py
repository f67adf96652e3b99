"""Activations. All of them pass NaN on, so that a diverged network cannot show a finite loss."""

import math

from sampan import _engine
from sampan.framework.dtype import DType, DTypeLike
from sampan.tensor.arguments import resolve_axis, widened
from sampan.tensor.tensor import Tensor


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Return max(x, 0)."""
    return _engine.relu(x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Return x limited to [0, 6]."""
    return _engine.relu6(x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Return x where it is positive, and x * negative_slope elsewhere."""
    return _engine.leaky_relu(x, negative_slope)


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return 1 / (1 + exp(-x))."""
    return _engine.sigmoid(x)


def silu(x: Tensor, name: str | None = None) -> Tensor:
    """Return x * sigmoid(x)."""
    return x * _engine.sigmoid(x)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """Return x * relu6(x + 3) / 6."""
    return x * relu6(x + 3) / 6


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Return x * slope + offset, limited to [0, 1]."""
    return relu6(x * (6.0 * slope) + 6.0 * offset) / 6


def gelu(x: Tensor, approximate: bool = False, name: str | None = None) -> Tensor:
    """Return x times the normal distribution function of x, or its approximation through tanh."""
    if approximate:
        curve = (x * (x * x * 0.044715 + 1) * math.sqrt(2 / math.pi)).tanh()
    else:
        curve = (x * math.sqrt(0.5)).erf()
    return x * _engine.multiply_add(curve, 0.5, 0.5)


def _shifted(op: str, x: Tensor, axis: int, dtype: DTypeLike | None) -> tuple[Tensor, DType]:
    """Return the scores less their maximum, in at least float32, and the result's type."""
    x = _engine.auto_cast(op, x) if dtype is None else x.astype(dtype)
    wanted = x.dtype if x.is_floating_point() else DType.float32
    x = widened(x)
    if x.ndim > 0:
        resolve_axis(op, x, axis)
    return x - x.detach().max(axis, keepdim=True) if x.size > 0 else x, wanted


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Turn scores into probabilities along an axis, after a cast to `dtype` if given."""
    shifted, wanted = _shifted("softmax", x, axis, dtype)
    powers = shifted.exp()
    return (powers / powers.sum(axis, keepdim=True)).astype(wanted)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, without its overflow or underflow."""
    shifted, wanted = _shifted("log_softmax", x, axis, dtype)
    return (shifted - shifted.exp().sum(axis, keepdim=True).log()).astype(wanted)
