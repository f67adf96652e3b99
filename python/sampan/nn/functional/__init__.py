"""The layers as functions of their inputs and parameters."""

from sampan.nn.functional.activation import (
    gelu,
    hardsigmoid,
    hardswish,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    sigmoid,
    silu,
    softmax,
)
from sampan.nn.functional.common import dropout, linear
from sampan.nn.functional.conv import conv2d
from sampan.nn.functional.input import embedding, one_hot
from sampan.nn.functional.loss import cross_entropy, l1_loss, mse_loss
from sampan.nn.functional.norm import batch_norm
from sampan.nn.functional.padding import pad, zeropad2d
from sampan.nn.functional.pooling import (
    adaptive_avg_pool2d,
    adaptive_max_pool2d,
    avg_pool2d,
    max_pool2d,
)
from sampan.tensor.diagonals import diag_embed
from sampan.tensor.math import tanh

__all__ = [
    "adaptive_avg_pool2d",
    "adaptive_max_pool2d",
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "cross_entropy",
    "diag_embed",
    "dropout",
    "embedding",
    "gelu",
    "hardsigmoid",
    "hardswish",
    "l1_loss",
    "leaky_relu",
    "linear",
    "log_softmax",
    "max_pool2d",
    "mse_loss",
    "one_hot",
    "pad",
    "relu",
    "relu6",
    "sigmoid",
    "silu",
    "softmax",
    "tanh",
    "zeropad2d",
]
