"""Losses between numbers. Shapes such as [N, 1] and [N] are paired, not broadcast."""

import math

from sampan import _engine
from sampan.nn.functional.loss.terms import aligned, paired, reduced, scores
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared differences. Shapes such as [N, 1] and [N] are paired, not broadcast."""
    return reduced("mse_loss", (input - aligned("mse_loss", input, label)).square(), reduction)


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute differences. Shapes such as [N, 1] and [N] are paired, not broadcast."""
    return reduced("l1_loss", (input - aligned("l1_loss", input, label)).abs(), reduction)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return each element's squared difference."""
    op = "square_error_cost"
    return reduced(op, (input - aligned(op, input, label)).square(), "none")


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return Huber's loss: half the squared difference up to `delta`, and a line beyond that.

    With `is_huber=False` it is divided by `delta`, as PyTorch's function of this name is.
    """
    op = "smooth_l1_loss"
    if not delta >= 0:
        raise op_error(op, f"delta must be at least 0, not {delta}", input=input)
    x, dtype = scores(op, input)
    difference = x - paired(op, x, label)
    if delta == 0 and not is_huber:
        return reduced(op, difference.abs(), reduction, dtype)
    near = _engine.clip(difference, -delta, delta)
    losses = near * _engine.multiply_add(near, -0.5, difference)
    return reduced(op, losses if is_huber else losses / delta, reduction, dtype)


def _check_epsilon(op: str, epsilon: float, input: Tensor) -> None:
    if not epsilon > 0:
        raise op_error(op, f"epsilon must be positive, not {epsilon}", input=input)


def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return minus the log-likelihood of counts, given rates or with `log_input` their logarithms.

    `full` adds Stirling's approximation of log(label!).
    """
    op = "poisson_nll_loss"
    _check_epsilon(op, epsilon, input)
    x, dtype = scores(op, input)
    counts = paired(op, x, label)
    losses = x.exp() - counts * x if log_input else x - counts * (x + epsilon).log()
    if full:
        is_small = counts <= 1
        large = _engine.where(is_small, 1, counts)
        stirling = (large + 0.5) * large.log() - large + math.log(math.tau) / 2
        losses = losses + _engine.where(is_small, 0, stirling)
    return reduced(op, losses, reduction, dtype)


def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return minus the log-likelihood of labels, given means and variances. `full` adds log(2π)/2.

    The variance may lack the last axis. It counts as at least `epsilon`; a negative one gives NaN.
    """
    op = "gaussian_nll_loss"
    _check_epsilon(op, epsilon, input)
    x, dtype = scores(op, input)
    squares = (x - paired(op, x, label)).square()
    if x.ndim and variance.shape == x.shape[:-1]:
        variance = variance.unsqueeze(-1)
    variance = paired(op, x, variance, "variance")
    # The gradient passes the floor, so that a variance below it can grow again.
    given = variance.detach()
    variance = variance - given + _engine.where(given < 0, math.nan, given.clip(epsilon))
    losses = (variance.log() + squares / variance).scale(0.5, math.log(math.tau) / 2 * full)
    return reduced(op, losses, reduction, dtype)
