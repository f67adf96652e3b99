"""The GPU's elementwise records and softmax agree with the CPU's."""

import numpy as np
import pytest

import sampan
from sampan import _engine
from sampan.nn import functional as F

pytestmark = pytest.mark.usefixtures("gpu")

INTEGER_OPS = ["remainder", "floor_divide", "gcd", "pow"]
INTEGER_OPS += [f"bitwise_{op}" for op in ("and", "or", "xor", "left_shift", "right_shift")]


@pytest.mark.parametrize("dtype", ["int64", "int8"])
def test_integer_ops_agree_at_the_ends_of_the_range(dtype):
    limits = np.iinfo(dtype)
    values = np.array([limits.min, -7, -1, 0, 1, 3, 8, 63, 64, limits.max], dtype)
    results = {}
    for place in "cpu", "gpu":
        x, y = (sampan.to_tensor(each, place=place) for each in np.meshgrid(values, values))
        with sampan.step():
            found = [getattr(_engine, op)(x, y) for op in INTEGER_OPS]
            found += [x.ceil(), x.trunc(), x.round()]
        results[place] = [each.numpy() for each in found]
    np.testing.assert_array_equal(results["gpu"], results["cpu"])


@pytest.mark.parametrize("shape", [(3, 1), (70, 10), (5, 333), (2, 20_001)], ids=str)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 1e-2)])
def test_softmax_agrees_for_teams_of_every_size(shape, dtype, tolerance):
    scores, weights = np.random.default_rng(0).normal(size=(2, *shape)).astype(dtype)
    for function in F.softmax, F.log_softmax:
        for axis in 0, 1:
            results = {}
            for place, kind in ("cpu", "float64"), ("gpu", dtype):
                x = sampan.to_tensor(scores, kind, place, stop_gradient=False)
                y = function(x, axis)
                y.backward(sampan.to_tensor(weights, kind, place))
                results[place] = y.numpy(), x.grad.numpy()
            for actual, exact in zip(results["gpu"], results["cpu"], strict=True):
                np.testing.assert_allclose(actual, exact, tolerance, tolerance * abs(exact).max())
