"""Rows for reductions and matrix products."""

import operator

import numpy as np

import sampan
from op_table_rows import ALL, NUMBERS, Data, Finite, Refusal, Row
from sampan.nn import functional as F


def kept(function):
    """NumPy's reduction under Paddle's argument names."""
    return lambda x, axis=None, keepdim=False: function(x, axis=axis, keepdims=keepdim)


def mean(x, axis=None, keepdim=False):
    return x.sum(axis, keepdims=keepdim) / np.ones(x.shape).sum(axis, keepdims=keepdim)


def variance(x, axis=None, unbiased=True, keepdim=False):
    count = np.ones(x.shape).sum(axis, keepdims=keepdim)
    squares = (x - mean(x, axis, True)) ** 2
    return squares.sum(axis, keepdims=keepdim) / np.maximum(count - unbiased, 0)


def log_softmax(x, axis=-1):
    shifted = x * 1.0 - x.max(axis, keepdims=True, initial=-np.inf if x.dtype.kind == "f" else 0)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def transposed_product(x, y, transpose_x, transpose_y):
    return x.swapaxes(-1, -2) @ y.swapaxes(-1, -2)


ROWS = [
    Row(sampan.sum, kept(np.sum), Data("nab", -1, 1), dtypes=ALL),
    Row(sampan.sum, kept(np.sum), "nab", dtypes=ALL, axis=(0, 1)),
    Row(sampan.sum, kept(np.sum), "nchw", axis=(0, 2), keepdim=True),
    Row(sampan.sum, kept(np.sum), "nab", axis=-1),
    Row(sampan.sum, kept(np.sum), ""),
    Row(sampan.sum, np.sum, "nab", dtypes=ALL, gives="float64", axis=1, dtype="float64"),
    Row(sampan.mean, mean, "nab", dtypes=ALL),
    Row(sampan.mean, mean, "nchw", axis=(0, 2, 3)),
    Row(sampan.mean, mean, "nab", axis=1, keepdim=True),
    Row(sampan.max, kept(np.max), "ab", dtypes=ALL),
    Row(sampan.max, kept(np.max), "nab", dtypes=ALL, axis=1),
    Row(sampan.max, kept(np.max), Data("nchw", -4, -1), axis=(1, 3), keepdim=True),
    Row(sampan.min, kept(np.min), Data("nab", 1, 4), dtypes=ALL, axis=-1),
    Row(sampan.min, kept(np.min), "nchw", axis=(1, 2)),
    Row(sampan.argmax, kept(np.argmax), "ab", dtypes=ALL),
    Row(sampan.argmax, kept(np.argmax), "nab", dtypes=ALL, axis=1),
    Row(sampan.argmin, kept(np.argmin), "nab", dtypes=ALL, axis=-1, keepdim=True),
    Row(sampan.all, kept(np.all), "nak", dtypes=ALL, axis=-1),
    Row(sampan.all, kept(np.all), "nab", dtypes=ALL),
    Row(sampan.any, kept(np.any), "nab", dtypes=ALL, axis=0, keepdim=True),
    Row(sampan.var, variance, "nab", dtypes=NUMBERS),
    Row(sampan.var, variance, "nab", axis=(0, 2), unbiased=False, keepdim=True),
    Row(sampan.std, lambda x, axis: np.sqrt(variance(x, axis)), "nhb", axis=1),
    Row(F.softmax, softmax, "nab", dtypes=NUMBERS),
    Row(F.softmax, softmax, Data("nab", 990, 1000), axis=0),
    Row(F.log_softmax, log_softmax, Data("nab", -200, 200), axis=1),
    Row(operator.matmul, np.matmul, "na", "ab"),
    Row(sampan.matmul, np.matmul, "an", "nb"),
    Row(sampan.matmul, np.matmul, "nab", "bc"),
    Row(sampan.matmul, np.matmul, "nab", "nbc"),
    Row(sampan.matmul, np.matmul, "n1ab", "2bc"),
    Row(sampan.matmul, np.matmul, "ab", "nbc"),
    Row(sampan.matmul, np.matmul, "b", "nba"),
    Row(sampan.matmul, np.matmul, "nab", "b"),
    Row(sampan.matmul, np.matmul, "n", "n"),
    Row(sampan.matmul, transposed_product, "nba", "cb", transpose_x=True, transpose_y=True),
    Row(F.linear, lambda x, weight, bias: x @ weight + bias, "nab", Finite("bc"), "c"),
    Row(F.linear, lambda x, weight, bias: x @ weight + bias, "an", "nc", "c"),
    Row(F.linear, np.matmul, "b", "bc"),
]

REFUSALS = [
    Refusal(sampan.sum, [2, 3], says="sum: axis 2", axis=2),
    Refusal(sampan.mean, [2, 3], says="mean: twice", axis=[1, -1]),
    Refusal(sampan.max, [0, 3], says="max: empty", axis=0),
    Refusal(sampan.min, [2, 0], says="min: empty"),
    Refusal(sampan.argmax, [2, 0], says="argmax: empty", axis=1),
    Refusal(sampan.argmin, [2], says="argmin: float32", dtype="float32", error=TypeError),
    Refusal(F.softmax, [2, 3], says="softmax: axis 2", axis=2),
    Refusal(sampan.matmul, [2, 3], [4, 5], says="matmul: y [4, 5]"),
    Refusal(sampan.matmul, [2, 1, 3], [4, 3, 1], says="matmul: y [4, 3, 1]"),
    Refusal(sampan.matmul, [], [3], says="matmul: at least one axis"),
    Refusal(sampan.matmul, [2], ([2], "float64"), says="matmul: float64", error=TypeError),
    Refusal(sampan.matmul, ([2], "int64"), ([2], "int64"), says="matmul: int64", error=TypeError),
    Refusal(F.linear, [2, 3], [4, 5], says="linear: 3 features"),
    Refusal(F.linear, [2, 3], [3, 5], [4], says="linear: bias [4]"),
]
