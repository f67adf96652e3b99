"""Reductions whose terms are shared among lanes and blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sampan
from sampan import _engine, runtime


def whole_numbers(shape, dtype="float32", seed=0):
    """Their sums are exact in any order."""
    return np.random.default_rng(seed).integers(-8, 9, shape).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ([40_000], (0,)),
        ([9_001], (0,)),
        ([3, 20_000], (1,)),
        ([300, 12], (1,)),
        ([1_500, 40], (0,)),
        ([1_500, 6], (0,)),
        ([3, 1_100], (0,)),
        ([5, 49, 24], (1,)),
        ([70, 3, 256], (0, 2)),
        ([3, 4, 5, 6, 8], (0, 2, 4)),
        ([3, 4, 5, 6, 8], (1, 3)),
    ],
    ids=str,
)
def test_sums_over_any_axes(gpu, shape, axes):
    values = whole_numbers(shape)
    assert_array_equal(sampan.to_tensor(values).sum(axes).numpy(), values.sum(axes))


@pytest.mark.parametrize("view", [np.s_[:, 4:], np.s_[:, 1:9], np.s_[::-1], np.s_[::3, ::-2]])
@pytest.mark.parametrize("axis", [0, 1])
def test_sums_of_views(gpu, view, axis):
    values = whole_numbers([700, 24])
    assert_array_equal(sampan.to_tensor(values)[view].sum(axis).numpy(), values[view].sum(axis))


def test_halves_are_summed_in_single_precision(gpu):
    values = whole_numbers([4_096, 16], "float16") + 100
    expected = values.mean(0, "float64").astype("float16")
    assert_array_equal(sampan.to_tensor(values).mean(0).numpy(), expected)


def test_a_long_sum_stays_accurate(gpu):
    terms = sampan.to_tensor(np.full(4, 0.1, "float32")).expand([2**19, 4])
    assert_allclose(terms.mean().item(), 0.1, rtol=2e-6)


def test_blocks_agree_on_the_first_extreme_and_on_nan(gpu):
    values = whole_numbers([4, 9_001])
    values[1, [5_000, 8_000]] = np.nan
    values[2] = -np.inf
    values[3, [4_100, 4_356, 9_000]] = 9
    for array, axis in [(values, 1), (values.T.copy(), 0)]:
        x = sampan.to_tensor(array)
        assert_array_equal(x.argmax(axis).numpy(), array.argmax(axis))
        assert_array_equal(x.min(axis).numpy(), array.min(axis))


def check_bias_gradient(shape):
    gradient, activated = whole_numbers(shape), whole_numbers(shape, seed=1)
    g, y = sampan.to_tensor(gradient), sampan.to_tensor(activated)
    with sampan.step():
        masked = _engine.relu_grad(g, y)
        total = masked.sum(0)
    assert "relu_grad" not in runtime.last_plan()
    expected = np.where(activated > 0, gradient, 0)
    assert_array_equal(masked.numpy(), expected)
    assert_array_equal(total.numpy(), expected.sum(0))


@pytest.mark.parametrize("channels", [6, 16])
def test_a_sum_takes_a_relus_gradient_as_it_reads(gpu, channels):
    check_bias_gradient([1_500, channels])


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 1, 2), (0, 2, 3), (1, 2), (3,)], ids=str)
def test_large_sums_are_accurate_and_repeat(real_gpu, axes):
    values = np.random.default_rng(0).random([64, 56, 56, 64], "float32")
    x = sampan.to_tensor(values)
    first = x.sum(axes).numpy()
    assert_allclose(first, values.sum(axes, "float64"), rtol=1e-6)
    for _ in range(10):
        assert_array_equal(x.sum(axes).numpy(), first)


def test_a_bias_gradient_of_real_size(real_gpu):
    check_bias_gradient([32 * 56 * 56, 64])
