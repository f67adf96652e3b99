"""The pooling kernels against the CPU's in float64."""

import numpy as np
import pytest

import sampan
from sampan import runtime
from sampan.nn import functional

slow = pytest.mark.slow
TOLERANCES = {"float64": 1e-13, "float32": 1e-6, "float16": 1e-3, "bfloat16": 8e-3}

POOLS = {
    "max 3": lambda x: functional.max_pool2d(x, 3, 2, 1),
    "max 2": lambda x: functional.max_pool2d(x, 2, ceil_mode=True),
    "max wide": lambda x: functional.max_pool2d(x, [2, 9], [3, 1], [1, 4]),
    "max tall": lambda x: functional.max_pool2d(x, [17, 1], 2, [4, 0]),
    "max adaptive": lambda x: functional.adaptive_max_pool2d(x, [4, 14]),
    "max global": lambda x: functional.adaptive_max_pool2d(x, 1),
    "average": lambda x: functional.avg_pool2d(x, 3, 2, 1),
    "average padded": lambda x: functional.avg_pool2d(x, 4, 3, 1, ceil_mode=True, exclusive=False),
    "average adaptive": lambda x: functional.adaptive_avg_pool2d(x, [4, 14]),
    "average mixed": lambda x: functional.adaptive_avg_pool2d(x, [1, 3]),
    "average global": lambda x: functional.adaptive_avg_pool2d(x, 1),
}


def exact(x):
    return x.detach().cpu().astype("float64").numpy()


def pooled(pool, x):
    x = x.detach()
    x.stop_gradient = False
    y = pool(x)
    y.backward(y.detach())
    return y.detach(), x.grad


def check(name, shape, dtype):
    # Whole numbers are exact in every type, and tie often.
    values = np.random.default_rng(0).integers(-20, 9, shape, "int8")
    x = sampan.to_tensor(values).astype(dtype).transpose([0, 3, 1, 2])
    expected = pooled(POOLS[name], x.cpu().astype("float64"))
    eager = pooled(POOLS[name], x)
    with sampan.step():
        planned = pooled(POOLS[name], x)
    for reference, result, again in zip(map(exact, expected), eager, planned, strict=True):
        tolerance = 0 if name.startswith("max") else TOLERANCES[dtype]
        assert np.abs(exact(result) - reference).max() <= tolerance * np.abs(reference).max()
        np.testing.assert_array_equal(again.numpy(), result.numpy())


@pytest.mark.parametrize("name", ["max 3", "average", "average padded", "average global"])
def test_common_pools_agree_with_the_cpu(gpu, name):
    check(name, [3, 13, 11, 24], "bfloat16")


@slow
@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize(("channels", "dtype"), [(16, "float16"), (3, "float32"), (2, "float64")])
def test_every_pool_agrees_with_the_cpu(gpu, name, channels, dtype):
    check(name, [3, 13, 11, channels], dtype)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("max 3", [16, 112, 112, 64]),
        ("average", [16, 56, 56, 128]),
        ("average global", [128, 7, 7, 2048]),
        ("average global", [8, 112, 112, 32]),
    ],
)
def test_pools_agree_with_the_cpu_at_full_size(real_gpu, name, shape):
    check(name, shape, "bfloat16")


@slow
@pytest.mark.parametrize("size", [2, 3, 5])
def test_nan_and_infinity_are_found_where_the_cpu_finds_them(gpu, size):
    values = np.random.default_rng(0).choice([np.nan, -np.inf, 1], [2, 3, 9, 9], p=[0.1, 0.8, 0.1])
    x = sampan.to_tensor(values.astype("float32"))
    with sampan.step():
        found = functional.max_pool2d(x, size, 2, 1, return_mask=True)
    assert "int32" in runtime.last_plan()
    expected = functional.max_pool2d(x.cpu(), size, 2, 1, return_mask=True)
    for result, reference in zip(found, expected, strict=True):
        np.testing.assert_array_equal(result.numpy(), reference.numpy())
