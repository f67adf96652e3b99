"""Operations on the bits of integers and bools. Given `out`, they write the result into it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.framework.limits import iinfo
from sampan.tensor.arguments import Operand, into

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def bitwise_and(
    x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return x & y."""
    return into("bitwise", out, _engine.bitwise_and(x, y))


def bitwise_or(x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return x | y."""
    return into("bitwise", out, _engine.bitwise_or(x, y))


def bitwise_xor(
    x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return x ^ y."""
    return into("bitwise", out, _engine.bitwise_xor(x, y))


def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return ~x."""
    return into("bitwise", out, _engine.bitwise_xor(x, True if x.dtype is DType.bool else -1))


def bitwise_left_shift(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return x << y, which is the same arithmetic or logical. A negative y shifts all bits out."""
    return into("bitwise", out, _engine.bitwise_left_shift(x, y))


def bitwise_right_shift(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return x >> y, filled with the sign bit, or else with zeros. A negative y shifts all out.

    >>> x = sampan.to_tensor(-8, "int8")
    >>> (x >> 1).item(), sampan.bitwise_right_shift(x, 1, is_arithmetic=False).item()
    (-4, 124)
    """
    result = _engine.bitwise_right_shift(x, y)
    if not is_arithmetic and result.dtype not in (DType.bool, DType.uint8):
        # One step by hand clears the sign, and the others then fill with zeros.
        halved = (x.astype(result.dtype) >> 1) & iinfo(result.dtype).max
        result = _engine.where(
            _engine.equal(y, 0), result, _engine.bitwise_right_shift(halved, y - 1)
        )
    return into("bitwise", out, result)
