"""Losses. `reduction` is "mean", "sum" or "none"."""

from sampan.nn.functional.loss.binary import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    log_loss,
    multi_label_soft_margin_loss,
    sigmoid_focal_loss,
    soft_margin_loss,
)
from sampan.nn.functional.loss.classes import (
    cross_entropy,
    dice_loss,
    kl_div,
    label_smooth,
    nll_loss,
    softmax_with_cross_entropy,
)
from sampan.nn.functional.loss.many_classes import (
    adaptive_log_softmax_with_loss,
    class_center_sample,
    hsigmoid_loss,
    margin_cross_entropy,
)
from sampan.nn.functional.loss.margins import (
    cosine_embedding_loss,
    hinge_embedding_loss,
    margin_ranking_loss,
    multi_label_margin_loss,
    multi_margin_loss,
    npair_loss,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from sampan.nn.functional.loss.regression import (
    gaussian_nll_loss,
    l1_loss,
    mse_loss,
    poisson_nll_loss,
    smooth_l1_loss,
    square_error_cost,
)
from sampan.nn.functional.loss.sequences import ctc_loss, rnnt_loss

__all__ = [
    "adaptive_log_softmax_with_loss",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "class_center_sample",
    "cosine_embedding_loss",
    "cross_entropy",
    "ctc_loss",
    "dice_loss",
    "gaussian_nll_loss",
    "hinge_embedding_loss",
    "hsigmoid_loss",
    "kl_div",
    "l1_loss",
    "label_smooth",
    "log_loss",
    "margin_cross_entropy",
    "margin_ranking_loss",
    "mse_loss",
    "multi_label_margin_loss",
    "multi_label_soft_margin_loss",
    "multi_margin_loss",
    "nll_loss",
    "npair_loss",
    "poisson_nll_loss",
    "rnnt_loss",
    "sigmoid_focal_loss",
    "smooth_l1_loss",
    "soft_margin_loss",
    "softmax_with_cross_entropy",
    "square_error_cost",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]
