"""Large batches of small images with few channels, which have a kernel of their own."""

import numpy as np
import pytest

import sampan
from op_table_nn import convolve
from sampan import runtime
from sampan.nn import functional as F


@pytest.fixture(autouse=True)
def two_threads():
    """With more, these batches would be too small for that kernel."""
    before = runtime.get_num_threads()
    runtime.set_num_threads(2)
    yield
    runtime.set_num_threads(before)


def random_case(seed):
    generator = np.random.default_rng(seed)
    channels, filters, height, width = generator.integers([1, 1, 9, 9], [9, 17, 14, 14])
    kernel = generator.integers([2, 1], 5)
    shapes = (
        [generator.choice([29, 64, 87]), channels, height, width],
        [filters, channels, *kernel],
        [filters],
    )
    options = {name: int(generator.integers(1, 3)) for name in ("stride", "dilation")}
    options["padding"] = generator.integers(0, 3, 4).tolist()
    # Small whole numbers make every sum exact, so that no ReLU depends on rounding.
    return [generator.integers(-4, 5, shape).astype(np.float32) for shape in shapes], options


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("eager", [False, True])
def test_values_and_gradients_are_exact_on_whole_numbers(seed, eager):
    arrays, options = random_case(seed)
    gradients = []
    for dtype in "float32", "float64":
        x, weight, bias = (sampan.to_tensor(array, dtype, stop_gradient=False) for array in arrays)
        with runtime.force_eager(eager), sampan.step():
            result = F.relu(F.conv2d(x, weight, bias, **options))
            result.backward(result.detach())
        np.testing.assert_array_equal(result.numpy(), convolve(*arrays, **options).clip(0))
        gradients.append(np.append(x.grad.numpy(), weight.grad.numpy()))
    np.testing.assert_array_equal(*gradients)


def test_nan_stays_in_its_own_image():
    x = sampan.ones([64, 2, 6, 6])
    x[17, 1, 0, 0] = float("nan")
    with sampan.step():
        result = F.relu(F.conv2d(x, sampan.ones([1, 2, 3, 3])))
    assert np.argwhere(np.isnan(result.numpy())).tolist() == [[17, 0, 0, 0]]
