"""Rounding, division with a remainder, and the parts of a float."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.tensor.arguments import Operand, op_error, widened
from sampan.tensor.creation import zeros_like

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def ceil(x: Tensor, name: str | None = None) -> Tensor:
    """Round up."""
    return _engine.ceil(x)


def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Round towards zero."""
    return _engine.trunc(input)


def frac(x: Tensor, name: str | None = None) -> Tensor:
    """Return x - trunc(x), which has the sign of x."""
    return x - _engine.trunc(x)


def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """Round floats to a number of decimals, and halves to the even neighbour.

    >>> sampan.round(sampan.to_tensor([0.5, 1.5, 2.5])).tolist()
    [0.0, 2.0, 2.0]
    """
    if operator.index(decimals) == 0 or (decimals > 0 and not x.is_floating_point()):
        return _engine.round(x)
    if not x.is_floating_point():
        raise op_error("round", "negative decimals need floats", TypeError, x=x)
    wide = widened(x)
    factor = 10.0 ** min(abs(decimals), 308 if x.dtype is DType.float64 else 38)
    if decimals < 0:
        return (_engine.round(wide / factor) * factor).astype(x.dtype)
    rounded = _engine.round(wide * factor) / factor
    # A number too large to scale has no decimals left to lose.
    return _engine.where(rounded.isfinite(), rounded, wide.detach()).astype(x.dtype)


def _check_divisor(op: str, result: Tensor, y: Operand) -> Tensor:
    if not result.is_floating_point():
        if not isinstance(y, int):
            _engine.require_nonzero(_engine.abs(y))
        elif y == 0:
            raise op_error(op, "an integer is divided by zero", result=result)
    return result


def floor_divide(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Return x // y, which rounds down as in Python. Dividing an integer by zero raises."""
    return _check_divisor("floor_divide", _engine.floor_divide(x, y), y).detach()


def remainder(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Return x % y, which has the sign of y as in Python. Dividing an integer by zero raises."""
    return _check_divisor("remainder", _engine.remainder(x, y), y)


def gcd(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the greatest common divisor of integers, which is never negative."""
    return _engine.gcd(x, y)


def lcm(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the least common multiple of integers, which is never negative."""
    return abs(_engine.floor_divide(x, _engine.gcd(x, y)) * y)


def copysign(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the magnitude of x with the sign of y, in the type of x."""
    if x.is_floating_point():
        return _engine.copysign(x, y).astype(x.dtype)
    return _engine.where(_engine.copysign(1, y) < 0, -abs(x), abs(x))


def signbit(x: Tensor, name: str | None = None) -> Tensor:
    """Return where the sign is negative, which includes -0.0."""
    return _engine.copysign(1, x) < 0


def nextafter(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the float32 or float64 that follows x in the direction of y."""
    result = _engine.nextafter(x, y)
    if result.dtype is not x.dtype or x.dtype not in (DType.float32, DType.float64):
        problem = f"x must be float32 or float64, and y no wider, but x is {x.dtype.name}"
        raise op_error("nextafter", problem, TypeError, x=x)
    return result


def ldexp(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x * 2**y, in float64 if either is, and otherwise in float32."""
    exponent = _engine.add(zeros_like(x, DType.float64), y)
    # In two factors, since one alone may overflow where the product does not.
    half = _engine.trunc(exponent.detach() / 2).clip(-1000, 1000)
    result = x * 2**half * 2 ** (exponent - half)
    is_double = DType.float64 in (x.dtype, getattr(y, "dtype", None))
    return result if is_double else result.astype(DType.float32)


def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return a mantissa, of a magnitude in [0.5, 1), and the power of two that makes it x.

    Both are floats. Zero, infinity and NaN have the exponent 0.
    """
    exponent = _engine.logb(x.detach()) + 1
    exponent = _engine.where(exponent.isfinite(), exponent, 0)
    return ldexp(x, -exponent).astype(exponent.dtype), exponent
