"""Rows for the less common elementwise functions and activations, and their in-place forms."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

import sampan
from op_table_elementwise import sigmoid
from op_table_reduce import softmax
from op_table_rows import SEED, WIDE, Data, Finite, Fixed, Mask, Positive, Refusal, Row
from sampan.nn import functional as F

MIXED = (*WIDE, "int32")
ONCE = ("float32",)
UNIT = Data("nb", -0.95, 0.95)


@dataclass
class Whole:
    """Integers of one type, whatever the type under test."""

    axes: str
    low: int = -9
    high: int = 9
    dtype: str = "int8"

    def draw(self, generator, shape, sizes, dtype):
        return generator.integers(self.low, self.high, shape, self.dtype)


def each(*functions):
    """One function of all the results, for functions that share their operands."""

    def together(*operands):
        return [function(*operands) for function in functions]

    together.__name__ = functions[0].__name__
    return together


def on_copies(x, y, mask, forms):
    """Each in-place form's result, read from the tensor that it overwrote."""
    results = []
    for form, settings in forms:
        target = x.clone()
        assert form(target, *(y if setting is ... else setting for setting in settings)) is target
        results.append(target)
    return [*results, sampan.where_(mask, x.clone(), y)]


def in_place_row(forms, x, y, **options):
    """`forms` has each function, its reference and its arguments, with `...` for y."""

    def in_place(x, y, mask):
        return on_copies(x, y, mask, [(form, rest) for form, _, *rest in forms])

    def reference(x, y, mask):
        results = [f(x, *(y if one is ... else one for one in rest)) for _, f, *rest in forms]
        return [result.astype(x.dtype) for result in (*results, np.where(mask, x, y))]

    return Row(in_place, reference, x, y, Mask("nb"), **options)


def row(function, reference, *operands, dtypes=WIDE, **settings):
    return Row(function, reference, *(operands or ["nb"]), dtypes=dtypes, **settings)


def rounded(function):
    return lambda x: function(x).astype(x.dtype)


def frac(x):
    return x - rounded(np.trunc)(x)


def polygamma(x, n):
    return special.polygamma(n, x)


def multigammaln(x, p):
    terms = sum(special.gammaln(x - i / 2) for i in range(p))
    return terms + p * (p - 1) / 4 * math.log(math.pi)


def logical_right_shift(x, y, is_arithmetic):
    unsigned = f"u{x.itemsize}"
    return (x.astype(unsigned) >> y.astype(unsigned)).astype(x.dtype)


def division_operators(x, y):
    return x // y, x % y, x // 2, x % 3, 7 // y, 7 % y, +x


def bit_operators(x, y):
    return x & y, x | y, x ^ y, ~x, x << y, x >> y, 5 & x, 5 | x, 5 ^ x, 1 << y, 99 >> y


def truncated_quotient(x, y, rounding_mode):
    return np.trunc(x / y).astype(x.dtype)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def softplus(x, beta=1, threshold=20):
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


def leaky_relu(x, slope):
    return np.where(x > 0, x, x * slope)


def thresholded_relu(x, threshold, value):
    return np.where(x <= threshold, value, x)


def draws_like(x):
    sampan.seed(SEED)
    return sampan.rand(x.shape, "float32").numpy().astype("float64")


def gumbel_softmax(x, temperature):
    return softmax((x - np.log(-np.log(draws_like(x)))) / temperature)


def glu(x, axis):
    values, gates = np.split(x, 2, axis)
    return values * sigmoid(gates)


