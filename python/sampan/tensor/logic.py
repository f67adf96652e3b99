"""Comparisons and tests, which broadcast and give bool tensors, and choosing by them."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, overload

from sampan import _engine
from sampan.device.places import beside
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import to_tensor
from sampan.tensor.gathering import nonzero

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


def logical_xor(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return where exactly one is non-zero."""
    return _engine.not_equal(_engine.logical_not(x), _engine.logical_not(y))


def logical_not(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is zero."""
    return _engine.logical_not(x)


def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is neither infinite nor NaN."""
    return _engine.isfinite(x)


def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is NaN."""
    return _engine.not_equal(x, x)


def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is infinite."""
    return _engine.abs(x) == inf


def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is plus infinity."""
    return x == inf


def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Return where x is minus infinity."""
    return x == -inf


def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Return True for each element, since there are no complex types."""
    return _engine.logical_or(x, True)


def isclose(
    x: Tensor,
    y: Operand,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return where abs(x - y) <= atol + rtol * abs(y). An infinity is close only to itself."""
    # In float64, integers do not wrap around, and the tolerances keep their digits.
    wide = x.astype("float64")
    distance = abs(wide - y)
    near = distance <= atol + rtol * _engine.abs(y).astype("float64")
    close = (near & distance.isfinite()) | _engine.equal(x, y)
    return close | (isnan(x) & _engine.not_equal(y, y)) if equal_nan else close


def allclose(
    x: Tensor,
    y: Operand,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether `isclose` holds everywhere, as a 0-D tensor."""
    return isclose(x, y, rtol, atol, equal_nan).all()


def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return whether both have the same shape and the same elements, as a 0-D tensor."""
    if x.shape == y.shape:
        return _engine.equal(x, y).all()
    with beside(x):
        return to_tensor(False)


@overload
def where(condition: Tensor, *, name: str | None = None) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, x: Operand, y: Operand, name: str | None = None) -> Tensor: ...
def where(
    condition: Tensor, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Tensor | tuple[Tensor, ...]:
    """Take x where the bool condition holds, and y elsewhere.

    With neither, return the coordinates at which it holds, in a tensor for each axis.
    """
    if x is not None and y is not None:
        return _engine.where(condition, x, y)
    if x is not None or y is not None:
        raise op_error("where", "give both x and y, or neither", condition=condition)
    return tuple(nonzero(condition, as_tuple=True))
