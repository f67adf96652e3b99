"""Functions that give a tensor another shape, type or value, and return it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.framework.dtype import DTypeLike
from sampan.tensor import manipulation
from sampan.tensor.arguments import Integers, integers, op_error
from sampan.tensor.creation import to_tensor
from sampan.tensor.manipulation import (
    flatten,
    regroup,
    stack,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def become(op: str, x: Tensor, result: Tensor) -> Tensor:
    """Make x the same tensor as `result`. Earlier views and results keep what x was."""
    is_trained = x.is_leaf and not x.stop_gradient
    if is_trained and _engine.gradients_enabled():
        problem = "a leaf that needs a gradient cannot be changed in place, except under no_grad"
        raise op_error(op, problem, x=x)
    _engine.rebind(x, result)
    if is_trained:
        x.stop_gradient = False
    return x


def reshape_(x: Tensor, shape: Integers, *, name: str | None = None) -> Tensor:
    """Apply `reshape` in place."""
    return become("reshape_", x, manipulation.reshape(x, shape))


def flatten_(
    x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Tensor:
    """Apply `flatten` in place."""
    return become("flatten_", x, flatten(x, start_axis, stop_axis))


def squeeze_(x: Tensor, axis: Integers | None = None, *, name: str | None = None) -> Tensor:
    """Apply `squeeze` in place."""
    return become("squeeze_", x, manipulation.squeeze(x, axis))


def unsqueeze_(x: Tensor, axis: Integers, *, name: str | None = None) -> Tensor:
    """Apply `unsqueeze` in place."""
    return become("unsqueeze_", x, manipulation.unsqueeze(x, axis))


def transpose_(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Apply `transpose` in place."""
    return become("transpose_", x, manipulation.transpose(x, perm))


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """Apply `t` in place."""
    return become("t_", input, manipulation.t(input))


def cast_(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Apply `cast` in place."""
    return become("cast_", x, x.astype(dtype))


def resize_(x: Tensor, shape: Integers, fill_zero: bool = False, name: str | None = None) -> Tensor:
    """Keep the first elements in a new shape. New ones are zeros, with or without `fill_zero`."""
    sizes = integers(shape)
    if min(sizes, default=0) < 0:
        raise op_error("resize_", f"a size in {sizes} is negative", x=x)
    kept = flatten(x)[: math.prod(sizes)]
    if missing := math.prod(sizes) - kept.size:
        kept = _engine.pad(kept, [0], [missing], "constant", 0)
    return become("resize_", x, regroup(kept, sizes))


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """Return a copy that gradients flow through, or make `output` that copy.

    Python floats become float64 and a lone number has the shape [1], as in Paddle.
    """
    if isinstance(x, list | tuple) and x and isinstance(x[0], _engine.TensorBase):
        x = stack(x)
    elif not isinstance(x, _engine.TensorBase):
        x = to_tensor(np.array([x] if np.isscalar(x) else x))
    if output is None:
        return _engine.clone(x)
    if (output.shape, output.dtype) != (x.shape, x.dtype):
        return become("assign", output, _engine.clone(x))
    # A parameter stays a leaf, as when an average of weights is kept.
    is_parameter = output.is_leaf and not output.stop_gradient
    _engine.assign(*((output.detach(), x.detach()) if is_parameter else (output, x)))
    return output
