"""What the table's random operands cannot show: corners, and the ends of each type's range."""

import itertools

import numpy as np
import pytest

import sampan
from op_table_elementwise import erf, sigmoid
from op_table_rows import ALL
from sampan.nn import functional as F

CURVES = [
    (sampan.exp, np.exp),
    (sampan.log, np.log),
    (sampan.tanh, np.tanh),
    (sampan.sqrt, np.sqrt),
    (sampan.rsqrt, lambda x: 1 / np.sqrt(x)),
    (sampan.sin, np.sin),
    (sampan.cos, np.cos),
    (sampan.erf, erf),
    (sampan.floor, np.floor),
    (F.sigmoid, sigmoid),
    (sampan.expm1, np.expm1),
    (sampan.log1p, np.log1p),
    (sampan.ceil, np.ceil),
    (sampan.trunc, np.trunc),
    (sampan.round, np.rint),
    (F.log_sigmoid, lambda x: -np.logaddexp(0, -x)),
]


@pytest.mark.parametrize(("function", "reference"), CURVES, ids=[f.__name__ for f, _ in CURVES])
def test_curves_are_accurate_over_all_of_float32(function, reference):
    every_binade = np.arange(0, 2**32, 40_009, "int64").astype("uint32").view("float32")
    x = np.concatenate([every_binade, np.linspace(-105, 105, 20_001, dtype="float32")])
    with np.errstate(all="ignore"):
        expected = reference(x.astype("float64")).astype("float32")
    actual = function(sampan.to_tensor(x)).numpy()
    np.testing.assert_allclose(actual, expected, 5e-7, np.finfo("float32").tiny)


@pytest.mark.parametrize("exponent", [0.5, 1.5, -0.75, 2, -3, 40.25, 1e30, np.inf, np.nan])
def test_powers_are_accurate_over_all_of_float32_whatever_their_neighbours(exponent):
    x = np.arange(0, 2**32, 40_009, "int64").astype("uint32").view("float32")
    with np.errstate(all="ignore"):
        expected = (x.astype("float64") ** np.full(x.shape, exponent, "float32")).astype("float32")
    actual = (sampan.to_tensor(x) ** exponent).numpy()
    np.testing.assert_allclose(actual, expected, 1.2e-7, 2e-45)
    order = np.random.default_rng(0).permutation(x.size)
    np.testing.assert_array_equal(sampan.to_tensor(x[order]) ** exponent, actual[order])


@pytest.mark.parametrize(
    ("function", "x", "slopes"),
    [
        (F.relu, [0], [0]),
        (F.relu6, [0, 6], [0, 0]),
        (F.leaky_relu, [0], [1]),
        (F.hardswish, [-3, 3], [0, 1]),
        (F.hardtanh, [-1, 1], [0, 0]),
        (F.hardshrink, [-0.5, 0.5], [1, 1]),
        (F.softshrink, [-0.5, 0.5], [0, 0]),
        (lambda x: F.elu(x, 2), [0, 1000], [2, 1]),
        (F.celu, [0, 1000], [1, 1]),
        (F.softplus, [-1000, 0, 1000], [0, 0.5, 1]),
        (F.silu, [-1000, 0, 1000], [0, 0.5, 1]),
        (F.gelu, [-1000, 0, 1000], [0, 0.5, 1]),
        (lambda x: F.prelu(x, sampan.to_tensor([0.25])), [0], [0.25]),
        (lambda x: F.maxout(x.reshape([1, 2]), 2), [1, 1], [1, 0]),
        (lambda x: x.fmax(1), [1, np.nan], [1, 0]),
        (sampan.sinc, [0], [0]),
        (sampan.i1, [0], [0.5]),
        (sampan.abs, [0], [0]),
        (lambda x: x.clip(0, 2), [-1, 0, 2, 3], [0, 1, 1, 0]),
        (lambda x: x.clip(min=0), [-1, 0, np.inf], [0, 1, 1]),
        (lambda x: x.maximum(1), [0, 1, 2], [0, 0.5, 1]),
        (lambda x: x.minimum(x), [1], [1]),
        (sampan.max, [2, 1, 2], [0.5, 0, 0.5]),
        (lambda x: x**0, [0, 2], [0, 0]),
        (lambda x: x**3, [-2, 0], [12, 0]),
        (lambda x: 0**x, [1, 2], [0, 0]),
        (lambda x: F.max_pool2d(x.reshape([1, 1, 2, 2]), 2), [1, 3, 3, 3], [0, 1, 0, 0]),
        (lambda x: F.softmax(x)[0], [0, 0, -np.inf], [0.25, -0.25, 0]),
    ],
)
def test_gradients_at_corners(function, x, slopes):
    x = sampan.to_tensor(x, "float32", stop_gradient=False)
    function(x).backward()
    assert x.grad.tolist() == slopes


