"""Comparisons and tests, which broadcast and give bool tensors, and choosing by them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sampan import _engine

if TYPE_CHECKING:
    from sampan.tensor.arguments import Operand
    from sampan.tensor.tensor import Tensor


def equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x == y."""
    return _engine.equal(x, y)


def not_equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x != y."""
    return _engine.not_equal(x, y)


def less_than(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x < y."""
    return _engine.less_than(x, y)


def less_equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x <= y."""
    return _engine.less_equal(x, y)


def greater_than(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x > y."""
    return _engine.greater_than(x, y)


def greater_equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return x >= y."""
    return _engine.greater_equal(x, y)


def logical_and(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return where both are non-zero."""
    return _engine.logical_and(x, y)


def logical_or(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return where either is non-zero."""
    return _engine.logical_or(x, y)


def logical_not(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is zero."""
    return _engine.logical_not(x)


def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is neither infinite nor NaN."""
    return _engine.isfinite(x)


def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is NaN."""
    return _engine.not_equal(x, x)


def where(condition: Tensor, x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Take x where the bool condition holds, and y elsewhere."""
    return _engine.where(condition, x, y)
