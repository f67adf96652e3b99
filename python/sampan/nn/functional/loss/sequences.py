"""Losses that sum over all the alignments of a sequence with its labels."""

import math

from sampan import _engine
from sampan.device.places import beside
from sampan.nn.functional.activation import log_softmax
from sampan.nn.functional.loss.terms import reduced, scores
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import arange, ones
from sampan.tensor.tensor import Tensor


def _check(op: str, x: Tensor, axes: list[str], labels: Tensor, *lengths: Tensor) -> None:
    if x.ndim != len(axes):
        raise op_error(op, f"the input must be [{', '.join(axes)}]", input=x)
    samples = x.shape[axes.index("samples")]
    if labels.ndim != 2 or any(each.shape != [samples] for each in lengths):
        problem = "each sample needs a row of labels, an input length and a label length"
        given = {"labels": labels, "input_lengths": lengths[0], "label_lengths": lengths[1]}
        raise op_error(op, problem, input=x, **given)


def _within(size: int, lengths: Tensor) -> Tensor:
    return arange(size) < lengths.unsqueeze(1)


def _normalised(x: Tensor, is_used: Tensor) -> Tensor:
    """Whatever the padding holds, it gets no gradient."""
    return log_softmax(_engine.where(is_used.unsqueeze(-1), x, 0))


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Return the CTC loss (Graves et al., 2006) of logits, [frames, samples, classes].

    The softmax is part of it. `labels` is [samples, longest]. The mean first divides each loss by
    its label's length, and `norm_by_times` divides each gradient by its input's. Labels that do not
    fit into their frames have no gradient and an infinite loss, or with `zero_infinity` zero.

    >>> labels, frames, length = map(sampan.to_tensor, ([[1]], [2], [1]))
    >>> loss = F.ctc_loss(sampan.zeros([2, 1, 2]), labels, frames, length)
    >>> round(float((-loss).exp()), 4)  # Of 00, 01, 10 and 11, all but the first spell 1.
    0.75
    """
    op = "ctc_loss"
    x, dtype = scores(op, log_probs)
    _check(op, x, ["frames", "samples", "classes"], labels, input_lengths, label_lengths)
    with beside(x):
        logs = _normalised(x, _within(x.shape[0], input_lengths).transpose([1, 0]))
        factors = ones([x.shape[1], 2], x.dtype)
    if norm_by_times:
        factors = factors / input_lengths.clip(1).unsqueeze(1)
    losses = _engine.alignment_loss(
        True, logs, labels, input_lengths, label_lengths, factors, blank
    )
    if zero_infinity:
        losses = _engine.where(losses == math.inf, 0, losses)
    if reduction == "mean":
        losses = losses / label_lengths.clip(1)
    return reduced(op, losses, reduction, dtype)


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the transducer loss (Graves, 2012) of logits, [samples, frames, labels + 1, classes].

    The softmax is part of it. `fastemit_lambda` is the share by which the gradients of labels are
    raised over those of blanks, so that a network learns to give them early (Yu et al., 2021).
    """
    op = "rnnt_loss"
    x, dtype = scores(op, input)
    _check(
        op, x, ["samples", "frames", "labels + 1", "classes"], label, input_lengths, label_lengths
    )
    if not fastemit_lambda >= 0:
        raise op_error(op, f"fastemit_lambda must be at least 0, not {fastemit_lambda}", input=x)
    samples, frames, positions, _ = x.shape
    with beside(x):
        in_time = _within(frames, input_lengths).unsqueeze(2)
        logs = _normalised(x, in_time & _within(positions, label_lengths + 1).unsqueeze(1))
        factors = ones([samples, 2], x.dtype) + arange(2).astype(x.dtype) * fastemit_lambda
    losses = _engine.alignment_loss(
        False, logs, label, input_lengths, label_lengths, factors, blank
    )
    return reduced(op, losses, reduction, dtype)
