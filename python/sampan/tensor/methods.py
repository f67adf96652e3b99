"""The functions that are also methods of a Tensor."""

from sampan.autograd import hooks
from sampan.device import moving
from sampan.framework import limits
from sampan.tensor import (
    conversion,
    creation,
    diagonals,
    gathering,
    grids,
    inplace,
    joining,
    logic,
    manipulation,
    math,
    rearranging,
    rebinding,
    reduction,
    scattering,
    slicing,
)


class Methods:
    """A base of `Tensor` that makes `x.f(...)` mean `f(x, ...)`."""

    __slots__ = ()

    # Gradients
    register_hook = hooks.register_hook
    retain_grads = hooks.retain_grads

    # Types
    bfloat16 = conversion.to_bfloat16
    bool = conversion.to_bool
    byte = conversion.to_uint8
    char = conversion.to_int8
    double = conversion.to_float64
    float = conversion.to_float32
    half = conversion.to_float16
    int = conversion.to_int32
    long = conversion.to_int64
    short = conversion.to_int16
    is_complex = limits.is_complex
    is_integer = limits.is_integer
    is_floating_point = limits.is_floating_point
    tolist = conversion.tolist
    type_as = conversion.type_as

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
    reshape = manipulation.reshape
    split = manipulation.split
    squeeze = manipulation.squeeze
    transpose = manipulation.transpose
    unsqueeze = manipulation.unsqueeze
    new_empty = creation.new_empty
    new_full = creation.new_full
    new_ones = creation.new_ones
    new_zeros = creation.new_zeros
    atleast_1d = manipulation.atleast_1d
    atleast_2d = manipulation.atleast_2d
    atleast_3d = manipulation.atleast_3d
    expand_as = manipulation.expand_as
    is_empty = manipulation.is_empty
    moveaxis = manipulation.moveaxis
    numel = manipulation.numel
    permute = manipulation.permute
    rank = manipulation.rank
    ravel = manipulation.ravel
    swapaxes = manipulation.swapaxes
    t = manipulation.t
    unflatten = manipulation.unflatten
    argwhere = gathering.argwhere
    gather = gathering.gather
    gather_nd = gathering.gather_nd
    index_sample = gathering.index_sample
    index_select = gathering.index_select
    masked_select = gathering.masked_select
    nonzero = gathering.nonzero
    shard_index = gathering.shard_index
    take = gathering.take
    take_along_axis = gathering.take_along_axis
    index_add = scattering.index_add
    index_add_ = scattering.index_add_
    index_fill = scattering.index_fill
    index_fill_ = scattering.index_fill_
    index_put = scattering.index_put
    index_put_ = scattering.index_put_
    masked_fill = scattering.masked_fill
    masked_fill_ = scattering.masked_fill_
    masked_scatter = scattering.masked_scatter
    masked_scatter_ = scattering.masked_scatter_
    put_along_axis = scattering.put_along_axis
    put_along_axis_ = scattering.put_along_axis_
    scatter = scattering.scatter
    scatter_ = scattering.scatter_
    scatter_add = scattering.scatter_add
    scatter_add_ = scattering.scatter_add_
    scatter_nd = scattering.scatter_nd
    scatter_nd_add = scattering.scatter_nd_add
    scatter_reduce = scattering.scatter_reduce
    select_scatter = scattering.select_scatter
    slice_scatter = scattering.slice_scatter
    as_strided = slicing.as_strided
    narrow = slicing.narrow
    slice = slicing.slice
    strided_slice = slicing.strided_slice
    unfold = slicing.unfold
    view = slicing.view
    view_as = slicing.view_as
    diag = diagonals.diag
    diag_embed = diagonals.diag_embed
    diagflat = diagonals.diagflat
    diagonal = diagonals.diagonal
    diagonal_scatter = diagonals.diagonal_scatter
    fill_diagonal_ = diagonals.fill_diagonal_
    fill_diagonal_tensor = diagonals.fill_diagonal_tensor
    fill_diagonal_tensor_ = diagonals.fill_diagonal_tensor_
    tril = diagonals.tril
    tril_ = diagonals.tril_
    triu = diagonals.triu
    triu_ = diagonals.triu_
    chunk = joining.chunk
    dsplit = joining.dsplit
    hsplit = joining.hsplit
    tensor_split = joining.tensor_split
    unbind = joining.unbind
    unstack = joining.unstack
    vsplit = joining.vsplit
    flip = rearranging.flip
    repeat = rearranging.repeat
    repeat_interleave = rearranging.repeat_interleave
    roll = rearranging.roll
    rot90 = rearranging.rot90
    tile = rearranging.tile
    combinations = grids.combinations
    vander = grids.vander
    cast_ = rebinding.cast_
    flatten_ = rebinding.flatten_
    reshape_ = rebinding.reshape_
    resize_ = rebinding.resize_
    squeeze_ = rebinding.squeeze_
    t_ = rebinding.t_
    transpose_ = rebinding.transpose_
    unsqueeze_ = rebinding.unsqueeze_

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
