"""Logarithms, and the error, gamma and Bessel functions. Integers give float32."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.tensor.arguments import Operand, op_error

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def expm1(x: Tensor, name: str | None = None) -> Tensor:
    """Return exp(x) - 1, with all its digits near zero."""
    return _engine.expm1(x)


def log1p(x: Tensor, name: str | None = None) -> Tensor:
    """Return log(1 + x), with all its digits near zero."""
    return _engine.log1p(x)


def log2(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm to base 2."""
    return _engine.log2(x)


def log10(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm to base 10."""
    return _engine.log10(x)


def logaddexp(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return log(exp(x) + exp(y)), without its overflow."""
    return _engine.logaddexp(x, y)


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return 1 / (1 + exp(-x))."""
    return _engine.sigmoid(x)


def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """Return log(x / (1 - x)), after limiting x to [eps, 1 - eps] if `eps` is given."""
    if eps:
        if not 0 < eps <= 0.5:
            raise op_error("logit", f"eps must lie between 0 and 0.5, not {eps}", x=x)
        x = _engine.clip(x, eps, 1 - eps)
    return _engine.log(x) - _engine.log1p(x * -1.0)


def erfinv(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of `erf`, which is NaN outside [-1, 1]."""
    return _engine.erfinv(x)


def lgamma(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm of the gamma function's magnitude."""
    return _engine.lgamma(x)


def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """Return the derivative of `lgamma`."""
    return _engine.polygamma(x, 0)


def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Return the derivative of `digamma` of the order n."""
    if not 0 <= operator.index(n) <= 170:
        raise op_error("polygamma", f"n must lie between 0 and 170, not {n}", x=x)
    return _engine.polygamma(x, operator.index(n))


def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """Return the logarithm of the multivariate gamma function in p dimensions."""
    if not 1 <= operator.index(p) <= 2**16:
        raise op_error("multigammaln", f"p must lie between 1 and 65536, not {p}", x=x)
    total = _engine.lgamma(x) + p * (p - 1) / 4 * math.log(math.pi)
    for i in range(1, p):
        total = total + _engine.lgamma(x - i / 2)
    return total


def _fixed_shape(op: str, x: Tensor) -> Tensor:
    if _engine.gradients_enabled() and not x.stop_gradient:
        raise op_error(op, "there is no gradient for x; pass x.detach()", x=x)
    return x


def gammainc(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the regularised lower incomplete gamma function of the shape x at the point y.

    Only y has a gradient.
    """
    return _engine.gammainc(_fixed_shape("gammainc", x), y)


def gammaincc(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return 1 - gammainc(x, y), with all its digits near zero."""
    return _engine.gammaincc(_fixed_shape("gammaincc", x), y)


def i0(x: Tensor, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and the order 0."""
    return _engine.i0(x)


def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """Return i0(x) * exp(-abs(x)), which does not overflow."""
    return _engine.i0e(x)


def i1(x: Tensor, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and the order 1."""
    return _engine.i1(x)


def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """Return i1(x) * exp(-abs(x)), which does not overflow."""
    return _engine.i1e(x)
