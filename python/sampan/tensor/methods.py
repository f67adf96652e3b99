"""The functions that are also methods of a Tensor."""

from sampan.autograd import hooks
from sampan.device import moving
from sampan.framework import limits
from sampan.tensor import (
    bitwise,
    contraction,
    conversion,
    creation,
    cumulative,
    decompositions,
    diagonals,
    gathering,
    grids,
    histograms,
    inplace,
    inplace_elementwise,
    joining,
    logic,
    manipulation,
    math,
    norms,
    products,
    quantiles,
    random,
    rearranging,
    rebinding,
    reduction,
    rounding,
    scattering,
    sets,
    slicing,
    sorting,
    special,
    systems,
    trigonometry,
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
    increment = inplace.increment
    abs_ = inplace_elementwise.abs_
    acos_ = inplace_elementwise.acos_
    acosh_ = inplace_elementwise.acosh_
    asin_ = inplace_elementwise.asin_
    asinh_ = inplace_elementwise.asinh_
    atan_ = inplace_elementwise.atan_
    atanh_ = inplace_elementwise.atanh_
    bitwise_and_ = inplace_elementwise.bitwise_and_
    bitwise_left_shift_ = inplace_elementwise.bitwise_left_shift_
    bitwise_not_ = inplace_elementwise.bitwise_not_
    bitwise_or_ = inplace_elementwise.bitwise_or_
    bitwise_right_shift_ = inplace_elementwise.bitwise_right_shift_
    bitwise_xor_ = inplace_elementwise.bitwise_xor_
    ceil_ = inplace_elementwise.ceil_
    copysign_ = inplace_elementwise.copysign_
    cos_ = inplace_elementwise.cos_
    cosh_ = inplace_elementwise.cosh_
    digamma_ = inplace_elementwise.digamma_
    equal_ = inplace_elementwise.equal_
    erf_ = inplace_elementwise.erf_
    erfinv_ = inplace_elementwise.erfinv_
    exp_ = inplace_elementwise.exp_
    expm1_ = inplace_elementwise.expm1_
    floor_ = inplace_elementwise.floor_
    floor_divide_ = inplace_elementwise.floor_divide_
    frac_ = inplace_elementwise.frac_
    gammainc_ = inplace_elementwise.gammainc_
    gammaincc_ = inplace_elementwise.gammaincc_
    gcd_ = inplace_elementwise.gcd_
    greater_equal_ = inplace_elementwise.greater_equal_
    greater_than_ = inplace_elementwise.greater_than_
    hypot_ = inplace_elementwise.hypot_
    i0_ = inplace_elementwise.i0_
    lcm_ = inplace_elementwise.lcm_
    ldexp_ = inplace_elementwise.ldexp_
    lerp_ = inplace_elementwise.lerp_
    less_equal_ = inplace_elementwise.less_equal_
    less_than_ = inplace_elementwise.less_than_
    lgamma_ = inplace_elementwise.lgamma_
    log10_ = inplace_elementwise.log10_
    log1p_ = inplace_elementwise.log1p_
    log2_ = inplace_elementwise.log2_
    log_ = inplace_elementwise.log_
    logical_and_ = inplace_elementwise.logical_and_
    logical_not_ = inplace_elementwise.logical_not_
    logical_or_ = inplace_elementwise.logical_or_
    logical_xor_ = inplace_elementwise.logical_xor_
    logit_ = inplace_elementwise.logit_
    multigammaln_ = inplace_elementwise.multigammaln_
    nan_to_num_ = inplace_elementwise.nan_to_num_
    neg_ = inplace_elementwise.neg_
    not_equal_ = inplace_elementwise.not_equal_
    polygamma_ = inplace_elementwise.polygamma_
    pow_ = inplace_elementwise.pow_
    reciprocal_ = inplace_elementwise.reciprocal_
    remainder_ = inplace_elementwise.remainder_
    round_ = inplace_elementwise.round_
    rsqrt_ = inplace_elementwise.rsqrt_
    sigmoid_ = inplace_elementwise.sigmoid_
    sin_ = inplace_elementwise.sin_
    sinc_ = inplace_elementwise.sinc_
    sinh_ = inplace_elementwise.sinh_
    sqrt_ = inplace_elementwise.sqrt_
    square_ = inplace_elementwise.square_
    tan_ = inplace_elementwise.tan_
    tanh_ = inplace_elementwise.tanh_
    trunc_ = inplace_elementwise.trunc_
    where_ = inplace_elementwise.where_

    # Linear algebra
    tensordot = contraction.tensordot
    cholesky = decompositions.cholesky
    eigvalsh = decompositions.eigvalsh
    householder_product = decompositions.householder_product
    lu = decompositions.lu
    lu_unpack = decompositions.lu_unpack
    ormqr = decompositions.ormqr
    pca_lowrank = decompositions.pca_lowrank
    qr = decompositions.qr
    svd_lowrank = decompositions.svd_lowrank
    cdist = norms.cdist
    cond = norms.cond
    corrcoef = norms.corrcoef
    cov = norms.cov
    dist = norms.dist
    norm = norms.norm
    renorm = norms.renorm
    renorm_ = norms.renorm_
    addmm = products.addmm
    addmm_ = products.addmm_
    baddbmm = products.baddbmm
    baddbmm_ = products.baddbmm_
    bmm = products.bmm
    cross = products.cross
    dot = products.dot
    inner = products.inner
    kron = products.kron
    matrix_transpose = products.matrix_transpose
    mm = products.mm
    mv = products.mv
    outer = products.outer
    trace = products.trace
    cholesky_inverse = systems.cholesky_inverse
    cholesky_solve = systems.cholesky_solve
    inverse = systems.inverse
    lstsq = systems.lstsq
    matrix_power = systems.matrix_power
    pinv = systems.pinv
    slogdet = systems.slogdet
    solve = systems.solve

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
    allclose = logic.allclose
    equal_all = logic.equal_all
    isclose = logic.isclose
    isinf = logic.isinf
    isneginf = logic.isneginf
    isposinf = logic.isposinf
    isreal = logic.isreal
    logical_xor = logic.logical_xor
    bitwise_and = bitwise.bitwise_and
    bitwise_left_shift = bitwise.bitwise_left_shift
    bitwise_not = bitwise.bitwise_not
    bitwise_or = bitwise.bitwise_or
    bitwise_right_shift = bitwise.bitwise_right_shift
    bitwise_xor = bitwise.bitwise_xor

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
    add_n = math.add_n
    angle = math.angle
    fmax = math.fmax
    fmin = math.fmin
    heaviside = math.heaviside
    imag = math.imag
    nan_to_num = math.nan_to_num
    positive = math.positive
    real = math.real
    reciprocal = math.reciprocal
    softmax = math.softmax
    ceil = rounding.ceil
    copysign = rounding.copysign
    floor_divide = rounding.floor_divide
    frac = rounding.frac
    frexp = rounding.frexp
    gcd = rounding.gcd
    lcm = rounding.lcm
    ldexp = rounding.ldexp
    nextafter = rounding.nextafter
    remainder = rounding.remainder
    round = rounding.round
    signbit = rounding.signbit
    trunc = rounding.trunc
    acos = trigonometry.acos
    acosh = trigonometry.acosh
    asin = trigonometry.asin
    asinh = trigonometry.asinh
    atan = trigonometry.atan
    atan2 = trigonometry.atan2
    atanh = trigonometry.atanh
    cosh = trigonometry.cosh
    deg2rad = trigonometry.deg2rad
    hypot = trigonometry.hypot
    rad2deg = trigonometry.rad2deg
    sinc = trigonometry.sinc
    sinh = trigonometry.sinh
    stanh = trigonometry.stanh
    tan = trigonometry.tan
    digamma = special.digamma
    erfinv = special.erfinv
    expm1 = special.expm1
    gammainc = special.gammainc
    gammaincc = special.gammaincc
    i0 = special.i0
    i0e = special.i0e
    i1 = special.i1
    i1e = special.i1e
    lgamma = special.lgamma
    log10 = special.log10
    log1p = special.log1p
    log2 = special.log2
    logaddexp = special.logaddexp
    logit = special.logit
    multigammaln = special.multigammaln
    polygamma = special.polygamma
    sigmoid = special.sigmoid

    # Reductions
    all = reduction.all
    amax = reduction.amax
    amin = reduction.amin
    any = reduction.any
    argmax = reduction.argmax
    argmin = reduction.argmin
    count_nonzero = reduction.count_nonzero
    logsumexp = reduction.logsumexp
    max = reduction.max
    mean = reduction.mean
    min = reduction.min
    nanmean = reduction.nanmean
    nansum = reduction.nansum
    prod = reduction.prod
    reduce_as = reduction.reduce_as
    std = reduction.std
    sum = reduction.sum
    var = reduction.var

    # Ordering and statistics
    argsort = sorting.argsort
    bincount = histograms.bincount
    bucketize = sorting.bucketize
    cummax = cumulative.cummax
    cummin = cumulative.cummin
    cumprod = cumulative.cumprod
    cumprod_ = cumulative.cumprod_
    cumsum = cumulative.cumsum
    cumsum_ = cumulative.cumsum_
    cumulative_trapezoid = cumulative.cumulative_trapezoid
    diff = cumulative.diff
    histogram = histograms.histogram
    histogram_bin_edges = histograms.histogram_bin_edges
    histogramdd = histograms.histogramdd
    isin = sorting.isin
    kthvalue = sorting.kthvalue
    logcumsumexp = cumulative.logcumsumexp
    median = quantiles.median
    mode = sorting.mode
    msort = sorting.msort
    nanmedian = quantiles.nanmedian
    nanquantile = quantiles.nanquantile
    quantile = quantiles.quantile
    sort = sorting.sort
    topk = sorting.topk
    trapezoid = cumulative.trapezoid
    unique = sets.unique
    unique_consecutive = sets.unique_consecutive

    # Random numbers
    bernoulli_ = random.bernoulli_
    cauchy_ = random.cauchy_
    exponential_ = random.exponential_
    geometric_ = random.geometric_
    log_normal_ = random.log_normal_
    multinomial = random.multinomial
    normal_ = random.normal_
    random_ = random.random_
    uniform_ = random.uniform_

    # Linear algebra
