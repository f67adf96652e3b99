"""The losses give Paddle's values and gradients, as functions and as layers.

Its `nll_loss` corrupts the heap when it meets `ignore_index`, so only the op table has that.
"""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

generator = np.random.default_rng(0)
ARRAYS = {
    **{name: generator.normal(size=(6, 5)) * 2 for name in ("x", "y", "z", "y_")},
    **{name: generator.uniform(0.05, 0.95, (6, 5)) for name in ("p", "q_")},
    "maps": generator.normal(size=(6, 5, 2, 3)),
    "weight_": generator.uniform(0.5, 2, 5),
    "signs_": generator.choice([-1.0, 1.0], (6, 5)),
    "bits_": generator.choice([0.0, 1.0], (6, 5)),
    "labels": np.array([0, 4, 2, 2, 1, 3]),
    "pixels": generator.integers(0, 5, (6, 2, 3)),
    "lists": np.array([[3, 0, -1, 1, 2], [-1] * 5, [0, 1, 2, 3, 4], *[[4, 4, 1, -1, -1]] * 3]),
    "nodes": generator.normal(size=(7, 5)),
    "biases": generator.normal(size=(7, 1)),
    "paths": generator.integers(0, 7, (6, 3)),
    "codes": generator.integers(0, 2, (6, 3)),
    "frames": generator.normal(size=(7, 3, 5)).astype("float32"),
    "cells": generator.normal(size=(3, 7, 4, 5)).astype("float32"),
    "words": np.array([[1, 1, 2], [3, 2, 0], [2, 0, 0]], "int32"),
    "times": np.array([7, 5, 2]),
    "lengths": np.array([3, 2, 1]),
}

PRELUDE = """
def ints(*tensors):
    return [tensor.astype("int32") for tensor in tensors]

def manhattan(a, b):
    return (a - b).abs().sum(-1)

def adaptive(x, labels, head, bias):
    tails = [[head[:, :2] * 2, head[:2, 2:]], [head[:, 1:2], head[4:, :1]]]
    return F.adaptive_log_softmax_with_loss(x, labels, head, tails, [2, 4, 5], bias)

def with_weights(layer, *values):
    for parameter, value in zip(layer.parameters(), values):
        parameter.set_value(arrays[value].astype("float32"))
    return layer
"""

ORACLE = Oracle(
    """
    F.square_error_cost(x, y)
    F.smooth_l1_loss(x, y)
    nn.SmoothL1Loss("none", 2.5)(x, y)
    nn.SmoothL1Loss("sum", 0.5, False)(x, y)
    F.poisson_nll_loss(x, q_)
    nn.PoissonNLLLoss(False, True, 0.125, "none")(p, q_ * 5)
    F.gaussian_nll_loss(x, y, q_)
    nn.GaussianNLLLoss(True, 0.5, "none")(x, y, q_[:, 0])
    F.binary_cross_entropy(p, q_)
    F.binary_cross_entropy(bits_, q_, reduction="none")
    nn.BCELoss(weight_, "none")(p, bits_)
    F.binary_cross_entropy_with_logits(x * 100, q_)
    nn.BCEWithLogitsLoss(weight_, "none", weight_ + 1)(x, bits_)
    F.log_loss(p[:, :1].astype("float32"), q_[:, :1].astype("float32"), 0.125)
    F.sigmoid_focal_loss(x, bits_)
    F.sigmoid_focal_loss(x, q_, weight_[:1], 0.75, 0.5)
    F.sigmoid_focal_loss(x, bits_, weight_[:1], 0.5, 3, "mean")
    F.soft_margin_loss(x, signs_)
    nn.SoftMarginLoss("none")(x, signs_.astype("int64"))
    F.multi_label_soft_margin_loss(x, bits_)
    nn.MultiLabelSoftMarginLoss(weight_, "none")(x, bits_)
    F.softmax_with_cross_entropy(x, labels.unsqueeze(1), ignore_index=2)
    F.softmax_with_cross_entropy(maps, pixels.unsqueeze(1), axis=1)
    F.softmax_with_cross_entropy(y_, F.softmax(q_), True, return_softmax=True)
    F.nll_loss(x, labels)
    F.nll_loss(x, labels.unsqueeze(1), weight_, reduction="none")
    nn.NLLLoss(weight_)(maps, pixels)
    nn.NLLLoss(reduction="none")(maps[:, :, 0], pixels[:, 0])
    F.kl_div(x, q_)
    F.kl_div(x, q_ * bits_, "batchmean")
    nn.KLDivLoss("none", True)(x, y_)
    F.dice_loss(maps.transpose([0, 2, 3, 1]).exp().astype("float32"), pixels.unsqueeze(-1), 0.5)
    F.label_smooth(p)
    F.label_smooth(p, weight_.unsqueeze(0), 0.25)
    F.margin_ranking_loss(x, y, signs_)
    nn.MarginRankingLoss(0.5, "none")(x, y, signs_)
    F.hinge_embedding_loss(x, signs_)
    nn.HingeEmbeddingLoss(2.0, "none")(x, signs_)
    F.cosine_embedding_loss(x, y, signs_[:, 0])
    nn.CosineEmbeddingLoss(-0.25, "none")(x, y, signs_[:, 1].astype("int64"))
    F.cosine_embedding_loss(x[0], y[0], signs_[0, :1], reduction="none")
    F.triplet_margin_loss(x, y, z)
    nn.TripletMarginLoss(2.0, 3.0, 0.125, True, "none")(x, y, z)
    F.triplet_margin_with_distance_loss(x, y, z)
    F.triplet_margin_with_distance_loss(x, y, z, manhattan)
    nn.TripletMarginWithDistanceLoss(None, 2.0, True, "sum")(x, y, z)
    F.npair_loss(x.astype("float32"), y.astype("float32"), labels.astype("float32"), 0.25)
    F.multi_margin_loss(x, labels, 2)
    nn.MultiMarginLoss(2, 0.5, weight_, "none")(x, labels)
    F.multi_label_margin_loss(x, lists)
    nn.MultiLabelMarginLoss("none")(x, lists)
    F.hsigmoid_loss(x, labels, 8, nodes, biases)
    F.hsigmoid_loss(x, labels, 7, nodes, None, paths, codes)
    with_weights(nn.HSigmoidLoss(5, 8), "nodes", "biases")(y_.astype("float32"), labels).detach()
    adaptive(x, labels, y[:5, :4], z[0, :4])
    F.class_center_sample(labels * 3, 20, 4)
    F.ctc_loss(frames, words, times, lengths)
    nn.CTCLoss(4, "none")(frames, words, times, lengths)
    nn.CTCLoss(reduction="sum")(frames, words, times, lengths, True)
    F.ctc_loss(frames, words, times, lengths - 1, reduction="none")
    F.rnnt_loss(F.log_softmax(cells), words, *ints(times, lengths))
    nn.RNNTLoss(4, 0.5, "none")(F.log_softmax(cells), words, *ints(times, lengths))
    nn.RNNTLoss(0, 0.0, "sum")(F.log_softmax(cells), words, *ints(times, lengths))
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
