"""Rows for arithmetic, comparisons and activations."""

import math
import operator

import numpy as np

import sampan
from op_table_rows import ALL, NUMBERS, Data, Finite, Mask, Positive, Refusal, Row
from sampan.nn import functional as F

erf, erfc = (np.vectorize(function, [float]) for function in (math.erf, math.erfc))


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -np.asarray(x, float)))


def with_numbers(x):
    return 3 + x, x + 1, 7 - x, x - 1, 2 * x, x * 0.5, x / 4, 3 / x, x**2, x**3, 1.5**x, -x, abs(x)


def comparisons(x, y):
    return x == y, x != y, x < y, x <= y, x > y, x >= y, x > 0.5, x == 2


def mask_operators(x, y):
    return x & y, x | y, ~x


def clipped(x, min=None, max=None):
    return np.clip(x, min, max)


def scaled(x, scale, bias, bias_after_scale=True):
    return x * scale + bias if bias_after_scale else (x + bias) * scale


def gelu_through_tanh(x, approximate):
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def in_place(method):
    """The method, on a copy of its target."""

    def updated(x, *operands, **settings):
        return method(x.clone(), *operands, **settings)

    updated.__name__ = method.__name__
    return updated


ROWS = [
    Row(sampan.add, np.add, "nab", "nab", dtypes=ALL),
    Row(sampan.add, np.add, "n1b", "a1", dtypes=NUMBERS),
    Row(sampan.add, np.add, "", ""),
    Row(sampan.subtract, np.subtract, "nab", "b", dtypes=NUMBERS),
    Row(sampan.multiply, np.multiply, "nab", "n1b", dtypes=ALL),
    Row(sampan.multiply, np.multiply, "", "nab"),
    Row(sampan.divide, np.divide, "nab", Positive("ab"), dtypes=NUMBERS),
    Row(sampan.pow, np.power, Positive("nab"), Data("ab", 0, 3), dtypes=NUMBERS),
    Row(sampan.pow, np.power, Positive("nab"), Data("nab", -2, 2)),
    Row(sampan.maximum, np.maximum, "nab", "ab", dtypes=ALL),
    Row(sampan.minimum, np.minimum, "nab", "ab", dtypes=ALL),
    Row(sampan.lerp, lambda x, y, weight: x + weight * (y - x), "nab", "ab", Data("b", 0, 1)),
    Row(sampan.clip, clipped, "nab", dtypes=NUMBERS, min=1, max=3),
    Row(sampan.clip, clipped, "nab", dtypes=NUMBERS, min=1),
    Row(sampan.clip, clipped, "nab", dtypes=NUMBERS, max=2),
    Row(sampan.clip, clipped, "nab", "ab", "b"),
    Row(sampan.scale, scaled, "nab", dtypes=NUMBERS, scale=3, bias=2),
    Row(sampan.scale, scaled, "nab", scale=0.5, bias=-2, bias_after_scale=False),
    Row(sampan.where, np.where, Mask("nab"), "ab", "n1b", dtypes=ALL),
    Row(with_numbers, with_numbers, Positive("nab"), dtypes=NUMBERS),
    Row(sampan.neg, np.negative, "nab", dtypes=NUMBERS),
    Row(sampan.abs, np.abs, "nab", dtypes=ALL),
    Row(sampan.sign, np.sign, "nab", dtypes=NUMBERS),
    Row(sampan.square, np.square, "nab", dtypes=NUMBERS),
    Row(sampan.floor, lambda x: np.floor(x).astype(x.dtype), "nab", dtypes=NUMBERS),
    Row(sampan.sqrt, np.sqrt, Positive("nab"), dtypes=ALL),
    Row(sampan.rsqrt, lambda x: 1 / np.sqrt(x), Positive("nab"), dtypes=ALL),
    Row(sampan.exp, np.exp, "nab", dtypes=ALL),
    Row(sampan.log, np.log, Positive("nab"), dtypes=ALL),
    Row(sampan.sin, np.sin, "nab", dtypes=ALL),
    Row(sampan.cos, np.cos, "nab", dtypes=ALL),
    Row(sampan.tanh, np.tanh, "nab", dtypes=ALL),
    Row(sampan.erf, erf, "nab", dtypes=ALL),
    Row(sampan.equal, np.equal, "nab", "ab", dtypes=ALL),
    Row(sampan.not_equal, np.not_equal, "nab", "ab", dtypes=ALL),
    Row(sampan.less_than, np.less, "nab", "ab", dtypes=ALL),
    Row(sampan.less_equal, np.less_equal, "nab", "ab", dtypes=ALL),
    Row(sampan.greater_than, np.greater, "nab", "ab", dtypes=ALL),
    Row(sampan.greater_equal, np.greater_equal, "nab", "ab", dtypes=ALL),
    Row(comparisons, comparisons, "nab", "b", dtypes=ALL),
    Row(sampan.logical_and, np.logical_and, "nab", "ab", dtypes=ALL),
    Row(sampan.logical_or, np.logical_or, "nab", "ab", dtypes=ALL),
    Row(sampan.logical_not, np.logical_not, "nab", dtypes=ALL),
    Row(mask_operators, mask_operators, Mask("nab"), Mask("b")),
    Row(sampan.isfinite, np.isfinite, "nab", dtypes=ALL),
    Row(sampan.isnan, np.isnan, "nab", dtypes=ALL),
    Row(F.relu, lambda x: np.maximum(x, 0), "nab", dtypes=NUMBERS),
    Row(F.relu6, lambda x: np.clip(x, 0, 6), Data("nab", -4, 9), dtypes=NUMBERS),
    Row(F.leaky_relu, lambda x: np.where(x > 0, x, 0.01 * x), "nab", dtypes=NUMBERS),
    Row(F.sigmoid, sigmoid, "nab", dtypes=NUMBERS),
    Row(F.silu, lambda x: x * sigmoid(x), "nab"),
    Row(F.hardsigmoid, lambda x: np.clip(x * 0.1666667 + 0.5, 0, 1), Data("nab", -5, 5)),
    Row(F.hardswish, lambda x: x * np.clip(x + 3, 0, 6) / 6, "nab"),
    Row(F.gelu, lambda x: x * erfc(-x / 2**0.5) / 2, "nab"),
    Row(F.gelu, gelu_through_tanh, "nab", approximate=True),
    Row(in_place(sampan.Tensor.add_), np.add, "nab", "b", dtypes=NUMBERS),
    Row(in_place(sampan.Tensor.subtract_), np.subtract, "nab", "b", dtypes=NUMBERS),
    Row(in_place(sampan.Tensor.multiply_), np.multiply, "nab", "nab", dtypes=NUMBERS),
    Row(in_place(sampan.Tensor.divide_), np.divide, "nab", Positive("ab")),
    Row(in_place(sampan.Tensor.scale_), scaled, "nab", dtypes=NUMBERS, scale=2, bias=1),
    Row(in_place(sampan.Tensor.clip_), clipped, "nab", dtypes=NUMBERS, min=1, max=3),
    Row(in_place(sampan.Tensor.fill_), lambda x, value: x * 0 + value, Finite("nab"), value=2),
    Row(in_place(sampan.Tensor.zero_), np.zeros_like, "nab", dtypes=ALL),
]

REFUSALS = [
    Refusal(sampan.add, [2, 3], [4], says="add: y [4]"),
    Refusal(sampan.where, [2], [2], [2], says="where: must be bool", error=TypeError),
    Refusal(sampan.clip, [2], says="clip: above max", min=2, max=1),
    Refusal(operator.and_, [2], [2], says="bitwise_and: expected integers", error=TypeError),
    Refusal(sampan.Tensor.add_, [3], [2, 3], says="add_: [2, 3]"),
    Refusal(sampan.Tensor.divide_, ([2], "int32"), [2], says="divide_: int32", error=TypeError),
    Refusal(lambda x: x[0].expand([2, 3]).zero_(), [2, 3], says="assign: repeats elements"),
]
