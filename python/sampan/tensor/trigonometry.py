"""Circular and hyperbolic functions. Angles are in radians, and integers give float32."""

from __future__ import annotations

from math import pi
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.tensor.arguments import Operand

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def tan(x: Tensor, name: str | None = None) -> Tensor:
    """Return the tangent."""
    return _engine.tan(x)


def asin(x: Tensor, name: str | None = None) -> Tensor:
    """Return the angle in [-pi / 2, pi / 2] whose sine is x."""
    return _engine.asin(x)


def acos(x: Tensor, name: str | None = None) -> Tensor:
    """Return the angle in [0, pi] whose cosine is x."""
    return _engine.acos(x)


def atan(x: Tensor, name: str | None = None) -> Tensor:
    """Return the angle in [-pi / 2, pi / 2] whose tangent is x."""
    return _engine.atan(x)


def atan2(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the angle in [-pi, pi] of the point with the ordinate x and the abscissa y."""
    return _engine.atan2(x, y)


def hypot(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return sqrt(x * x + y * y), without its overflow."""
    return _engine.hypot(x, y)


def sinh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the hyperbolic sine."""
    return _engine.sinh(x)


def cosh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return _engine.cosh(x)


def asinh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of `sinh`."""
    return _engine.asinh(x)


def acosh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of `cosh` that is not negative."""
    return _engine.acosh(x)


def atanh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of `tanh`."""
    return _engine.atanh(x)


def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Turn degrees into radians."""
    return x * (pi / 180)


def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Turn radians into degrees."""
    return x * (180 / pi)


def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """Return scale_b * tanh(scale_a * x)."""
    return _engine.tanh(x * scale_a) * scale_b


def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """Return sin(pi * x) / (pi * x), which is 1 at zero."""
    angle = x.astype("float64") * pi
    # Near zero, the quotient's gradient would lose its digits.
    is_small = abs(angle) < 0.05
    square = _engine.where(is_small, angle, 0).square()
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    angle = _engine.where(is_small, 1, angle)
    result = _engine.where(is_small, series, angle.sin() / angle)
    return result.astype(x.dtype if x.is_floating_point() else "float32")
