"""Losses over classes, for labels that are a class or a distribution."""

import math

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.nn.functional.activation import log_softmax, softmax
from sampan.nn.functional.loss.terms import class_labels, paired, reduced, scores
from sampan.tensor.arguments import op_error, resolve_axis
from sampan.tensor.creation import arange, ones_like
from sampan.tensor.tensor import Tensor


def _against_distributions(
    input: Tensor, targets: Tensor, weight: Tensor | None, use_softmax: bool
) -> tuple[Tensor, Tensor | None]:
    """Return each row's loss and weight, with the classes' axis kept."""
    # A class with no probability on either side adds nothing, to the loss or its gradient.
    if use_softmax:
        logs = log_softmax(input)
        logs = _engine.where((targets == 0) & (logs == -math.inf), 0, logs)
    else:
        logs = _engine.where((targets == 0) & (input == 0), 1, input).log()
    losses = -(targets * logs).sum(-1, keepdim=True)
    if weight is None:
        return losses, None
    weights = (targets * weight.detach().astype(input.dtype)).sum(-1, keepdim=True)
    return losses * weights, weights


def _smoothed(targets: Tensor, smoothing: float) -> Tensor:
    return (
        targets.scale(1 - smoothing, smoothing / max(targets.shape[-1], 1))
        if smoothing
        else targets
    )


def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Return the cross-entropy of logits whose classes lie along `axis`, the last by default.

    Labels are integers, without that axis or with size one on it, or with `soft_label`
    probabilities in the input's shape. `weight` has a weight for each class. The mean divides by
    the total weight of the labels other than `ignore_index`; any other label out of range raises.
    With `use_softmax=False` the input holds probabilities.
    """
    if not 0 <= label_smoothing <= 1:
        raise op_error(
            "cross_entropy", f"label_smoothing must be from 0 to 1, not {label_smoothing}"
        )
    input = _engine.auto_cast("cross_entropy", input)
    order = []
    if axis != -1:
        axis = resolve_axis("cross_entropy", input, axis)
        order = [*(i for i in range(input.ndim) if i != axis), axis]
        label = label.transpose(order) if label.ndim == input.ndim else label
        input = input.transpose(order)

    if soft_label or (label_smoothing and label.is_floating_point()):
        if label.shape != input.shape or (weight is not None and weight.shape != input.shape[-1:]):
            problem = (
                "soft labels need the input's shape, and class weights one value for each class"
            )
            raise op_error("cross_entropy", problem, input=input, label=label)
        targets = _smoothed(label.astype(input.dtype), label_smoothing)
        losses, mixed = _against_distributions(input, targets, weight, use_softmax)
        weights = ones_like(losses) if mixed is None else mixed
    else:
        # Even where its losses are replaced, this checks the labels and gives their weights.
        losses, weights = _engine.cross_entropy(input, label, weight, ignore_index)
        if label_smoothing or not use_softmax:
            column = label if label.ndim == input.ndim else label.unsqueeze(-1)
            with beside(input):
                targets = (column == arange(input.shape[-1])).astype(input.dtype)
            targets = _smoothed(targets, label_smoothing) * (column != ignore_index)
            losses, mixed = _against_distributions(input, targets, weight, use_softmax)
            losses = losses.reshape(label.shape)
            weights = weights if mixed is None else mixed

    if order and losses.ndim == input.ndim:
        losses = losses.transpose([order.index(i) for i in range(len(order))])
    return reduced("cross_entropy", losses, reduction, None, weights)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return each `cross_entropy`, with size one on `axis`, and the softmax if asked for.

    It is stable in either `numeric_stable_mode`.
    """
    axis = resolve_axis("softmax_with_cross_entropy", logits, axis)
    label = label.unsqueeze(axis) if label.ndim == logits.ndim - 1 else label
    losses = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis)
    return (losses, softmax(logits, axis)) if return_softmax else losses


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return minus each label's entry in log-probabilities whose classes lie along axis 1.

    Labels, weights and the mean are as in `cross_entropy`.
    """
    op = "nll_loss"
    x, dtype = scores(op, input)
    shape, given = _engine.shape(x), _engine.shape(label)
    if len(shape) < 2 or given not in ([shape[0], *shape[2:]], [shape[0], 1, *shape[2:]]):
        problem = "expected an input [N, classes, ...] and labels [N, ...]"
        raise op_error(op, problem, input=x, label=label)
    if len(given) == len(shape):
        label = label.squeeze(1)
    labels = class_labels(label, shape[1], ignore_index)
    weights = counts = label != ignore_index
    losses = -_engine.take_along_axis(x, labels.unsqueeze(1), 1).squeeze(1)
    if weight is not None:
        if weight.shape != shape[1:2]:
            raise op_error(op, "the weight needs one value for each class", input=x, weight=weight)
        weights = _engine.where(counts, weight.detach().astype(x.dtype)[labels], 0)
        losses = losses * weights
    weights = _engine.cast(weights, x.dtype)
    return reduced(op, _engine.where(counts, losses, 0), reduction, dtype, weights)


def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return label * (log(label) - input), for log-probabilities and probabilities.

    With `log_target` the label is a logarithm too. The reduction "batchmean" divides the sum by the
    size of the first axis, and so gives the Kullback-Leibler divergence.
    """
    op = "kl_div"
    x, dtype = scores(op, input)
    label = paired(op, x, label)
    # A class that the label rules out adds nothing, whatever the input says.
    if log_target:
        losses = label.exp() * _engine.where(label == -math.inf, 0, label - x)
    else:
        is_out = label <= 0
        losses = label * _engine.where(is_out, 0, _engine.where(is_out, 1, label).log() - x)
    if reduction == "batchmean":
        rows = losses.sum(list(range(1, x.ndim))) if x.ndim > 1 else losses
        return reduced(op, rows, "mean", dtype)
    return reduced(op, losses, reduction, dtype)


def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None
) -> Tensor:
    """Return the mean over samples of 1 - Dice's overlap of probabilities with the labels.

    The input is [N, ..., classes], and the labels are [N, ..., 1] or [N, ...].
    """
    op = "dice_loss"
    x, dtype = scores(op, input)
    if x.ndim < 2 or label.shape not in (x.shape[:-1], [*x.shape[:-1], 1]):
        problem = "expected an input [N, ..., classes] and labels [N, ..., 1]"
        raise op_error(op, problem, input=x, label=label)
    labels = class_labels(label if label.ndim == x.ndim else label.unsqueeze(-1), x.shape[-1])
    axes = list(range(1, x.ndim))
    overlap = _engine.take_along_axis(x, labels, x.ndim - 1).sum(axes)
    sizes = x.sum(axes) + (math.prod(x.shape[1:-1]) + epsilon)
    return reduced(op, 1 - 2 * overlap / sizes, "mean", dtype)


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Mix one-hot labels with a share `epsilon` of `prior_dist`, by default the uniform one."""
    if label.ndim == 0 or not 0 <= epsilon <= 1:
        problem = f"expected an axis of classes and an epsilon from 0 to 1, not {epsilon}"
        raise op_error("label_smooth", problem, label=label)
    label = label if label.is_floating_point() else label.astype(DType.float32)
    if prior_dist is None:
        return _smoothed(label, epsilon)
    if prior_dist.shape not in (label.shape[-1:], [1, label.shape[-1]]):
        problem = "prior_dist needs one value for each class"
        raise op_error("label_smooth", problem, label=label, prior_dist=prior_dist)
    return _engine.lerp(label, prior_dist.flatten().astype(label.dtype), epsilon)
