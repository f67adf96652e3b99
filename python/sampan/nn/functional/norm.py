"""Normalisation."""

from sampan import _engine
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import ones_like, zeros_like
from sampan.tensor.tensor import Tensor

_CHANNELS_FIRST = ("NC", "NCL", "NCHW", "NCDHW")
_CHANNELS_LAST = ("NLC", "NHWC", "NDHWC")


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
    if data_format not in _CHANNELS_FIRST + _CHANNELS_LAST:
        choices = ", ".join(_CHANNELS_FIRST + _CHANNELS_LAST)
        raise op_error("batch_norm", f"data_format must be one of {choices}, not {data_format!r}")
    weight = ones_like(running_mean) if weight is None else weight
    bias = zeros_like(running_mean) if bias is None else bias
    state = (weight, bias, running_mean, running_var)
    from_batch = training if use_global_stats is None else not use_global_stats
    if data_format in _CHANNELS_FIRST or x.ndim < 3:
        return _engine.batch_norm(x, state, from_batch, momentum, epsilon)
    x = x.transpose([0, -1, *range(1, x.ndim - 1)])
    normalised = _engine.batch_norm(x, state, from_batch, momentum, epsilon)
    return normalised.transpose([0, *range(2, x.ndim), 1])
