"""Activations. All of them pass NaN on, so that a diverged network cannot show a finite loss."""

import math

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType, DTypeLike
from sampan.tensor.arguments import narrowed, op_error, resolve_axis, widened
from sampan.tensor.creation import count_to
from sampan.tensor.inplace import _update
from sampan.tensor.manipulation import regroup
from sampan.tensor.tensor import Tensor


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Return max(x, 0)."""
    return _engine.relu(x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Return x limited to [0, 6]."""
    return _engine.relu6(x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Return x where it is positive, and x * negative_slope elsewhere."""
    return _engine.leaky_relu(x, negative_slope)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Return x where it is positive, and elsewhere x times one slope, or its channel's."""
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise op_error("prelu", f"there is no data_format {data_format!r}", x=x)
    shape = [1] * x.ndim
    if weight.size != 1 and x.ndim > 1:
        axis = 1 if data_format[1] == "C" else -1
        shape[axis] = x.shape[axis]
    if weight.ndim > 1 or weight.size != math.prod(shape):
        raise op_error("prelu", "expected one slope, or one for each channel", x=x, weight=weight)
    return _engine.where(x > 0, x, x * weight.reshape(shape))


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return `leaky_relu` with slopes drawn evenly between the bounds, or else with their mean."""
    if not 0 <= lower <= upper <= 1:
        raise op_error(
            "rrelu", f"expected 0 <= lower <= upper <= 1 but got {lower} and {upper}", x=x
        )
    if not training:
        return _engine.leaky_relu(x, (lower + upper) / 2)
    with beside(x):
        draws = _engine.uniform(x.shape, x.dtype)
    return _engine.leaky_relu(x, _engine.multiply_add(draws, upper - lower, lower))


def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """Return x where it is above the threshold, and `value` elsewhere."""
    return _engine.where(x <= threshold, value, x)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return _engine.elu(x, alpha)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return x where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""
    if alpha == 0:
        raise op_error("celu", "alpha must not be zero", x=x)
    return _engine.relu(x) + _engine.expm1(x.clip(max=0) / alpha) * alpha


def selu(
    x: Tensor,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: str | None = None,
) -> Tensor:
    """Return scale * elu(x, alpha). The defaults keep a mean of zero and a variance of one."""
    if scale <= 1 or alpha < 0:
        raise op_error(
            "selu", f"expected scale > 1 and alpha >= 0 but got {scale} and {alpha}", x=x
        )
    return _engine.elu(x, alpha) * scale


def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """Return x times the normal distribution function of x, or its approximation through tanh.

    `approximate` may also be "none" or "tanh".
    """
    if approximate in (False, "none"):
        return _engine.gelu(x)
    if approximate not in (True, "tanh"):
        problem = f"approximate must be a bool, 'none' or 'tanh', not {approximate!r}"
        raise op_error("gelu", problem, x=x)
    slope = math.sqrt(8 / math.pi)
    # The gate is saturated long before float16 loses the square, which would make gradients NaN.
    near = _engine.clip(x, -25, 25) if x.dtype is DType.float16 else x
    return x * _engine.sigmoid(near * _engine.multiply_add(near * near, 0.044715 * slope, slope))


def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """Return x * sigmoid(x)."""
    return _update(silu, x) if inplace else _engine.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """Return `silu`."""
    return _engine.silu(x)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """Return x * tanh(softplus(x))."""
    return x * _engine.tanh(_engine.softplus(x, 20))


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm of `sigmoid`, without its underflow."""
    return _engine.log_sigmoid(x)


def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """Return log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold."""
    if beta == 0:
        raise op_error("softplus", "beta must not be zero", x=x)
    if beta == 1:
        return _engine.softplus(x, float(threshold))
    return _engine.softplus(x * float(beta), float(threshold)) / beta


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """Return x / (1 + abs(x))."""
    return x / (abs(x) + 1.0)


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """Return x - tanh(x)."""
    return x - _engine.tanh(x)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """Return x * relu6(x + 3) / 6."""
    return _engine.hardswish(x)


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Return x * slope + offset, limited to [0, 1]."""
    return relu6(_engine.multiply_add(x, 6.0 * slope, 6.0 * offset)) / 6


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """Return x limited to [min, max]. Unlike in `clip`, a bound passes no gradient."""
    if min > max:
        raise op_error("hardtanh", f"min, {min}, is above max, {max}", x=x)
    return _engine.where(x <= min, min, _engine.where(x >= max, max, x))


def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Return zero where the magnitude of x is below the threshold, and x elsewhere."""
    return _engine.where(abs(x.detach()) < threshold, 0, x)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Move x towards zero by the threshold, but not past it."""
    if threshold < 0:
        raise op_error("softshrink", f"the threshold, {threshold}, is negative", x=x)
    return x - _engine.clip(x, -threshold, threshold)


def _halves(op: str, x: Tensor, axis: int) -> list[Tensor]:
    if x.shape[resolve_axis(op, x, axis)] % 2:
        raise op_error(op, f"axis {axis} must have an even size", x=x)
    return x.split(2, axis)


def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the first half of x along an axis, times the sigmoid of the second."""
    values, gates = _halves("glu", x, axis)
    return values * _engine.sigmoid(gates)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return silu(x) * y. Without y, the two are the halves of the last axis of x."""
    if y is None:
        x, y = _halves("swiglu", x, -1)
    return _engine.silu(x) * y


def _marks_of_largest(x: Tensor, axis: int) -> Tensor:
    """Return a mask of the first largest element along an axis, which counts from the start."""
    positions = count_to(x.shape[axis], x).reshape([-1] + [1] * (x.ndim - 1 - axis))
    return positions == _engine.argmax(x, axis, True)


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """Return the largest of each run of `groups` channels. At a tie the first gets the gradient."""
    axis = resolve_axis("maxout", x, axis)
    shape = x.shape
    if groups < 1 or shape[axis] % groups:
        raise op_error("maxout", f"axis {axis} does not divide into runs of {groups}", x=x)
    shape[axis : axis + 1] = shape[axis] // groups, groups
    runs = regroup(x, shape)
    largest = _engine.argmax(runs, axis + 1, True)
    return _engine.take_along_axis(runs, largest, axis + 1).squeeze(axis + 1)


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Turn scores into probabilities along an axis, after a cast to `dtype` if given."""
    scores = _engine.auto_cast("softmax", x) if dtype is None else x.astype(dtype)
    return _engine.softmax(scores, axis, False)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, without its overflow or underflow."""
    scores = _engine.auto_cast("log_softmax", x) if dtype is None else x.astype(dtype)
    return _engine.softmax(scores, axis, True)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """Draw a relaxed one-hot sample from logits: the softmax of (x + Gumbel noise) / temperature.

    With `hard` the sample is exactly one-hot, and has the relaxed one's gradient.
    """
    if not temperature > 0:
        raise op_error("gumbel_softmax", f"the temperature, {temperature}, is not positive", x=x)
    if x.ndim > 0:
        axis = resolve_axis("gumbel_softmax", x, axis)
    scores = widened(x)
    with beside(x):
        draws = _engine.uniform(x.shape, scores.dtype)
    noise = -(-draws.clip(min=1e-30).log()).log()
    sample = _engine.softmax((scores + noise) / temperature, axis, False)
    if hard and x.size > 1:
        sample = (sample - sample.detach()) + _marks_of_largest(sample, axis)
    return narrowed(sample, x)


def relu_(x: Tensor, name: str | None = None) -> Tensor:
    """Apply `relu` in place."""
    return _update(relu, x)


def leaky_relu_(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Apply `leaky_relu` in place."""
    return _update(leaky_relu, x, negative_slope)


def thresholded_relu_(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """Apply `thresholded_relu` in place."""
    return _update(thresholded_relu, x, threshold, value)


def elu_(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Apply `elu` in place."""
    return _update(elu, x, alpha)


def hardtanh_(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """Apply `hardtanh` in place."""
    return _update(hardtanh, x, min, max)


def softmax_(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Apply `softmax` in place."""
    return _update(softmax, x, axis, dtype)
