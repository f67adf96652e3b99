"""Rows for ops that make, move or pick elements."""

import numpy as np

import philox
import sampan
from op_table_rows import ALL, SEED, Finite, Fixed, Index, Mask, Refusal, Row


def listing(function):
    """The function, with its operands in one list."""

    def joined(*parts, **settings):
        return function(list(parts), **settings)

    joined.__name__ = function.__name__
    return joined


def shaped(function):
    """The function, given the operand's shape."""

    def made(x, **settings):
        return function(shape=x.shape, **settings)

    made.__name__ = function.__name__
    return made


def same(x, **settings):
    return x


def copied(x):
    return x.clone() if sampan.is_tensor(x) else x.copy()


def views(x):
    return x[:, -1], x[..., ::-2], x[1:, None, :2], x[:, 0, 0], x.T


def picks(x, rows, columns):
    return x[:, rows], x[:, rows[:, None], columns], x[..., columns - x.shape[2]]


def masked(x, mask):
    return x[mask]


def write_slice(x, value):
    x = copied(x)
    x[:, 0, ::-1] = value
    return x


def write_through_view(x, value):
    x = copied(x)
    view = x.T[::2]
    x[:, -1] = value
    view[0] = 1
    return x, view


def write_picked(x, rows, value, mask):
    x = copied(x)
    x[:, rows] = value
    x[mask] = 1
    return x


def set_value(x, value):
    x = x.clone()
    x.set_value(value)
    return x


def normal(x, mean=0, std=1, dtype="float32"):
    first, second = (philox.uniform(x.shape, SEED, draw, dtype) for draw in (0, 1))
    return mean + std * np.sqrt(-2 * np.log(1 - first)) * np.cos(2 * np.pi * second)


def uniform(x, min=0, max=1, dtype="float32"):
    return min + (max - min) * philox.uniform(x.shape, SEED, 0, dtype)


def host_draws(x):
    """These come from NumPy's generator, so only what holds for any draw is compared."""
    order = sampan.randperm(x.size)
    return (order * order).sum(), sampan.randint(4, 5, x.shape)


ROWS = [
    Row(sampan.clone, same, "nab", dtypes=ALL),
    Row(sampan.Tensor.contiguous, same, "nab", dtypes=ALL),
    Row(sampan.to_tensor, same, Fixed("nab"), dtypes=ALL),
    Row(sampan.cast, lambda x, dtype: x * 1.0, "nab", dtypes=ALL, gives="float64", dtype="float64"),
    Row(sampan.cast, lambda x, dtype: x.astype(dtype), Finite("nab"), dtypes=ALL, dtype="int16"),
    Row(sampan.cast, lambda x, dtype: x != 0, "nab", dtypes=ALL, dtype="bool"),
    Row(sampan.reshape, lambda x, shape: x.ravel(), "nab", dtypes=ALL, shape=[-1]),
    Row(sampan.reshape, lambda x, shape: x[:, None].swapaxes(2, 3), "na1", shape=[0, 1, 1, -1]),
    Row(sampan.flatten, np.ravel, "nab", dtypes=ALL),
    Row(sampan.flatten, np.ravel, ""),
    Row(sampan.flatten, lambda x, **_: np.hstack([x[:, 0], x[:, 1]]), "n2b", start_axis=1),
    Row(sampan.transpose, lambda x, perm: x.transpose(perm), "nab", dtypes=ALL, perm=[-1, 0, 1]),
    Row(sampan.squeeze, np.squeeze, "n1b1", dtypes=ALL),
    Row(sampan.squeeze, np.squeeze, "n1b1", axis=-1),
    Row(sampan.unsqueeze, np.expand_dims, "nab", dtypes=ALL, axis=(0, 2)),
    Row(sampan.expand, lambda x, shape: np.stack([x.repeat(3, 1)] * 2), "n1", shape=[2, -1, 3]),
    Row(listing(sampan.concat), listing(np.concatenate), "nab", "n2b", "nab", dtypes=ALL, axis=1),
    Row(listing(sampan.concat), listing(np.concatenate), "nab", "2ab", "nab", axis=0),
    Row(listing(sampan.stack), listing(np.stack), "nab", "nab", dtypes=ALL, axis=-1),
    Row(sampan.split, lambda x, **_: np.split(x, 2, 1), "ncb", num_or_sections=2, axis=1),
    Row(sampan.split, lambda x, **_: np.split(x, [1], -1), "nb", num_or_sections=[1, -1], axis=-1),
    Row(sampan.gather, np.take, "nab", Index("c", "a"), dtypes=ALL, axis=1),
    Row(sampan.gather, lambda x, i: x[i[:, 0]], "ab", Index("n1", "a", "int32")),
    Row(sampan.gather, np.take, "nab", Index("", "b"), axis=-1),
    Row(sampan.take_along_axis, np.take_along_axis, "nab", Index("nac", "b"), dtypes=ALL, axis=2),
    Row(sampan.take_along_axis, np.take_along_axis, "1ab", Index("nc1", "a", "uint8"), axis=-2),
    Row(views, views, "nab", dtypes=ALL),
    Row(picks, picks, "nab", Index("c", "a"), Index("k", "b"), dtypes=ALL),
    Row(masked, masked, "nab", Mask("na"), dtypes=ALL),
    Row(write_slice, write_slice, "nab", "b", dtypes=ALL),
    Row(write_through_view, write_through_view, "nab", "nb", dtypes=ALL),
    Row(write_picked, write_picked, "nab", Index("c", "a"), "cb", Mask("nab"), dtypes=ALL),
    Row(set_value, lambda x, value: value, Fixed("nab"), Fixed("nab"), dtypes=ALL),
    Row(sampan.zeros_like, np.zeros_like, "nab", dtypes=ALL),
    Row(sampan.ones_like, np.ones_like, "nab", dtypes=ALL),
    Row(sampan.full_like, np.full_like, "nab", dtypes=ALL, fill_value=2.5),
    Row(shaped(sampan.zeros), shaped(np.zeros), Mask("nab"), gives="float32"),
    Row(shaped(sampan.ones), shaped(np.ones), Mask("nab"), dtype="int8"),
    Row(shaped(sampan.full), shaped(np.full), Mask("nab"), gives="float32", fill_value=0.1),
    Row(
        sampan.arange, lambda start, end, step: np.arange(start, end, step), start=9, end=0, step=-2
    ),
    Row(shaped(sampan.rand), uniform, Mask("nab"), gives="float32"),
    Row(shaped(sampan.rand), uniform, Mask("nab"), gives="float64", dtype="float64"),
    Row(shaped(sampan.uniform), uniform, Mask("nab"), gives="float32", min=-2, max=3),
    Row(shaped(sampan.randn), normal, Mask("nab"), gives="float64", dtype="float64"),
    Row(shaped(sampan.normal), normal, Mask("nab"), gives="float32", mean=1.0, std=2.0),
    Row(sampan.normal, lambda mean, std: normal(mean, mean, std), "nab", "b", dtypes=["float32"]),
    Row(host_draws, lambda x: ((np.arange(x.size) ** 2).sum(), np.full(x.shape, 4)), Mask("nab")),
]

