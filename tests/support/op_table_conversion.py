"""Rows for the short ways to a tensor of one type."""

import numpy as np

import sampan
from op_table_rows import Finite, Fixed, Refusal, Row

INTEGERS = ("bool", "uint8", "int8", "int16", "int32", "int64")


def to_integers(x):
    methods = x.bool(), x.byte(), x.char(), x.short(), x.int(), x.long()
    made = [sampan.BoolTensor(x), sampan.ByteTensor(x), sampan.CharTensor(x)]
    return *methods, *made, sampan.ShortTensor(x), sampan.IntTensor(x), sampan.LongTensor(x)


def through_floats(x):
    whole = x.floor()
    methods = whole.half(), whole.bfloat16(), whole.float(), whole.double()
    made = [sampan.HalfTensor(whole), sampan.BFloat16Tensor(whole), sampan.FloatTensor(whole)]
    return [each.type_as(x) for each in (*methods, *made, sampan.DoubleTensor(whole))]


def through_the_host(x):
    sampan.set_printoptions()
    listed = sampan.as_tensor(sampan.tolist(x), x.dtype).reshape(x.shape)
    return listed, sampan.from_numpy(x.numpy()).to(x)


ROWS = [
    Row(to_integers, lambda x: [x.astype(t) for t in INTEGERS] * 2, Fixed("a"), dtypes=["float32"]),
    Row(through_floats, lambda x: [np.floor(x)] * 8, Fixed("a"), dtypes=["float32"]),
    Row(through_the_host, lambda x: [x, x], Fixed("a"), dtypes=["float32"]),
    Row(sampan.asarray, lambda x, copy: x, Finite("a"), copy=True),
]
REFUSALS = [Refusal(lambda x: x.mT, [3], says="mT: two axes")]
