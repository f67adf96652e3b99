"""Rows for the losses beyond cross-entropy and the two plain differences."""

import numpy as np
from scipy.special import expit, log_softmax, softmax, xlogy

import sampan
from op_table_rows import WIDE, Finite, Fixed, Index, Mask, Refusal, Row
from sampan.nn import functional as F


def row(function, reference, *operands, **settings):
    operands = [Finite(each) if isinstance(each, str) else each for each in operands]
    return Row(function, reference, *operands, dtypes=WIDE, **settings)


def hinge(x):
    return np.maximum(x, 0)


def mean(x):
    return x.sum() / np.float64(x.size)


def pick(x, labels, axis=-1):
    return np.take_along_axis(x, np.expand_dims(labels, axis), axis).squeeze(axis)


def logistic(x, y, pos_weight=1):
    return y * pos_weight * np.logaddexp(0, -x) + (1 - y) * np.logaddexp(0, x)


def huber(x, y, delta):
    gap = np.abs(x - y)
    return mean(np.where(gap < delta, gap**2 / 2, delta * (gap - delta / 2)))


def poisson(x, y, full):
    return mean(np.exp(x) - x * y + (y > 1) * (xlogy(y, y) - y + np.log(2 * np.pi * y) / 2))


def gaussian(x, y, variance):
    return mean(np.log(variance[:, None]) + (x - y) ** 2 / variance[:, None]) / 2


def focal(x, y):
    miss = 1 - y * expit(x) - (1 - y) * expit(-x)
    return (logistic(x, y) * (0.25 * y + 0.75 * (1 - y)) * miss**2).sum()


def nll(x, labels, weight, ignore_index):
    weights = weight[labels] * (labels != ignore_index)
    return -(pick(x, labels, 1) * weights).sum() / (weights.sum() or 1)


def dice(x, labels):
    return mean(1 - 2 * pick(x, labels).sum(1) / (x.sum((1, 2)) + x.shape[1] + 1e-5))


def hinge_embedding(x, alike):
    return F.hinge_embedding_loss(x, alike.astype("int64") * 2 - 1)


def cosine_embedding(x, y, alike):
    return F.cosine_embedding_loss(x, y, alike.astype("int64") * 2 - 1, -0.25)


def cosines(x, y, alike):
    cosine = (x * y).sum(1) / np.sqrt(((x * x).sum(1) + 1e-11) * ((y * y).sum(1) + 1e-11))
    return mean(np.where(alike, 1 - cosine, hinge(cosine + 0.25)))


def triplets(x, positive, negative, p=2, swap=False):
    pairs = (x, positive), (x, negative), (positive if swap else x, negative)
    near, *far = (np.linalg.norm(a - b + 1e-6, p, -1) for a, b in pairs)
    return mean(hinge(near - np.minimum(*far) + 1))


def npair(x, y, labels):
    same = labels[:, None] == labels
    entropy = -(same * log_softmax(x @ y.T, 1)).sum(1) / same.sum(1)
    return entropy.mean() + ((x * x).sum(1).mean() + (y * y).sum(1).mean()) * 0.002 / 4


def multi_margin(x, labels, p):
    return mean((hinge(1 - pick(x, labels)[:, None] + x) ** p).sum(1) - 1) / x.shape[1]


def multi_label_margin(x, labels, ends):
    return F.multi_label_margin_loss(x, sampan.where(ends, -1, labels), "none")


def all_pairs(x, labels, ends):
    losses = np.zeros(len(x))
    for i, scores in enumerate(x):
        own = labels[i][np.cumsum(ends[i]) == 0]
        losses[i] = hinge(1 - scores[own, None] + np.delete(scores, own)).sum() / len(scores)
    return losses


def hsigmoid(x, labels, weight):
    return F.hsigmoid_loss(x, labels, len(weight) + 1, weight)


