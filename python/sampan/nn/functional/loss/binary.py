"""Losses with a yes or no for each element. Shapes such as [N, 1] and [N] are paired."""

import math

from sampan import _engine
from sampan.nn.functional.activation import log_sigmoid
from sampan.nn.functional.loss.terms import paired, reduced, scores
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor


def _weighted(op: str, losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * paired(op, losses, weight, "weight")


def _bounded_log(x: Tensor) -> Tensor:
    """At zero, where its slope would overflow, this is -100 and has the slope 1e12."""
    is_zero = _engine.cast(x.detach().abs() < 1e-38, x.dtype)
    logs = _engine.multiply_add(is_zero, 1e-12, x).log()
    return _engine.multiply_add(is_zero, -100 - math.log(1e-12), logs)


def _from_logits(x: Tensor, label: Tensor) -> Tensor:
    return (1 - label) * x - log_sigmoid(x)


def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy of probabilities. The logarithm of 0 counts as -100.

    An input outside [0, 1] gives NaN: logits go to `binary_cross_entropy_with_logits`.
    """
    op = "binary_cross_entropy"
    x, dtype = scores(op, input)
    label = paired(op, x, label)
    losses = (label - 1) * _bounded_log(1 - x) - label * _bounded_log(x)
    return reduced(op, _weighted(op, losses, weight), reduction, dtype)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy of sigmoid(logit). `pos_weight` multiplies the term for a yes."""
    op = "binary_cross_entropy_with_logits"
    x, dtype = scores(op, logit)
    label = paired(op, x, label)
    if pos_weight is None:
        losses = _from_logits(x, label)
    else:
        positive = label * paired(op, x, pos_weight, "pos_weight")
        losses = (label - 1) * log_sigmoid(-x) - positive * log_sigmoid(x)
    return reduced(op, _weighted(op, losses, weight), reduction, dtype)


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None
) -> Tensor:
    """Return each probability's cross-entropy, with `epsilon` added inside the logarithms."""
    x, dtype = scores("log_loss", input)
    label = paired("log_loss", x, label)
    losses = (label - 1) * (1 - x + epsilon).log() - label * (x + epsilon).log()
    return reduced("log_loss", losses, "none", dtype)


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy of logits, times the probability of a miss to the power `gamma`.

    A yes weighs `alpha`, and a no the rest. `normalizer` is one number to divide by, such as the
    count of positive labels; `Model` takes a sum with one for a mean over that many.
    """
    op = "sigmoid_focal_loss"
    if not (0 <= alpha <= 1 and gamma >= 0):
        problem = f"alpha must be from 0 to 1 and gamma at least 0, not {alpha} and {gamma}"
        raise op_error(op, problem, logit=logit)
    x, dtype = scores(op, logit)
    label = paired(op, x, label)
    miss = label * (-x).sigmoid() + (1 - label) * x.sigmoid()
    # Below 1, the power's slope at zero is infinite.
    focus = (miss.clip(1e-30) if gamma < 1 else miss) ** gamma
    losses = _from_logits(x, label) * label.scale(2 * alpha - 1, 1 - alpha) * focus
    if normalizer is None:
        return reduced(op, losses, reduction, dtype)
    if normalizer.size != 1:
        raise op_error(op, "the normalizer must be one number", logit=x, normalizer=normalizer)
    count = normalizer.astype(x.dtype).squeeze()
    if reduction == "sum":
        return reduced(op, losses, "mean", dtype, count)
    return reduced(op, losses / _engine.where(count == 0, 1, count), reduction, dtype)


def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return log(1 + exp(-label * input)), for labels of 1 and -1."""
    op = "soft_margin_loss"
    x, dtype = scores(op, input)
    return reduced(op, -log_sigmoid(x * paired(op, x, label)), reduction, dtype)


def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return each sample's mean over the classes of the binary cross-entropy of its logits."""
    op = "multi_label_soft_margin_loss"
    x, dtype = scores(op, input)
    losses = _weighted(op, _from_logits(x, paired(op, x, label)), weight)
    return reduced(op, losses.mean(-1), reduction, dtype)
