"""Losses that ask for a margin between scores, or between distances of embeddings."""

from collections.abc import Callable

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.nn.functional.activation import log_softmax, relu
from sampan.nn.functional.distance import pairwise_distance
from sampan.nn.functional.loss.terms import (
    aligned,
    class_labels,
    is_positive,
    label_column,
    paired,
    reduced,
    scores,
)
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import count_to, zeros_like
from sampan.tensor.manipulation import concat
from sampan.tensor.tensor import Tensor


def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return max(0, margin - label * (input - other)). A label of 1 wants input higher."""
    op = "margin_ranking_loss"
    x, dtype = scores(op, input)
    lead = (x - paired(op, x, other, "other")) * paired(op, x, label)
    return reduced(op, relu(margin - lead), reduction, dtype)


def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return a distance itself where the label is 1, and max(0, margin - it) where it is -1."""
    op = "hinge_embedding_loss"
    x, dtype = scores(op, input)
    losses = _engine.where(is_positive(aligned(op, x, label)), x, relu(margin - x))
    return reduced(op, losses, reduction, dtype)


def _alike(op: str, x: Tensor, other: Tensor) -> Tensor:
    if x.ndim == 0 or other.shape != x.shape:
        raise op_error(op, "the embeddings must be vectors, in one shape", input=x, other=other)
    return other.astype(x.dtype)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return 1 - cosine for rows whose label is 1, and max(0, cosine - margin) where it is -1."""
    op = "cosine_embedding_loss"
    x, dtype = scores(op, input1)
    y = _alike(op, x, input2)
    lengths = [(each.square().sum(-1) + 1e-11).sqrt() for each in (x, y)]
    cosine = (x * y).sum(-1, keepdim=x.ndim == 1) / lengths[0] / lengths[1]
    losses = _engine.where(
        is_positive(aligned(op, cosine, label)), 1 - cosine, relu(cosine - margin)
    )
    return reduced(op, losses, reduction, dtype)


def _triplets(
    op: str,
    triplet: tuple[Tensor, Tensor, Tensor],
    distance: Callable[[Tensor, Tensor], Tensor],
    margin: float,
    swap: bool,
    reduction: str,
) -> Tensor:
    x, dtype = scores(op, triplet[0])
    if not margin >= 0:
        raise op_error(op, f"the margin must be at least 0, not {margin}", input=x)
    positive, negative = (_alike(op, x, other) for other in triplet[1:])
    far = distance(x, negative)
    if swap:
        far = _engine.minimum(far, distance(positive, negative))
    return reduced(op, relu(distance(x, positive) - far + margin), reduction, dtype)


def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return max(0, distance to the positive - distance to the negative + margin), in the p-norm.

    With `swap`, the negative's distance is to the nearer of the other two.
    """

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, p, epsilon)

    triplet = input, positive, negative
    return _triplets("triplet_margin_loss", triplet, distance, margin, swap, reduction)


def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `triplet_margin_loss` with a distance of your own, by default the Euclidean one."""
    op = "triplet_margin_with_distance_loss"
    distance = pairwise_distance if distance_function is None else distance_function
    return _triplets(op, (input, positive, negative), distance, margin, swap, reduction)


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Return the N-pair loss (Sohn, 2016): each anchor should pick the positives with its label."""
    op = "npair_loss"
    x, dtype = scores(op, anchor)
    y = _alike(op, x, positive)
    if x.ndim != 2 or labels.shape not in (x.shape[:1], [x.shape[0], 1]):
        raise op_error(op, "expected rows of anchors and a label for each", anchor=x, labels=labels)
    column = labels if labels.ndim == 2 else labels.unsqueeze(1)
    same = (column == column.transpose([1, 0])).astype(x.dtype)
    logs = log_softmax(x.matmul(y, transpose_y=True).astype(x.dtype))
    penalty = (x.square() + y.square()).sum(1) * (l2_reg / 4)
    return reduced(op, penalty - (same * logs).sum(1) / same.sum(1), "mean", dtype)


def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the sum of max(0, margin - label's score + score)^p over the other classes.

    That is divided by the number of classes, and multiplied by the label's entry in `weight`.
    """
    op = "multi_margin_loss"
    x, dtype = scores(op, input)
    column = label_column(op, x, label)
    if not p >= 1:
        raise op_error(op, f"p must be at least 1, not {p}", input=x)
    is_label = column == count_to(x.shape[1], x)
    shortfalls = relu(x - _engine.take_along_axis(x, column, 1) + margin)
    losses = _engine.where(is_label, 0, shortfalls if p == 1 else shortfalls**p).mean(1)
    if weight is not None:
        if weight.shape != x.shape[1:]:
            raise op_error(op, "the weight needs one value for each class", input=x, weight=weight)
        losses = losses * weight.astype(x.dtype)[column[:, 0]]
    return reduced(op, losses, reduction, dtype)


def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the sum of max(0, 1 - a label's score + another class's score) over all such pairs.

    That is divided by the number of classes. A row of `label` lists classes up to its first -1.
    """
    op = "multi_label_margin_loss"
    x, dtype = scores(op, input)
    if x.ndim != 2 or label.shape != x.shape:
        raise op_error(op, "expected 2 axes, and labels in the input's shape", input=x, label=label)
    is_listed = ((label == -1).astype(DType.int64).cumsum(1) == 0).astype(x.dtype)
    listed = class_labels(_engine.where(is_listed != 0, label, 0), x.shape[1])
    is_other = (zeros_like(x).put_along_axis(listed, is_listed, 1, "add") == 0).astype(x.dtype)
    # In one falling order, each label's threshold comes after just the scores that exceed it.
    values = concat([_engine.take_along_axis(x, listed, 1) - 1, x], 1)
    order = (-values.detach()).argsort(1, stable=True)
    none = zeros_like(is_other)
    values, labels, others = (
        _engine.take_along_axis(each, order, 1).astype(DType.float64)
        for each in (values, concat([is_listed, none], 1), concat([none, is_other], 1))
    )
    excess = (values * others).cumsum(1) - values * others.cumsum(1)
    return reduced(op, (excess * labels).sum(1) / x.shape[1], reduction, dtype)
