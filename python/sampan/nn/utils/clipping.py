"""Clipping gradients by hand, between `backward` and the optimizer's `step`."""

import math
from collections.abc import Iterable

from sampan import _engine
from sampan.framework.checks import checked
from sampan.framework.dtype import DType
from sampan.tensor.creation import zeros
from sampan.tensor.manipulation import concat
from sampan.tensor.norms import vector_norm
from sampan.tensor.tensor import Tensor


def _with_gradients(parameters: Tensor | Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    unique = {id(parameter): parameter for parameter in listed}.values()
    return [(each, gradient) for each in unique if (gradient := each.grad) is not None]


def _norm(pairs: list[tuple[Tensor, Tensor]], order: float) -> Tensor:
    if order == 2:
        return _engine.gradient_norm([parameter for parameter, _ in pairs])
    gradients = [gradient.flatten().astype(DType.float64) for _, gradient in pairs]
    return vector_norm(concat(gradients), order)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients so that their joint norm is within `max_norm`. Return the norm before.

    Only `error_if_nonfinite` reads a value from the device.
    """
    limit = max_norm if max_norm == math.inf else checked("max_norm", max_norm)
    if not float(norm_type) > 0:
        raise ValueError(f"norm_type must be above 0, not {norm_type}")
    pairs = _with_gradients(parameters)
    if not pairs:
        return zeros([])
    norm = _norm(pairs, float(norm_type))
    if error_if_nonfinite and not math.isfinite(norm):
        raise RuntimeError(f"clip_grad_norm_: the norm of the gradients is {float(norm)}")
    factor = (limit / (norm + 1e-6)).clip(max=1.0)
    factors = {dtype: factor.astype(dtype) for dtype in dict.fromkeys(g.dtype for _, g in pairs)}
    for parameter, gradient in pairs:
        parameter.grad = gradient * factors[gradient.dtype]
    return norm.astype(pairs[0][1].dtype)


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Bring each element of the gradients into [-clip_value, clip_value]."""
    limit = checked("clip_value", clip_value)
    for parameter, gradient in _with_gradients(parameters):
        parameter.grad = gradient.clip(-limit, limit)
