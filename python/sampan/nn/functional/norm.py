"""Normalisation."""

from sampan import _engine
from sampan.nn.functional.planes import channels_first, channels_last
from sampan.tensor.arguments import (
    Integers,
    integers,
    into,
    narrowed,
    op_error,
    resolve_axis,
    widened,
)
from sampan.tensor.creation import ones_like, zeros_like
from sampan.tensor.manipulation import concat
from sampan.tensor.norms import vector_norm
from sampan.tensor.tensor import Tensor

_CHANNELS_FIRST = ("NC", "NCL", "NCHW", "NCDHW")
_CHANNELS_LAST = ("NLC", "NHWC", "NDHWC")


def _channels_first(op: str, x: Tensor, data_format: str) -> Tensor:
    if data_format in _CHANNELS_FIRST:
        return x
    if data_format not in _CHANNELS_LAST:
        choices = ", ".join(_CHANNELS_FIRST + _CHANNELS_LAST)
        raise op_error(op, f"data_format must be one of {choices}, not {data_format!r}")
    return x if x.ndim < 3 else channels_first(x)


def _in_format(x: Tensor, data_format: str) -> Tensor:
    return x if data_format in _CHANNELS_FIRST or x.ndim < 3 else channels_last(x)


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel: by the batch's statistics in training, else by the running ones.

    Training moves the running ones towards the batch's mean and biased variance, and `momentum` is
    the weight of the old value. `use_global_stats` overrides `training`: True always uses the
    running statistics, and False never does.
    """
    x = _channels_first("batch_norm", x, data_format)
    weight = ones_like(running_mean) if weight is None else weight
    bias = zeros_like(running_mean) if bias is None else bias
    state = (weight, bias, running_mean, running_var)
    from_batch = training if use_global_stats is None else not use_global_stats
    return _in_format(_engine.batch_norm(x, state, from_batch, momentum, epsilon), data_format)


def layer_norm(
    x: Tensor,
    normalized_shape: Integers,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Tensor:
    """Bring the last axes, whose sizes are `normalized_shape`, to a mean of 0 and a variance of 1.

    The weight and the bias are flat, or have that shape.

    >>> F.layer_norm(sampan.to_tensor([[1.0, 3.0], [40.0, 20.0]]), 2, epsilon=0).tolist()
    [[-1.0, 1.0], [1.0, -1.0]]
    """
    return _engine.layer_norm(x, integers(normalized_shape), weight, bias, epsilon, True)


def rms_norm(
    input: Tensor,
    normalized_shape: Integers,
    weight: Tensor | None = None,
    eps: float = 1e-5,
    name: str | None = None,
) -> Tensor:
    """Divide the last axes, whose sizes are `normalized_shape`, by their root mean square."""
    return _engine.layer_norm(input, integers(normalized_shape), weight, None, eps, False)


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-5,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each group of channels in each sample. The weight and the bias are per channel."""
    x = _channels_first("group_norm", x, data_format)
    return _in_format(_engine.group_norm(x, num_groups, weight, bias, epsilon), data_format)


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-5,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample.

    Running statistics, if given, move towards the samples' average mean and biased variance, as in
    `batch_norm`. Without `use_input_stats`, they normalise instead.
    """
    if x.ndim < 2:
        raise op_error("instance_norm", "the input needs a batch axis and a channel axis", x=x)
    x = _channels_first("instance_norm", x, data_format)
    for running in running_mean, running_var:
        if running is not None and running.shape != x.shape[1:2]:
            problem = "running statistics need one value for each channel"
            raise op_error("instance_norm", problem, x=x, statistics=running)
    if not use_input_stats:
        if running_mean is None or running_var is None:
            raise op_error("instance_norm", "use_input_stats=False needs running statistics", x=x)
        result = batch_norm(x, running_mean, running_var, weight, bias, epsilon=eps)
        return _in_format(result, data_format)
    result = _engine.group_norm(x, max(x.shape[1], 1), weight, bias, eps)
    if (running_mean is not None or running_var is not None) and x.size > 0:
        planes = widened(x.detach()).reshape([0, 0, -1])
        if running_mean is not None:
            running_mean.set_value(planes.mean([0, 2]).lerp(running_mean, momentum))
        if running_var is not None:
            running_var.set_value(planes.var(2, False).mean(0).lerp(running_var, momentum))
    return _in_format(result, data_format)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Divide by (k + alpha * m) ** beta, where m is the mean square of `size` nearby channels."""
    if x.ndim < 3 or size < 1:
        problem = f"expected at least 3 axes and a positive size, but the size is {size}"
        raise op_error("local_response_norm", problem, x=x)
    x = _channels_first("local_response_norm", x, data_format)
    channels = x.shape[1]
    squares = widened(x).square()
    blank = zeros_like(squares[:, : size // 2])
    padded = concat([blank, squares, blank], 1)
    middle = blank.shape[1]
    sums = squares
    for start in range(middle + min((size - 1) // 2, middle) + 1):
        if start != middle:
            sums = sums + padded[:, start : start + channels]
    factors = _engine.multiply_add(sums, alpha / size, k) ** -beta
    return _in_format(narrowed(x * factors, x), data_format)


def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Divide the vectors along an axis by their p-norm, or by `epsilon` if that is larger."""
    resolve_axis("normalize", x, axis)
    unit = x / vector_norm(widened(x), p, axis, True).clip(min=epsilon)
    return into("normalize", out, narrowed(unit, x))


def spectral_norm_step(
    weight: Tensor, u: Tensor, v: Tensor, axis: int, iterations: int, eps: float, keeps: bool
) -> Tensor:
    """Divide by the largest singular value of the weight as a matrix with `axis` for its rows.

    Power iteration improves the singular vectors u and v, which take the result if it `keeps` it.
    """
    axis = resolve_axis("spectral_norm", weight, axis)
    if weight.shape[axis] != u.size or weight.size != u.size * v.size:
        raise op_error("spectral_norm", "the weight has another shape", weight=weight, u=u, v=v)
    others = [each for each in range(weight.ndim) if each != axis]
    matrix = weight.transpose([axis, *others]).reshape([u.size, v.size])
    # The gradient reads the vectors, which a later call overwrites.
    fixed, left, right = matrix.detach(), u.detach().clone(), v.detach().clone()
    with _engine.AutoCastScope(None):
        for _ in range(iterations):
            right = normalize(left @ fixed, axis=0, epsilon=eps)
            left = normalize(fixed @ right, axis=0, epsilon=eps)
        result = weight / (left @ matrix @ right)
    if keeps:
        u.set_value(left)
        v.set_value(right)
    return result
