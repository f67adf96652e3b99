"""Elementwise functions and activations give Paddle's values, shapes, types and gradients."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

generator = np.random.default_rng(0)
ARRAYS = {
    "x": generator.normal(size=(2, 4, 3, 6)) * 2,
    "y": generator.normal(size=(2, 4, 3, 6)),
    "row": generator.normal(size=6),
    "single": generator.normal(size=(3, 40)).astype("float32") * 2,
    "unit": generator.uniform(0.02, 0.98, (3, 6)),
    "large": generator.uniform(1.5, 9, (3, 6)),
    "shape_": generator.uniform(0.5, 9, (3, 6)),
    "slopes": generator.uniform(0, 1, 4),
    "odd_": np.array([np.nan, np.inf, -np.inf, 0, -0.0, 0.5, 1.5, -2.5], "float32"),
    "whole": generator.integers(-99, 99, (3, 6)),
    "small": generator.integers(1, 7, (3, 6)),
    "mask": generator.random((3, 6)) < 0.5,
}

PRELUDE = """
def layers(x, **settings):
    return [getattr(nn, name)(*arguments)(x) for name, arguments in settings.items()]

def in_place(x, names, *arguments):
    return [getattr(x.clone(), name + "_")(*arguments) for name in names.split()]

def evaluated(layer):
    layer.eval()
    return layer
"""

ORACLE = Oracle(
    """
    paddle.add(x, row, alpha=2), paddle.subtract(x, row, alpha=0.5), paddle.add_n([x, y, x])
    paddle.divide(whole, small, rounding_mode="trunc"), whole.divide(small, rounding_mode="floor")
    paddle.divide(x, y, rounding_mode="trunc"), paddle.scale(x, 2, 1, False, "tanh")
    x.reciprocal(), small.reciprocal(), +x, x.angle(), paddle.increment(whole[0, :1].clone(), 2.5)
    paddle.fmax(x, row), paddle.fmin(x, row), odd_.fmax(odd_ * 0), whole.fmin(small)
    paddle.heaviside(x.floor(), y), paddle.heaviside(whole, small)
    odd_.nan_to_num(), odd_.nan_to_num(1.0, 2.0, -3.0), x.nan_to_num()
    x.ceil(), x.trunc(), x.round(), x.round(2), (x * 99).round(-1), x.frac(), odd_.round()
    whole.ceil(), whole.trunc(), whole.round(), whole.frac()
    x // y, x % y, x % 1.5, 7 % x, x // 0.5, 7 // x, paddle.remainder(x, row)
    whole // small, whole % -small, whole // -3, whole % 3, 50 // small, 50 % small
    whole.gcd(small), whole.lcm(small)
    x.copysign(y), x.copysign(-1.0), whole.copysign(small - 3), x.signbit(), odd_[1:].signbit()
    odd_.nextafter(odd_ * 2 + 1), large.ldexp(small), whole.ldexp(small)
    large.detach().frexp()
    x.tan(), unit.asin(), unit.acos(), x.atan(), x.atan2(y), x.hypot(row), whole.tan()
    x.sinh(), x.cosh(), x.asinh(), large.acosh(), unit.atanh(), x.stanh(), x.stanh(0.5, 2.0)
    x.deg2rad(), x.rad2deg(), whole.deg2rad(), x.sinc(), single.sin(), single.cos(), single.erf()
    x.expm1(), large.log1p(), large.log2(), large.log10(), small.log2(), x.logaddexp(row)
    single.expm1(), single.abs().log1p(), x.sigmoid(), unit.logit(), unit.logit(0.25)
    unit.erfinv(), x.lgamma(), x.digamma(), large.polygamma(2), large.multigammaln(3)
    paddle.gammainc(shape_, large), paddle.gammaincc(shape_, large)
    x.i0(), x.i0e(), x.i1(), x.i1e()
    whole & small, whole | small, whole ^ small, ~whole, mask ^ mask[0], ~mask
    whole << small, whole >> small, whole << 2, 99 >> small, whole >> -small, whole << 64
    whole.astype("int8").bitwise_right_shift(small.astype("int8"), is_arithmetic=False)
    mask.logical_xor(mask[0]), odd_.isinf(), odd_.isposinf(), odd_.isneginf(), odd_.isreal()
    x.isclose(y, 0.5, 0.25), odd_.isclose(odd_), odd_.isclose(odd_, equal_nan=True)
    x.allclose(y), x.allclose(y, atol=99.0), x.equal_all(x), x.equal_all(y), x.equal_all(row)
    in_place(unit.detach(), "abs acos asin asinh atan atanh ceil cos cosh digamma erfinv exp floor")
    in_place(large.detach(), "acosh frac i0 lgamma log log10 log1p log2 neg reciprocal round rsqrt")
    in_place(unit.detach(), "logit nan_to_num sigmoid sin sinc sinh sqrt square tan tanh trunc")
    in_place(shape_, "copysign floor_divide gammainc gammaincc hypot remainder", shape_ * 0 + 0.5)
    in_place(whole, "bitwise_and bitwise_or bitwise_xor bitwise_left_shift gcd lcm", small)
    in_place(mask, "equal not_equal less_than greater_equal logical_and logical_xor", ~mask)
    in_place(large.detach(), "pow polygamma multigammaln", 2)
    paddle.where(mask)
    paddle.where_(mask, unit * 1, large), (x * 1).exp_(), (x * 1).lerp_(y, 0.25)
    F.elu(x, 0.5), F.celu(x, 2.0), F.selu(x), F.selu(x, 1.5, 2.0), F.swish(x), F.mish(x)
    F.softplus(x), F.softplus(x, 2, 3), F.log_sigmoid(x), F.softsign(x), F.tanhshrink(x)
    F.hardtanh(x, -2, 0.5), F.hardshrink(x, 1), F.softshrink(x, 1), F.thresholded_relu(x, 0.5, 2)
    F.gelu(single), F.gelu(single, "tanh"), F.silu(single), F.hardswish(single), F.mish(single)
    F.prelu(x, slopes), F.prelu(x, slopes[:1]), F.prelu(x, row, "NHWC"), F.rrelu(x, training=False)
    F.glu(x), F.glu(x, 1), F.swiglu(x), F.swiglu(x, y), F.maxout(x, 2), F.maxout(x, 3, -1)
    F.softmax(x, 1), F.log_softmax(x, 0), F.softmax(single), F.log_softmax(single, 0, "float64")
    paddle.softmax(x), paddle.softmax(x[0]), x.softmax(-1)
    F.gumbel_softmax(x * 1e9, 2, True).detach()
    F.relu_(x * 1), F.elu_(x * 1, 2), F.leaky_relu_(x * 1, 0.2), F.tanh_(x * 1), F.softmax_(x * 1)
    F.hardtanh_(x.detach() * 1), F.thresholded_relu_(x.detach() * 1), F.silu(x.detach() * 1, True)
    layers(x, ELU=[2], CELU=[2], SELU=[], Softplus=[2, 3], Hardtanh=[-2, 3], Hardshrink=[1])
    layers(x, Softshrink=[1], ThresholdedReLU=[0.5, 2], Maxout=[2], Softmax2D=[], LogSigmoid=[])
    layers(single, Mish=[], Swish=[], Softsign=[], Tanhshrink=[], PReLU=[40, 0.5], GLU=[1])
    evaluated(nn.RReLU(0.25, 0.5))(x), nn.Softmax2D()(x[0])
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
