"""In-place forms of elementwise functions. x keeps its type, so a test writes ones and zeros."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sampan.tensor import bitwise, logic, math, rounding, special, trigonometry
from sampan.tensor.arguments import Operand
from sampan.tensor.inplace import _update

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def abs_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `abs` in place."""
    return _update(math.abs, x)


def cos_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `cos` in place."""
    return _update(math.cos, x)


def erf_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `erf` in place."""
    return _update(math.erf, x)


def exp_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `exp` in place."""
    return _update(math.exp, x)


def floor_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `floor` in place."""
    return _update(math.floor, x)


def log_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `log` in place."""
    return _update(math.log, x)


def neg_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `neg` in place."""
    return _update(math.neg, x)


def reciprocal_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `reciprocal` in place."""
    return _update(math.reciprocal, x)


def rsqrt_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `rsqrt` in place."""
    return _update(math.rsqrt, x)


def sin_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `sin` in place."""
    return _update(math.sin, x)


def sqrt_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `sqrt` in place."""
    return _update(math.sqrt, x)


def square_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `square` in place."""
    return _update(math.square, x)


def tanh_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `tanh` in place."""
    return _update(math.tanh, x)


def pow_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `pow` in place."""
    return _update(math.pow, x, y)


def lerp_(x: Tensor, y: Operand, weight: Operand, name: str | None = None) -> Tensor:
    """Apply `lerp` in place."""
    return _update(math.lerp, x, y, weight)


def nan_to_num_(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """Apply `nan_to_num` in place."""
    return _update(math.nan_to_num, x, nan, posinf, neginf)


def ceil_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `ceil` in place."""
    return _update(rounding.ceil, x)


def frac_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `frac` in place."""
    return _update(rounding.frac, x)


def copysign_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `copysign` in place."""
    return _update(rounding.copysign, x, y)


def floor_divide_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `floor_divide` in place."""
    return _update(rounding.floor_divide, x, y)


def gcd_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `gcd` in place."""
    return _update(rounding.gcd, x, y)


def lcm_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `lcm` in place."""
    return _update(rounding.lcm, x, y)


def ldexp_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `ldexp` in place."""
    return _update(rounding.ldexp, x, y)


def remainder_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `remainder` in place."""
    return _update(rounding.remainder, x, y)


def round_(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """Apply `round` in place."""
    return _update(rounding.round, x, decimals)


def trunc_(input: Tensor, name: str | None = None) -> Tensor:
    """Apply `trunc` in place."""
    return _update(rounding.trunc, input)


def acos_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `acos` in place."""
    return _update(trigonometry.acos, x)


def acosh_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `acosh` in place."""
    return _update(trigonometry.acosh, x)


def asin_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `asin` in place."""
    return _update(trigonometry.asin, x)


def asinh_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `asinh` in place."""
    return _update(trigonometry.asinh, x)


def atan_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `atan` in place."""
    return _update(trigonometry.atan, x)


def atanh_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `atanh` in place."""
    return _update(trigonometry.atanh, x)


def cosh_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `cosh` in place."""
    return _update(trigonometry.cosh, x)


def sinc_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `sinc` in place."""
    return _update(trigonometry.sinc, x)


def sinh_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `sinh` in place."""
    return _update(trigonometry.sinh, x)


def tan_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `tan` in place."""
    return _update(trigonometry.tan, x)


def hypot_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `hypot` in place."""
    return _update(trigonometry.hypot, x, y)


def digamma_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `digamma` in place."""
    return _update(special.digamma, x)


def erfinv_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `erfinv` in place."""
    return _update(special.erfinv, x)


def expm1_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `expm1` in place."""
    return _update(special.expm1, x)


def i0_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `i0` in place."""
    return _update(special.i0, x)


def lgamma_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `lgamma` in place."""
    return _update(special.lgamma, x)


def log10_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `log10` in place."""
    return _update(special.log10, x)


def log1p_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `log1p` in place."""
    return _update(special.log1p, x)


def log2_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `log2` in place."""
    return _update(special.log2, x)


def sigmoid_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `sigmoid` in place."""
    return _update(special.sigmoid, x)


def gammainc_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `gammainc` in place."""
    return _update(special.gammainc, x, y)


def gammaincc_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `gammaincc` in place."""
    return _update(special.gammaincc, x, y)


def logit_(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """Apply `logit` in place."""
    return _update(special.logit, x, eps)


def multigammaln_(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """Apply `multigammaln` in place."""
    return _update(special.multigammaln, x, p)


def polygamma_(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Apply `polygamma` in place."""
    return _update(special.polygamma, x, n)


def logical_not_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `logical_not` in place."""
    return _update(logic.logical_not, x)


def equal_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `equal` in place."""
    return _update(logic.equal, x, y)


def greater_equal_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `greater_equal` in place."""
    return _update(logic.greater_equal, x, y)


def greater_than_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `greater_than` in place."""
    return _update(logic.greater_than, x, y)


def less_equal_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `less_equal` in place."""
    return _update(logic.less_equal, x, y)


def less_than_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `less_than` in place."""
    return _update(logic.less_than, x, y)


def logical_and_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `logical_and` in place."""
    return _update(logic.logical_and, x, y)


def logical_or_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `logical_or` in place."""
    return _update(logic.logical_or, x, y)


def logical_xor_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `logical_xor` in place."""
    return _update(logic.logical_xor, x, y)


def not_equal_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `not_equal` in place."""
    return _update(logic.not_equal, x, y)


def where_(condition: Tensor, x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Write y into x where the bool condition does not hold."""

    def where(x: Tensor, y: Operand, condition: Tensor) -> Tensor:
        return logic.where(condition, x, y)

    return _update(where, x, y, condition)


def bitwise_not_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `bitwise_not` in place."""
    return _update(bitwise.bitwise_not, x)


def bitwise_and_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `bitwise_and` in place."""
    return _update(bitwise.bitwise_and, x, y)


def bitwise_or_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `bitwise_or` in place."""
    return _update(bitwise.bitwise_or, x, y)


def bitwise_xor_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Apply `bitwise_xor` in place."""
    return _update(bitwise.bitwise_xor, x, y)


def bitwise_left_shift_(
    x: Tensor, y: Operand, is_arithmetic: bool = True, *, name: str | None = None
) -> Tensor:
    """Apply `bitwise_left_shift` in place."""
    return _update(bitwise.bitwise_left_shift, x, y, is_arithmetic)


def bitwise_right_shift_(
    x: Tensor, y: Operand, is_arithmetic: bool = True, *, name: str | None = None
) -> Tensor:
    """Apply `bitwise_right_shift` in place."""
    return _update(bitwise.bitwise_right_shift, x, y, is_arithmetic)
