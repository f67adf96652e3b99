"""Losses for very many classes, as words and faces are."""

from collections.abc import Sequence
from itertools import pairwise

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.nn.functional.activation import log_sigmoid, softmax
from sampan.nn.functional.common import linear
from sampan.nn.functional.input import embedding
from sampan.nn.functional.loss.classes import cross_entropy
from sampan.nn.functional.loss.terms import class_labels, label_column, reduced, scores
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import arange, zeros
from sampan.tensor.random import randperm
from sampan.tensor.tensor import Tensor


def _path_in_heap(leaves: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Return the inner nodes above each leaf, -1 past the root, and the branches taken there."""
    with beside(leaves):
        children = (leaves + classes) // 2 ** arange((classes - 1).bit_length())
    return children // 2 - 1, children % 2


def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return, as [N, 1], the binary cross-entropies summed along each label's path in a tree.

    `weight` has a row for each inner node, num_classes - 1 in the default, complete tree. For your
    own, `path_table` lists each sample's nodes up to a negative entry, and `path_code` its branches
    as 0 or 1. `is_sparse` gives the weight and the bias sparse gradients.
    """
    op = "hsigmoid_loss"
    x, dtype = scores(op, input)
    if path_table is None and path_code is None:
        leaves = label_column(op, x, label, num_classes)
        if num_classes < 2 or weight.shape[:1] < [num_classes - 1]:
            problem = (
                f"a tree needs 2 classes or more, not {num_classes}, and weights for one fewer"
            )
            raise op_error(op, problem, input=x, weight=weight)
        path_table, path_code = _path_in_heap(leaves, num_classes)
    if path_table is None or path_code is None or path_code.shape != path_table.shape:
        raise op_error(op, "path_table and path_code come together, in one shape", input=x)
    if x.ndim != 2 or weight.shape[1:] != x.shape[1:] or path_table.shape[:-1] != x.shape[:1]:
        problem = "expected rows of features, weights as wide, and a path for each row"
        raise op_error(op, problem, input=x, weight=weight, path_table=path_table)
    if bias is not None and bias.shape not in (weight.shape[:1], [weight.shape[0], 1]):
        raise op_error(op, "the bias needs one value for each node", weight=weight, bias=bias)
    on_path = (path_table < 0).astype(DType.int64).cumsum(1) == 0
    nodes = class_labels(_engine.where(on_path, path_table, 0), weight.shape[0])

    def rows(table: Tensor) -> Tensor:
        return embedding(nodes, table, sparse=is_sparse).astype(x.dtype)

    logits = (rows(weight) * x.unsqueeze(1)).sum(-1)
    if bias is not None:
        logits = logits + rows(bias if bias.ndim == 2 else bias.unsqueeze(1)).squeeze(-1)
    losses = -log_sigmoid(_engine.where(path_code != 0, logits, -logits))
    return reduced(op, _engine.where(on_path, losses, 0).sum(1, keepdim=True), "none", dtype)


def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each label's log-probability in an adaptive softmax, and minus their mean.

    `cutoffs` ends with the number of classes. The head scores the classes below the first cutoff
    and then each cluster. A cluster has two matrices, and sees only the rows whose labels it has.
    """
    op = "adaptive_log_softmax_with_loss"
    is_single = input.ndim == 1 and label.ndim == 0
    x, label = (input.unsqueeze(0), label.unsqueeze(0)) if is_single else (input, label)
    clusters = list(pairwise(cutoffs))
    if any(len(weights) != 2 for weights in tail_weights):
        raise op_error(op, "each cluster needs two matrices", input=input)
    widths = [weights[-1].shape[-1:] for weights in [[head_weight], *tail_weights]]
    if not clusters or widths != [[cutoffs[0] + len(clusters)], *([b - a] for a, b in clusters)]:
        raise op_error(op, f"weights of widths {widths} do not fit cutoffs {cutoffs}", input=input)
    labels = in_head = label_column(op, x, label, cutoffs[-1])[:, 0]
    tails = []
    for number, ((low, high), (narrow, wide)) in enumerate(
        zip(clusters, tail_weights, strict=True)
    ):
        is_inside = (labels >= low) & (labels < high)
        in_head = _engine.where(is_inside, cutoffs[0] + number, in_head)
        rows = is_inside.nonzero()[:, 0]
        logits = linear(linear(x[rows], narrow), wide)
        tails.append((rows, cross_entropy(logits, labels[rows] - low, reduction="none")))
    losses = cross_entropy(linear(x, head_weight, head_bias), in_head, reduction="none")
    for rows, tail in tails:
        losses = losses.index_add(rows, 0, tail)
    return -(losses[0] if is_single else losses), reduced(op, losses, "mean")


def _check_alone(op: str, group: object) -> None:
    if group is not None and group is not False:
        raise op_error(op, "classes cannot be split over a group of processes; pass group=None")


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: bool | None = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the cross-entropy of cosines times `scale`, as ArcFace and its relatives have it.

    The label's cos(θ) first becomes cos(margin1 * θ + margin2) - margin3. Without a reduction the
    losses are [N, 1]. `return_softmax` also gives the probabilities.
    """
    op = "margin_cross_entropy"
    _check_alone(op, group)
    x, dtype = scores(op, logits)
    column = label_column(op, x, label)
    own = _engine.take_along_axis(x, column, 1)
    if (margin1, margin2) != (1, 0):
        # At the ends, which rounding can pass, the angle's slope is infinite.
        own = own.clip(-1 + 1e-7, 1 - 1e-7).acos().scale(margin1, margin2).cos()
    x = x.put_along_axis(column, own - margin3, 1) * scale
    loss = reduced(op, cross_entropy(x, column, reduction="none"), reduction or "none", dtype)
    return (loss, softmax(x).astype(dtype)) if return_softmax else loss


def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: bool | None = None
) -> tuple[Tensor, Tensor]:
    """Choose the labels' classes in rising order, and then others at random up to `num_samples`.

    Return each label's position among the chosen classes, and those.
    """
    op = "class_center_sample"
    _check_alone(op, group)
    if label.ndim != 1 or not 0 < num_samples <= num_classes:
        problem = f"expected labels with 1 axis and 1 to {num_classes} samples, not {num_samples}"
        raise op_error(op, problem, label=label)
    labels = class_labels(label, num_classes)
    with beside(label):
        is_used = zeros([num_classes], DType.int64)
        is_used[labels] = 1
        ranks = _engine.where(is_used != 0, arange(-num_classes, 0), randperm(num_classes))
    chosen = ranks.argsort()[: max(num_samples, int(is_used.sum()))]
    return (is_used.cumsum(0)[labels] - 1).astype(label.dtype), chosen.astype(label.dtype)