def down_the_heap(x, labels, weight):
    losses = np.zeros([len(x), 1])
    for i, label in enumerate(labels):
        node = label + len(weight) + 1
        while node > 1:
            node, branch = divmod(node, 2)
            losses[i] += logistic(weight[node - 1] @ x[i], branch)
    return losses


def adaptive(x, labels, head, narrow, wide):
    return F.adaptive_log_softmax_with_loss(x, labels, head, [[narrow, wide]], [1, 4])


def two_levels(x, labels, head, narrow, wide):
    top = log_softmax(x @ head, 1)
    logs = pick(np.hstack([top[:, :1], top[:, 1:] + log_softmax(x @ narrow @ wide, 1)]), labels)
    return logs, -logs.mean()


def arcface(x, labels, scale):
    is_own = labels[:, None] == np.arange(x.shape[1])
    return -mean(
        pick(log_softmax(np.where(is_own, np.cos(np.arccos(x) + 0.5), x) * scale, 1), labels)
    )


def used_classes(labels):
    return F.class_center_sample(labels, 200, 1)[::-1]


def ctc(x, labels, lengths):
    return F.ctc_loss(x, labels + 1, len(x) - lengths % 2, lengths, reduction="none")


def ctc_by_frames(x, labels, lengths):
    losses = []
    for i, length in enumerate(lengths):
        states = np.zeros(2 * length + 1, int)
        states[1::2] = labels[i, :length] + 1
        skips = np.eye(len(states), k=2) * (states != 0) * (states[:, None] != states)
        moves = np.eye(len(states)) + np.eye(len(states), k=1) + skips
        paths = np.eye(len(states))[0]
        for frame in softmax(x[: len(x) - length % 2, i], 1):
            paths = paths @ moves * frame[states]
        losses.append(-np.log(paths[-2:].sum()))
    return np.array(losses, float)


def rnnt(x, labels, lengths):
    return F.rnnt_loss(x, labels + 1, x.shape[1] - lengths % 2, lengths, 0, 0, "none")


def rnnt_by_cells(x, labels, lengths):
    losses = []
    for scores, own, length in zip(x, labels + 1, lengths, strict=True):
        paths = np.eye(length + 1)[0]
        for frame in softmax(scores[: len(scores) - length % 2], -1):
            for position in range(length):
                paths[position + 1] += paths[position] * frame[position, own[position]]
            paths = paths * frame[: length + 1, 0]
        losses.append(-np.log(paths[-1]))
    return np.array(losses, float)