WHOLE = [2], "int64"
REFUSALS = [
    Refusal(sampan.reshape, [2, 3], says="reshape: [4, 2]", shape=[4, 2]),
    Refusal(sampan.reshape, [2, 3], says="reshape: more than one -1", shape=[-1, -1]),
    Refusal(sampan.reshape, [2, 3], says="reshape: -2", shape=[-2, -3]),
    Refusal(sampan.flatten, [2, 3], says="flatten: comes after", start_axis=1, stop_axis=0),
    Refusal(sampan.transpose, [2, 3], says="transpose: all 2 axes", perm=[0]),
    Refusal(sampan.transpose, [2, 3], says="transpose: twice", perm=[0, -2]),
    Refusal(sampan.squeeze, [2, 1], says="squeeze: axis 2", axis=2),
    Refusal(sampan.unsqueeze, [2], says="unsqueeze: axis 3", axis=3),
    Refusal(sampan.expand, [2, 3], says="broadcast_to: [2, 4]", shape=[2, 4]),
    Refusal(listing(sampan.concat), [2, 3], [2, 4], says="concat: [2, 4]"),
    Refusal(listing(sampan.concat), says="concat: nothing to join"),
    Refusal(listing(sampan.stack), [2, 3], [3], says="stack: [3]"),
    Refusal(sampan.split, [5], says="split: into 2", num_or_sections=2),
    Refusal(sampan.split, [5], says="split: into 0", num_or_sections=0),
    Refusal(sampan.split, [5], says="split: into [6, -1]", num_or_sections=[6, -1]),
    Refusal(sampan.gather, [1, 3], WHOLE, says="take_along_axis: index 1", error=IndexError),
    Refusal(sampan.gather, [0, 3], WHOLE, says="take_along_axis: size 0", error=IndexError),
    Refusal(sampan.gather, [4], [2], says="take_along_axis: integers", error=TypeError),
    Refusal(sampan.gather, [4], ([2, 2], "int64"), says="gather: [2, 2]"),
    Refusal(sampan.take_along_axis, [2, 3], WHOLE, says="take_along_axis: 2 axes", axis=0),
    Refusal(lambda x: x[2], [2, 3], says="select: index 2", error=IndexError),
    Refusal(lambda x: x[::0], [2], says="slice: step"),
    Refusal(lambda x: x[0, 0], [2], says="index: 2 indices", error=IndexError),
    Refusal(lambda x: x[..., ...], [2], says="index: only one", error=IndexError),
    Refusal(lambda x: x[[0, 1], [0, 1, 2]], [2, 3], says="index: [2] and [3]", error=IndexError),
    Refusal(masked, [3], ([2], "bool"), says="index: mask [2]", error=IndexError),
    Refusal(sampan.Tensor.set_value, [2], [1], says="set_value: value [1]"),
    Refusal(sampan.Tensor.item, [2], says="item: one element"),
    Refusal(sampan.zeros, says="full: -1", shape=[2, -1]),
    Refusal(sampan.zeros, says="full: ", shape=[2**20, 2**20], error=MemoryError),
    Refusal(sampan.rand, says="uniform: int32", shape=[2], dtype="int32", error=TypeError),
    Refusal(sampan.uniform, says="uniform: above max", shape=[2], min=2, max=1),
    Refusal(sampan.randint, says="randint: from 3 to 3", low=3, high=3),
    Refusal(sampan.randperm, says="randperm: uint8 cannot hold", n=300, dtype="uint8"),
    Refusal(sampan.normal, says="normal: give a shape"),
    Refusal(sampan.arange, says="arange: step", end=3, step=0),
]
