"""Composed functions whose steps would leave the range of a type that holds their result."""

import numpy as np
import pytest

import sampan
from sampan.nn import functional as F


@pytest.mark.parametrize("p", [3, 20, -20])
@pytest.mark.parametrize("size", [1e-15, 1e-3, 1e3, 1e15])
def test_norms_of_high_orders_keep_their_range(p, size):
    x = sampan.to_tensor([[size, -2 * size]], stop_gradient=False)
    norm = sampan.linalg.vector_norm(x, p, 1)
    norm.backward()
    unit = (1 + 2.0**p) ** (1 / p)
    np.testing.assert_allclose(norm.numpy(), [unit * size], rtol=1e-5)
    slopes = [[(1 / unit) ** (p - 1), -((2 / unit) ** (p - 1))]]
    np.testing.assert_allclose(x.grad.numpy(), slopes, rtol=1e-4)


def test_a_deviation_fits_float16_where_the_variance_does_not():
    spread = sampan.to_tensor([-300, 300], "float16").std(unbiased=False)
    assert (spread.item(), spread.dtype) == (300, sampan.float16)


def test_a_scattered_mean_fits_float16_where_the_sum_does_not():
    values, index = sampan.full([1000], 100, "float16"), sampan.zeros([1000], "int64")
    mean = sampan.scatter_reduce(values[:1], 0, index, values, "mean")
    assert (mean.tolist(), mean.dtype) == ([100], sampan.float16)


def test_approximate_gelu_has_gradients_for_large_float16_values():
    x = sampan.to_tensor([-300, 300], "float16", stop_gradient=False)
    y = F.gelu(x, approximate=True)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, 300], [0, 1])


@pytest.mark.parametrize("dtype", ["bool", "int8", "int32"])
def test_a_trace_counts_past_a_narrow_type(dtype):
    assert sampan.trace(sampan.ones([200, 200], dtype)).item() == 200


@pytest.mark.parametrize(
    "function",
    [lambda x: sampan.linalg.matrix_power(x, 4), lambda x: sampan.linalg.svd_lowrank(x)[1]],
)
def test_linear_algebra_keeps_float32_under_auto_cast(function):
    x = sampan.to_tensor([[30.1, 2], [-4, 17.3]])
    with sampan.amp.auto_cast():
        result = function(x)
    np.testing.assert_allclose(result.numpy(), function(x).numpy(), rtol=1e-5)
