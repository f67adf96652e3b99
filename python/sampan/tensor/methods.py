"""The functions that are also methods of a Tensor."""

from sampan.device import moving
from sampan.tensor import (
    inplace,
    logic,
    manipulation,
    math,
    reduction,
)


class Methods:
    """A base of `Tensor` that makes `x.f(...)` mean `f(x, ...)`."""

    __slots__ = ()

    # Devices
    cpu = moving.cpu
    cuda = moving.cuda
    to = moving.to

    # In place
    add_ = inplace.add_
    clip_ = inplace.clip_
    divide_ = inplace.divide_
    fill_ = inplace.fill_
    multiply_ = inplace.multiply_
    scale_ = inplace.scale_
    set_value = inplace.set_value
    subtract_ = inplace.subtract_
    zero_ = inplace.zero_

    # Logic
    equal = logic.equal
    greater_equal = logic.greater_equal
    greater_than = logic.greater_than
    isfinite = logic.isfinite
    isnan = logic.isnan
    less_equal = logic.less_equal
    less_than = logic.less_than
    logical_and = logic.logical_and
    logical_not = logic.logical_not
    logical_or = logic.logical_or
    not_equal = logic.not_equal
    where = logic.where

    # Shapes and indexing
    broadcast_to = manipulation.broadcast_to
    cast = manipulation.cast
    clone = manipulation.clone
    expand = manipulation.broadcast_to
    flatten = manipulation.flatten
    gather = manipulation.gather
    reshape = manipulation.reshape
    split = manipulation.split
    squeeze = manipulation.squeeze
    take_along_axis = manipulation.take_along_axis
    transpose = manipulation.transpose
    unsqueeze = manipulation.unsqueeze

    # Mathematics
    abs = math.abs
    add = math.add
    clip = math.clip
    cos = math.cos
    divide = math.divide
    erf = math.erf
    exp = math.exp
    floor = math.floor
    lerp = math.lerp
    log = math.log
    matmul = math.matmul
    maximum = math.maximum
    minimum = math.minimum
    multiply = math.multiply
    neg = math.neg
    pow = math.pow
    rsqrt = math.rsqrt
    scale = math.scale
    sign = math.sign
    sin = math.sin
    sqrt = math.sqrt
    square = math.square
    subtract = math.subtract
    tanh = math.tanh

    # Reductions
    all = reduction.all
    any = reduction.any
    argmax = reduction.argmax
    argmin = reduction.argmin
    max = reduction.max
    mean = reduction.mean
    min = reduction.min
    std = reduction.std
    sum = reduction.sum
    var = reduction.var

    # Ordering and statistics

    # Random numbers

    # Linear algebra
