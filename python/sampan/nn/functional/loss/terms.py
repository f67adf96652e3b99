"""What losses share: pairing and checking their operands, and reducing their terms."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.tensor import Tensor

_NO_LABEL = -(2**63)


class Reduction(NamedTuple):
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


def reduced(
    op: str,
    losses: Tensor,
    reduction: str,
    dtype: DType | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    """Return the mean, the sum or the terms, in `dtype`. A mean divides by the sum of `weights`."""
    weight: Tensor | int | None = None
    if reduction == "mean" and weights is not None:
        result, weight = _engine.weighted_mean(losses, weights)
        result = result.astype(dtype or losses.dtype)
        if (swap := swap_weighted_mean.get()) is not None:
            result = swap(result, weight)
    else:
        if reduction == "mean":
            result, weight = losses.mean(), losses.size
        elif reduction in ("sum", "none"):
            result = losses.sum() if reduction == "sum" else losses
        else:
            raise op_error(op, f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
        result = result if dtype is None else _engine.cast(result, dtype)
    vars(result)["_reduction"] = Reduction(reduction == "mean", weight)
    return result


def scores(op: str, input: Tensor) -> tuple[Tensor, DType]:
    """Return the input in at least float32, and the loss's type: float32 in mixed precision."""
    input = _engine.auto_cast("cross_entropy", input)
    dtype = input.dtype
    if dtype is DType.float32 or dtype is DType.float64:
        return input, dtype
    if not input.is_floating_point():
        raise op_error(op, f"the input must be a float, not {dtype.name}", TypeError, input=input)
    return widened(input), dtype


def aligned(op: str, input: Tensor, other: Tensor, name: str = "label") -> Tensor:
    """Pair the elements. The other may stretch to the input, but never the input to it."""
    inputs, others = _engine.shape(input), _engine.shape(other)
    if inputs == others:
        return other
    if [size for size in inputs if size != 1] == [size for size in others if size != 1]:
        return other.reshape(inputs)
    # With fewer axes, a label for each row could be taken for one for each column.
    ranks = range(len(inputs) + 1) if name.endswith("weight") else (0, len(inputs))
    pairs = zip(reversed(inputs), reversed(others), strict=False)
    if len(others) not in ranks or any(size not in (1, own) for own, size in pairs):
        problem = f"the {name} must have one value for each element of the input"
        raise op_error(op, problem, input=input, **{name: other})
    return other


def paired(op: str, input: Tensor, other: Tensor, name: str = "label") -> Tensor:
    """The same, in the input's type."""
    return _engine.cast(aligned(op, input, other, name), input.dtype)


def class_labels(label: Tensor, classes: int, ignored: int = 0) -> Tensor:
    """Return labels as int64, with 0 for the ignored one. Any other that is out of range raises."""
    return _engine.check_labels(label, 0, classes - 1, _NO_LABEL, ignored)


def label_column(op: str, input: Tensor, label: Tensor, classes: int | None = None) -> Tensor:
    """Return the checked class of each row of a matrix, as [N, 1]. By default, a column is one."""
    if input.ndim != 2 or label.shape not in (input.shape[:1], [input.shape[0], 1]):
        problem = "expected an input with 2 axes, and one label for each row"
        raise op_error(op, problem, input=input, label=label)
    checked = class_labels(label, input.shape[1] if classes is None else classes)
    return checked if checked.ndim == 2 else checked.unsqueeze(1)


def is_positive(label: Tensor) -> Tensor:
    """Return where labels are 1. One that is neither that nor -1 raises."""
    return _engine.check_labels(label.astype(DType.int64), -1, 1, 0, -1) > 0
