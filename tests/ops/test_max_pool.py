"""Max pooling against NumPy, with ties and with channels that fill no whole vector."""

import numpy as np
import pytest

import sampan
from sampan import runtime
from sampan.nn.functional import max_pool2d


@pytest.fixture(params=[1, 3])
def threads(request):
    before = runtime.get_num_threads()
    runtime.set_num_threads(request.param)
    yield
    runtime.set_num_threads(before)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("channels", [1, 6, 16, 21])
@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(2, 2, 0), (3, 2, 1), (4, 1, 2), (2, 3, 0)]
)
def test_each_gradient_goes_to_the_first_maximum(size, stride, padding, channels, dtype):
    random = np.random.default_rng(0)
    images = random.integers(-3, 4, [120 // channels, channels, 22, 26]).astype(dtype)
    padded = np.pad(images, [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(2, 3))
    windows = windows[:, :, ::stride, ::stride]
    inside = windows.reshape(*windows.shape[:4], -1).argmax(-1)
    image, channel, row, column = np.indices(inside.shape)
    row, column = row * stride + inside // size - padding, column * stride + inside % size - padding
    gradient = random.integers(1, 9, inside.shape).astype(dtype)
    expected = np.zeros_like(images)
    np.add.at(expected, (image, channel, row, column), gradient)

    x = sampan.to_tensor(images, stop_gradient=False)
    maxima, positions = max_pool2d(x, size, stride, padding, return_mask=True)
    maxima.backward(sampan.to_tensor(gradient))
    np.testing.assert_array_equal(maxima.numpy(), windows.max((4, 5)))
    np.testing.assert_array_equal(positions.numpy(), row * 26 + column)
    np.testing.assert_array_equal(x.grad.numpy(), expected)
