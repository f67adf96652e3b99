"""Losses. `reduction` is "mean", "sum" or "none"."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from sampan import _engine
from sampan.device.places import beside
from sampan.nn.functional.activation import log_softmax
from sampan.tensor.arguments import op_error, resolve_axis, widened
from sampan.tensor.creation import arange, ones_like
from sampan.tensor.tensor import Tensor


@dataclass(frozen=True)
class Reduction:
    """How a loss came from its terms, which `Model` needs in order to combine batches exactly."""

    is_mean: bool = True
    # What a mean was divided by. None stands for the number of samples.
    weight: Tensor | int | None = None

    @staticmethod
    def of(loss: Tensor, samples: int) -> "Reduction":
        """Any other loss counts as a mean over its batch if it is one number, and else as a sum."""
        known: Reduction | None = vars(loss).get("_reduction")
        return known or Reduction(is_mean=loss.ndim == 0 or (loss.size == 1 and samples > 1))


# While `Model` accumulates gradients, it swaps each mean whose weight depends on the labels.
swap_weighted_mean: ContextVar[Callable[[Tensor, Tensor], Tensor] | None] = ContextVar(
    "swap_weighted_mean", default=None
)


def _reduce(op: str, losses: Tensor, reduction: str, weights: Tensor | None = None) -> Tensor:
    weight: Tensor | int | None = None
    if reduction == "mean" and weights is not None:
        weight = widened(weights).sum()
        # With every label ignored, the loss is zero.
        total = losses.astype(weight.dtype).sum()
        result = (total / _engine.where(weight == 0, 1, weight)).astype(losses.dtype)
        if (swap := swap_weighted_mean.get()) is not None:
            result = swap(result, weight)
    elif reduction == "mean":
        result, weight = losses.mean(), losses.size
    elif reduction in ("sum", "none"):
        result = losses.sum() if reduction == "sum" else losses
    else:
        raise op_error(op, f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    vars(result)["_reduction"] = Reduction(reduction == "mean", weight)
    return result


def _differences(op: str, input: Tensor, label: Tensor) -> Tensor:
    """Pair the elements. The label may stretch to the input, but never the input to the label."""
    inputs, labels = _engine.shape(input), _engine.shape(label)
    if inputs == labels:
        return input - label
    if [size for size in inputs if size != 1] == [size for size in labels if size != 1]:
        return input - label.reshape(inputs)
    aligned = zip(reversed(inputs), reversed(labels), strict=False)
    # With fewer axes, a label for each row could be taken for one for each column.
    if len(labels) not in (0, len(inputs)) or any(size not in (1, own) for own, size in aligned):
        problem = "the label must have one value for each element of the input"
        raise op_error(op, problem, input=input, label=label)
    return input - label


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared differences. Shapes such as [N, 1] and [N] are paired, not broadcast."""
    return _reduce("mse_loss", _differences("mse_loss", input, label).square(), reduction)


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute differences. Shapes such as [N, 1] and [N] are paired, not broadcast."""
    return _reduce("l1_loss", _differences("l1_loss", input, label).abs(), reduction)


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
    return targets.scale(1 - smoothing, smoothing / targets.shape[-1]) if smoothing else targets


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
    return _reduce("cross_entropy", losses, reduction, weights)