def maxout(x, groups):
    return x.reshape(len(x), x.shape[1] // groups, groups, x.shape[2]).max(2)


def one_element(x):
    return sampan.increment(x.clone(), 2.5)


def gradient_records(x, y):
    """The rows of elementwise.inc that only gradients call, so that theirs are checked too."""
    engine = sampan._engine
    return [
        *(getattr(engine, f"{op}_grad")(y, x) for op in ("sigmoid", "tanh", "silu", "gelu")),
        engine.hardswish_grad(y, x),
        engine.softplus_grad(y, x, 2.0),
        engine.elu_grad(y, x, y),
        engine.leaky_relu_grad(y, x, y),
        engine.pow_grad(x, y, x),
    ]


def slopes(x, y):
    normal = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return [
        y * x * (1 - x),
        y * (1 - x * x),
        y * sigmoid(x) * (1 + x * sigmoid(-x)),
        y * (special.ndtr(x) + x * normal),
        y * np.where(abs(x) < 3, x / 3 + 0.5, x > 0),
        y * np.where(x > 2, 1, sigmoid(x)),
        y * np.where(x > 0, 1, y * np.exp(x)),
        y * np.where(x < 0, y, 1),
        x * x * y ** (x - 1),
    ]


REAL_FORMS = [
    (sampan.abs_, np.abs),
    (sampan.neg_, np.negative),
    (sampan.square_, np.square),
    (sampan.sqrt_, np.sqrt),
    (sampan.rsqrt_, lambda x: x**-0.5),
    (sampan.reciprocal_, np.reciprocal),
    (sampan.exp_, np.exp),
    (sampan.expm1_, np.expm1),
    (sampan.log_, np.log),
    (sampan.log1p_, np.log1p),
    (sampan.log2_, np.log2),
    (sampan.log10_, np.log10),
    (sampan.sin_, np.sin),
    (sampan.cos_, np.cos),
    (sampan.tan_, np.tan),
    (sampan.asin_, np.arcsin),
    (sampan.acos_, np.arccos),
    (sampan.atan_, np.arctan),
    (sampan.sinh_, np.sinh),
    (sampan.cosh_, np.cosh),
    (sampan.tanh_, np.tanh),
    (sampan.asinh_, np.arcsinh),
    (sampan.atanh_, np.arctanh),
    (lambda x: sampan.acosh_(x.add_(2)), lambda x: np.arccosh(x + 2)),
    (sampan.sinc_, np.sinc),
    (sampan.floor_, np.floor),
    (sampan.ceil_, np.ceil),
    (sampan.trunc_, np.trunc),
    (sampan.round_, np.rint),
    (sampan.frac_, frac),
    (sampan.erf_, special.erf),
    (sampan.erfinv_, special.erfinv),
    (sampan.lgamma_, special.gammaln),
    (sampan.digamma_, special.digamma),
    (sampan.polygamma_, polygamma, 1),
    (sampan.multigammaln_, multigammaln, 2),
    (sampan.i0_, special.i0),
    (sampan.sigmoid_, sigmoid),
    (sampan.logit_, special.logit),
    (sampan.nan_to_num_, np.nan_to_num),
    (sampan.pow_, np.power, ...),
    (sampan.hypot_, np.hypot, ...),
    (sampan.copysign_, np.copysign, -1),
    (sampan.ldexp_, np.ldexp, 3),
    (sampan.remainder_, np.remainder, 0.25),
    (sampan.floor_divide_, np.floor_divide, 0.25),
    (sampan.lerp_, lambda x, y, weight: x + weight * (y - x), ..., 0.25),
    (F.relu_, lambda x: np.maximum(x, 0)),
    (F.leaky_relu_, leaky_relu, 0.2),
    (F.thresholded_relu_, thresholded_relu, 0.75, 2.0),
    (F.elu_, elu),
    (F.hardtanh_, np.clip, 0.625, 0.75),
    (F.softmax_, softmax),
    (lambda x: F.silu(x, inplace=True), lambda x: x * sigmoid(x)),
]
GAMMA_FORMS = [(sampan.gammainc_, special.gammainc, 2), (sampan.gammaincc_, special.gammaincc, 2)]
WHOLE_FORMS = [
    (sampan.gcd_, np.gcd, ...),
    (sampan.lcm_, np.lcm, ...),
    (sampan.bitwise_and_, np.bitwise_and, ...),
    (sampan.bitwise_or_, np.bitwise_or, ...),
    (sampan.bitwise_xor_, np.bitwise_xor, ...),
    (sampan.bitwise_not_, np.invert),
    (sampan.bitwise_left_shift_, np.left_shift, ...),
    (sampan.bitwise_right_shift_, np.right_shift, ...),
    (sampan.equal_, np.equal, ...),
    (sampan.not_equal_, np.not_equal, ...),
    (sampan.less_than_, np.less, ...),
    (sampan.less_equal_, np.less_equal, ...),
    (sampan.greater_than_, np.greater, ...),
    (sampan.greater_equal_, np.greater_equal, ...),
    (sampan.logical_and_, np.logical_and, ...),
    (sampan.logical_or_, np.logical_or, ...),
    (sampan.logical_xor_, np.logical_xor, ...),
    (sampan.logical_not_, np.logical_not),
]

ROWS = [
    row(sampan.add, lambda x, y, alpha: x + alpha * y, "nb", "b", alpha=2),
    row(sampan.subtract, lambda x, y, alpha: x - alpha * y, "nb", "b", alpha=2),
    row(
        sampan.divide,
        truncated_quotient,
        Finite("nb", -9, 9),
        Fixed("b"),
        dtypes=("int32",),
        rounding_mode="trunc",
    ),
    row(lambda x, y: sampan.add_n([x, y, x]), lambda x, y: x + y + x, "nb", "nb"),
    row(one_element, lambda x: x + 2.5, "1"),
    row(sampan.reciprocal, lambda x: 1 / x, Positive("nb"), dtypes=MIXED),
    row(each(sampan.fmax, sampan.fmin), each(np.fmax, np.fmin), "nb", "b", dtypes=MIXED),
    row(sampan.heaviside, np.heaviside, "nb", "b"),
    row(sampan.nan_to_num, np.nan_to_num, nan=1.0, posinf=7.0, neginf=-7.0),
    row(each(sampan.positive, sampan.real, sampan.imag), each(np.positive, np.real, np.imag)),
    row(sampan.angle, lambda x: np.pi * np.heaviside(-x, 0)),
    row(sampan.softmax, lambda x: softmax(x, 0), "nab"),
    row(
        each(sampan.ceil, sampan.trunc, sampan.round, sampan.frac),
        each(*map(rounded, (np.ceil, np.trunc, np.rint)), frac),
        dtypes=MIXED,
    ),
    row(sampan.round, np.round, Data("nb", -900, 900), decimals=-1),
    row(sampan.floor_divide, np.floor_divide, "nb", Data("b", -3, -1), dtypes=MIXED),
    row(sampan.remainder, np.remainder, "nb", Data("b", -3, -1), dtypes=MIXED),
    row(
        division_operators,
        division_operators,
        "nb",
        Positive("b"),
        dtypes=("float32", "int64", "int8", "uint8"),
    ),
    row(
        each(sampan.gcd, sampan.lcm),
        each(np.gcd, np.lcm),
        Whole("nb", -12, 11),
        Whole("b", -9, 9),
        dtypes=ONCE,
    ),
    row(sampan.copysign, np.copysign, "nb", Finite("b")),
    row(sampan.signbit, np.signbit, dtypes=MIXED),
    row(sampan.nextafter, np.nextafter, Finite("nb"), Finite("b")),
    row(sampan.ldexp, lambda x, y: x * 2**y, "nb", "b"),
    row(sampan.frexp, lambda x: [part.astype(x.dtype) for part in np.frexp(x)]),
    row(sampan.tan, np.tan, Data("nb", -1.5, 1.5)),
    row(each(sampan.asin, sampan.acos, sampan.atanh), each(np.arcsin, np.arccos, np.arctanh), UNIT),
    row(
        each(sampan.atan, sampan.sinh, sampan.cosh, sampan.asinh),
        each(np.arctan, np.sinh, np.cosh, np.arcsinh),
        dtypes=MIXED,
    ),
    row(sampan.acosh, np.arccosh, Data("nb", 1.1, 9)),
    row(sampan.atan2, np.arctan2, "nb", "b"),
    row(sampan.hypot, np.hypot, "nb", "b"),
    row(each(sampan.deg2rad, sampan.rad2deg), each(np.deg2rad, np.rad2deg), dtypes=MIXED),
    row(sampan.stanh, lambda x: 1.7159 * np.tanh(0.67 * x)),
    row(sampan.sinc, np.sinc),
    row(sampan.expm1, np.expm1, dtypes=MIXED),
    row(
        each(sampan.log1p, sampan.log2, sampan.log10),
        each(np.log1p, np.log2, np.log10),
        Positive("nb"),
        dtypes=MIXED,
    ),
    row(sampan.logaddexp, np.logaddexp, "nb", "b"),
    row(
        sampan.logit,
        lambda x, eps: special.logit(x.clip(eps, 1 - eps)),
        Data("nb", 0, 1),
        eps=0.125,
    ),
    row(sampan.erfinv, special.erfinv, UNIT),
    row(
        each(sampan.lgamma, sampan.digamma),
        each(special.gammaln, special.digamma),
        Finite("nb", 0.25, 30),
    ),
    row(sampan.polygamma, polygamma, Finite("nb", -1.75, -1.25), n=2),
    row(sampan.multigammaln, multigammaln, Finite("nb", 1.5, 9), p=3),
    row(sampan.gammainc, special.gammainc, Fixed("b", 0.25, 20), Data("nb", 0.25, 30)),
    row(sampan.gammaincc, special.gammaincc, Fixed("b", 0.25, 20), Data("nb", 0.25, 30)),
    row(each(sampan.i0, sampan.i1), each(special.i0, special.i1), Finite("nb")),
    row(each(sampan.i0e, sampan.i1e), each(special.i0e, special.i1e), Data("nb", -40, 40)),
    row(
        each(sampan.bitwise_and, sampan.bitwise_or, sampan.bitwise_xor, sampan.bitwise_left_shift),
        each(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.left_shift),
        Whole("nb", -99, 99),
        Whole("b", -2, 70),
        dtypes=ONCE,
    ),
    row(sampan.bitwise_not, np.invert, Whole("nb", 0, 256, "uint8"), dtypes=ONCE),
    row(
        sampan.bitwise_right_shift,
        logical_right_shift,
        Whole("nb", -99, 99),
        Whole("b", -2, 9),
        dtypes=ONCE,
        is_arithmetic=False,
    ),
    row(
        bit_operators,
        bit_operators,
        Whole("nb", -(2**62), 2**62, "int64"),
        Whole("b", -2, 70, "int64"),
        dtypes=ONCE,
    ),
    row(sampan.logical_xor, np.logical_xor, "nb", "b", dtypes=("float32", "int8", "bool")),
    row(
        each(sampan.isinf, sampan.isposinf, sampan.isneginf, sampan.isreal),
        each(np.isinf, np.isposinf, np.isneginf, np.isreal),
        dtypes=MIXED,
    ),
    row(sampan.isclose, np.isclose, "nb", "b", dtypes=MIXED, rtol=0.25, atol=1, equal_nan=True),
    row(sampan.allclose, np.allclose, "nb", "b", atol=7),
    row(
        lambda x, y: [x.equal_all(x), x.equal_all(y)],
        lambda x, y: [np.array_equal(x, x), False],
        "nb",
        "b",
    ),
    row(F.prelu, lambda x, weight: leaky_relu(x, weight[:, None]), "nab", "a"),
    row(F.rrelu, lambda x: leaky_relu(x, 1 / 8 + draws_like(x) * 5 / 24), dtypes=ONCE),
    row(F.thresholded_relu, thresholded_relu, threshold=0.5, value=-2.0),
    row(F.elu, elu, alpha=0.5),
    row(F.celu, lambda x, alpha: elu(x / alpha) * alpha, alpha=0.5),
    row(F.selu, lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    row(F.swish, lambda x: x * sigmoid(x)),
    row(F.mish, lambda x: x * np.tanh(softplus(x))),
    row(F.log_sigmoid, lambda x: -np.logaddexp(0, -x)),
    row(F.softplus, softplus, beta=2, threshold=5),
    row(F.softsign, lambda x: x / (1 + abs(x))),
    row(F.tanhshrink, lambda x: x - np.tanh(x)),
    row(F.hardtanh, np.clip, min=-2.0, max=3.0),
    row(F.hardshrink, lambda x: np.where(abs(x) < 0.5, 0, x)),
    row(F.softshrink, lambda x: np.sign(x) * np.maximum(abs(x) - 0.5, 0)),
    row(F.glu, glu, "ncb", axis=1),
    row(F.swiglu, lambda x: x[:, : x.shape[1] // 2] * glu(np.roll(x, x.shape[1] // 2, 1), 1), "nc"),
    row(F.maxout, maxout, "nck", groups=2),
    row(F.gumbel_softmax, gumbel_softmax, dtypes=ONCE, temperature=2.0),
    row(gradient_records, slopes, Finite("nb"), Finite("nb", 0.5, 2)),
    in_place_row(REAL_FORMS, Finite("nb", 0.55, 0.95), Finite("b", 1, 2), dtypes=WIDE),
    in_place_row(GAMMA_FORMS, Fixed("nb"), Fixed("b"), dtypes=WIDE),
    in_place_row(WHOLE_FORMS, Whole("nb"), Whole("b", 0, 4), dtypes=ONCE),
]

REFUSALS = [
    Refusal(sampan.divide, [2], [2], says="divide: rounding_mode", rounding_mode="up"),
    Refusal(lambda x, y: sampan.add_n([x, y]), [2], [1], says="add_n: shapes differ"),
    Refusal(sampan.increment, [2], says="increment: one element"),
    Refusal(sampan.scale, [2], says="scale: act must", act="add"),
    Refusal(sampan.gcd, [2], [2], says="gcd: expected integers", error=TypeError),
    Refusal(sampan.floor_divide, ([2], "int32"), says="floor_divide: divided by zero", y=0),
    Refusal(sampan.round, ([2], "int32"), says="round: need floats", error=TypeError, decimals=-1),
    Refusal(sampan.nextafter, ([2], "float16"), says="nextafter: float16", error=TypeError, y=1),
    Refusal(sampan.polygamma, [2], says="polygamma: not -1", n=-1),
    Refusal(sampan.multigammaln, [2], says="multigammaln: not 0", p=0),
    Refusal(sampan.logit, [2], says="logit: eps must", eps=0.75),
    Refusal(sampan.bitwise_not, ([2], "int8"), ([2], "int32"), says="bitwise: out must"),
    Refusal(F.prelu, [2, 3], [2], says="prelu: one for each channel"),
    Refusal(F.rrelu, [2], says="rrelu: lower <= upper", lower=0.5),
    Refusal(F.celu, [2], says="celu: not be zero", alpha=0),
    Refusal(F.softplus, [2], says="softplus: not be zero", beta=0),
    Refusal(F.gelu, [2], says="gelu: approximate must", approximate="erf"),
    Refusal(F.hardtanh, [2], says="hardtanh: above max", min=2),
    Refusal(F.softshrink, [2], says="softshrink: negative", threshold=-1),
    Refusal(F.glu, [3], says="glu: even size"),
    Refusal(F.maxout, [1, 3, 1, 1], says="maxout: runs of 2", groups=2),
    Refusal(F.gumbel_softmax, [2], says="gumbel_softmax: not positive", temperature=0),
]