@pytest.mark.parametrize(("source", "target"), list(itertools.product(ALL, ALL)))
def test_every_type_casts_to_every_other(source, target):
    values = np.arange(70) % (2 if "bool" in (source, target) else 100)
    result = sampan.to_tensor(values, source).cast(target)
    assert result.dtype.name == target
    assert result.tolist() == values.tolist()


def test_floats_saturate_as_integers_and_nan_becomes_zero():
    x = sampan.to_tensor([np.nan, np.inf, -np.inf, 300, -1.9, 1.9])
    assert x.cast("uint8").tolist() == [0, 255, 0, 255, 0, 1]
    assert x.cast("int64").tolist() == [0, 2**63 - 1, -(2**63), 300, -1, 1]


@pytest.mark.parametrize("source", ["float32", "float64"])
def test_float16_rounds_to_nearest_even(source):
    halves = np.arange(0x7C01, dtype="uint16").view("float16").astype(source)
    halves[-1] = 65536
    ties = (halves[1:] + halves[:-1]) / 2
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, -x, np.array([np.nan, np.inf, 1e30], source)])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(sampan.to_tensor(x, "float16").numpy(), x.astype("float16"))


def test_bfloat16_rounds_to_nearest_even():
    x = sampan.to_tensor([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, 3.4e38, np.nan])
    np.testing.assert_array_equal(x.cast("bfloat16"), [1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_equals_the_number_that_it_came_from(dtype):
    x = sampan.to_tensor(0.1, dtype)
    assert (bool(x == 0.1), bool(x < 0.1), bool(x > 0.1)) == (True, False, False)


def test_half_precision_statistics_do_not_overflow():
    x = sampan.to_tensor([0, 8] * 40_000, "float16")
    assert (x.mean().item(), x.var().item(), x.std().item()) == (4, 16, 4)
    assert F.log_softmax(x * 0)[0].item() == pytest.approx(-np.log(80_000), 1e-3)


def test_long_float32_sums_keep_their_digits():
    x = sampan.full([2_000_000, 2], 0.1)
    assert x.sum().item() == pytest.approx(400_000, 2e-6)
    assert x.mean(0).tolist() == pytest.approx([0.1, 0.1], 2e-6)


def test_int64_arithmetic_is_exact_beyond_float64():
    big = 2**62 + 1
    x = sampan.to_tensor([big, 2])
    assert (x + 1).tolist() == [big + 1, 3]
    assert (x.sum().item(), x.max().item(), x.floor()[0].item()) == (big + 2, big, big)
    assert (x == big - 1).tolist() == [False, False]
    assert (sampan.to_tensor(3) ** 39).item() == 3**39


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("bool", "int8", "int8"),
        ("uint8", "int8", "int16"),
        ("int32", "int64", "int64"),
        ("int64", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("float32", "float64", "float64"),
    ],
)
def test_mixed_types_meet_in_one_that_holds_both(left, right, result):
    x, y = sampan.ones([2], left), sampan.ones([2], right)
    for mixed in x + y, y * x, sampan.concat([x, y]), sampan.where(x == y, x, y):
        assert mixed.dtype.name == result
    assert (x + y).tolist() == [2, 2]
