"""Methods that overwrite a tensor and return it. Gradients flow through the write."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.framework.dtype import FLOATS
from sampan.tensor import math
from sampan.tensor.arguments import Operand, op_error
from sampan.tensor.creation import to_tensor

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _copied(operand: Any) -> Any:
    return _engine.clone(operand) if isinstance(operand, _engine.TensorBase) else operand


def _update(op: Callable[..., Tensor], x: Tensor, *operands: Any, **settings: Any) -> Tensor:
    # The op's gradient may need values that are about to be overwritten: x, or any view of it.
    tracked = _engine.gradients_enabled() and any(
        isinstance(operand, _engine.TensorBase) and _engine.requires_gradient(operand)
        for operand in (x, *operands)
    )
    result = op(*(map(_copied, (x, *operands)) if tracked else (x, *operands)), **settings)
    if result.dtype in FLOATS and x.dtype not in FLOATS:
        problem = f"a {result.dtype.name} result cannot be written into {x.dtype.name}"
        raise op_error(f"{op.__name__}_", problem, TypeError, x=x)
    if _engine.shape(result) != _engine.shape(x):
        raise op_error(f"{op.__name__}_", "the result does not fit in x", x=x, result=result)
    _engine.assign(x, result)
    return x


def add_(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Add alpha * y in place."""
    return _update(math.add, x, y, alpha=alpha)


def subtract_(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Subtract alpha * y in place."""
    return _update(math.subtract, x, y, alpha=alpha)


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add a number in place to a tensor with one element. For integers it is truncated."""
    if x.size != 1:
        raise op_error("increment", "x must have one element", x=x)
    return add_(x, value if x.is_floating_point() else int(value))


def multiply_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Multiply by y in place."""
    return _update(math.multiply, x, y)


def divide_(
    x: Tensor, y: Operand, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """Divide by y in place."""
    return _update(math.divide, x, y, rounding_mode=rounding_mode)


def scale_(
    x: Tensor,
    scale: Operand = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Apply `scale` in place."""
    return _update(math.scale, x, scale, bias, bias_after_scale, act)


def clip_(
    x: Tensor, min: Operand | None = None, max: Operand | None = None, name: str | None = None
) -> Tensor:
    """Apply `clip` in place."""
    return _update(math.clip, x, min, max)


def fill_(x: Tensor, value: float) -> Tensor:
    """Write one value everywhere."""
    _engine.assign(x, value)
    return x


def zero_(x: Tensor) -> Tensor:
    """Write zeros."""
    return fill_(x, 0)


def set_value(x: Tensor, value: Any) -> None:
    """Copy in an array or a tensor of the same shape, out of autograd's sight."""
    source = (
        _engine.detach(value)
        if isinstance(value, _engine.TensorBase)
        else to_tensor(value, x.dtype, x.place)
    )
    if source.shape != x.shape:
        raise op_error("set_value", "the shapes differ", tensor=x, value=source)
    _engine.assign(x.detach(), source)
