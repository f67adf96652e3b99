"""Images so small that some of a kernel's taps meet only padding."""

import itertools

import numpy as np
import pytest

import sampan
from op_table_nn import convolve
from sampan.nn import functional as F


def cases():
    for groups, stride in itertools.product((1, 2), (1, 2)):
        options = {"stride": stride, "padding": [1] * 4, "groups": groups}
        yield 0, ([37, 10 * groups, 1, 1], [18, 10, 3, 3], [18]), options
    generator = np.random.default_rng(0)
    for seed in itertools.count():
        size, kernel = generator.integers(1, 4, 2), generator.integers(1, 6, 2)
        stride, dilation, groups = (int(n) for n in generator.integers(1, [4, 3, 3]))
        padding = generator.integers(0, 5, 4)
        if all(size + padding[::2] + padding[1::2] > (kernel - 1) * dilation):
            options = {"stride": stride, "dilation": dilation, "padding": padding.tolist()}
            shapes = [3, 10 * groups, *size], [18, 10, *kernel], [18]
            yield seed, shapes, options | {"groups": groups}


@pytest.mark.parametrize(("seed", "shapes", "options"), list(itertools.islice(cases(), 60)))
def test_values_and_gradients_are_exact_on_whole_numbers(seed, shapes, options):
    generator = np.random.default_rng(seed)
    arrays = [generator.integers(-4, 5, shape).astype(np.float32) for shape in shapes]
    gradients = []
    # float64 has a kernel of its own, which visits every tap.
    for dtype in "float32", "float64":
        tensors = [sampan.to_tensor(array, dtype, stop_gradient=False) for array in arrays]
        result = F.conv2d(*tensors, **options)
        # Leaves NaN in the block that the weight's gradient is about to get.
        sampan.full(shapes[1], np.nan, dtype)
        result.backward(result.detach())
        np.testing.assert_array_equal(result.numpy(), convolve(*arrays, **options))
        gradients.append([tensor.grad.tolist() for tensor in tensors])
    assert gradients[0] == gradients[1]