SHARES = Finite("na", 0.05, 0.95)
ROWS = [
    row(F.square_error_cost, lambda x, y: (x - y[:, None]) ** 2, "n1", "n"),
    row(F.smooth_l1_loss, huber, "na", "na", delta=2),
    row(F.poisson_nll_loss, poisson, "na", Finite("na", 0.1), full=True),
    row(F.gaussian_nll_loss, gaussian, "na", "na", Finite("n", 0.5)),
    row(
        F.binary_cross_entropy,
        lambda x, y, w: -mean(w * (y * np.log(x) + (1 - y) * np.log1p(-x))),
        SHARES,
        SHARES,
        Fixed("a"),
    ),
    row(
        F.binary_cross_entropy_with_logits,
        lambda x, y: mean(logistic(x, y)),
        Finite("na", -200, 200),
        SHARES,
    ),
    row(
        F.log_loss,
        lambda x, y: -y * np.log(x + 1e-4) - (1 - y) * np.log(1 - x + 1e-4),
        SHARES,
        SHARES,
    ),
    row(F.sigmoid_focal_loss, focal, "na", SHARES),
    row(F.soft_margin_loss, lambda x, y: mean(np.logaddexp(0, -x * y)), "na", "na"),
    row(F.multi_label_soft_margin_loss, lambda x, y: mean(logistic(x, y)), "na", SHARES),
    row(
        F.softmax_with_cross_entropy,
        lambda x, y: -pick(log_softmax(x, 1), y)[:, None],
        "ab",
        Index("a", "b"),
    ),
    row(F.nll_loss, nll, Finite("nba", -4, 0), Index("na", "b"), Fixed("b"), ignore_index=1),
    row(F.kl_div, lambda x, y: mean(xlogy(y, y) - x * y), Finite("na", -4, 0), SHARES),
    row(F.dice_loss, dice, Finite("nac", 0, 1), Index("na", "c")),
    row(F.label_smooth, lambda x, prior: 0.9 * x + 0.1 * prior, "na", "a"),
    row(F.margin_ranking_loss, lambda x, y, sign: mean(hinge(sign * (y - x))), "na", "na", "na"),
    row(
        hinge_embedding,
        lambda x, alike: mean(np.where(alike, x, hinge(1 - x))),
        Finite("na", 0),
        Mask("na"),
    ),
    row(cosine_embedding, cosines, "nc", "nc", Mask("n")),
    row(F.triplet_margin_loss, triplets, "nc", "nc", "nc", p=3, swap=True),
    row(F.triplet_margin_with_distance_loss, triplets, "nc", "nc", "nc"),
    row(F.npair_loss, npair, Finite("hc", -1, 1), Finite("hc", -1, 1), Index("h", "k")),
    row(F.multi_margin_loss, multi_margin, "nc", Index("n", "c"), p=2),
    row(multi_label_margin, all_pairs, "hc", Index("hc", "c"), Mask("hc")),
    row(hsigmoid, down_the_heap, "ac", Index("a", "w"), "wc"),
    row(
        adaptive, two_levels, Finite("hc", -1, 1), Index("h", "k"), "c2", Finite("cg", -1, 1), "gk"
    ),
    row(F.margin_cross_entropy, arcface, Finite("ac", -0.9, 0.9), Index("a", "c"), scale=8),
    row(used_classes, lambda labels: np.unique(labels, return_inverse=True), Index("a", "b")),
    row(ctc, ctc_by_frames, "whk", Index("hk", "2"), Index("h", "k")),
    row(rnnt, rnnt_by_cells, "nhkk", Index("n2", "2"), Index("n", "k")),
]

WHOLE = [2], "int64"
SEQUENCES = [4, 2, 3], ([2, 1], "int64"), WHOLE, WHOLE
ONE_SEQUENCE = [4, 1, 3], ([1, 1], "int64"), ([1], "int64"), ([1], "int64")
REFUSALS = [
    Refusal(F.binary_cross_entropy, [4, 4], [4], says="binary_cross_entropy: label [4]"),
    Refusal(F.binary_cross_entropy, [4], [4], [4, 4], says="binary_cross_entropy: weight [4, 4]"),
    Refusal(F.kl_div, WHOLE, [2], says="kl_div: int64", error=TypeError),
    Refusal(F.smooth_l1_loss, [2], [2], says="smooth_l1_loss: delta", delta=-1),
    Refusal(F.nll_loss, [2], WHOLE, says="nll_loss: [N, classes"),
    Refusal(F.sigmoid_focal_loss, [2], [2], [2], says="sigmoid_focal_loss: one number"),
    Refusal(
        F.class_center_sample,
        WHOLE,
        says="class_center_sample: 1 to 3",
        num_classes=3,
        num_samples=4,
    ),
    # Of several bad samples, any may be named.
    Refusal(F.ctc_loss, *ONE_SEQUENCE, says="ctc_loss: sample 0 is the blank", blank=1),
    Refusal(F.ctc_loss, *SEQUENCES, says="ctc_loss: not one of the 3 classes", blank=3),
    Refusal(F.ctc_loss, [0, 2, 3], *SEQUENCES[1:], says="ctc_loss: input length"),
    Refusal(F.rnnt_loss, [2, 4, 1, 3], *SEQUENCES[1:], says="rnnt_loss: label length"),
    Refusal(F.rnnt_loss, *SEQUENCES, says="rnnt_loss: labels + 1"),
]
