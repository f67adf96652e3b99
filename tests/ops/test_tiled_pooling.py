"""Max pooling by 2 x 2 windows that cover the image exactly, which has loops of its own."""

import numpy as np
import pytest

import sampan
from sampan.nn import functional as F


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 1, 4, 34), (5, 6, 6, 8), (2, 16, 2, 2), (23, 35, 10, 12)])
def test_maxima_positions_and_gradients_are_exact(shape, dtype):
    batch, channels, height, width = shape
    generator = np.random.default_rng(0)
    # Few values make many ties, which go to the first pixel.
    images = generator.choice([-np.inf, -1, 0, 2, np.inf], shape).astype(dtype)
    images[:, :, 1::4, ::6] = np.nan
    seed = generator.normal(size=(batch, channels, height // 2, width // 2)).astype(dtype)

    x = sampan.to_tensor(images, stop_gradient=False)
    maxima, positions = F.max_pool2d(x, 2, return_mask=True)
    maxima.backward(sampan.to_tensor(seed))

    corners = np.stack([images[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1)])
    row, column = np.divmod(corners.argmax(0), 2)
    image, channel, top, left = np.indices(seed.shape)
    row, column = row + 2 * top, column + 2 * left
    gradient = np.zeros(shape, dtype)
    gradient[image, channel, row, column] = seed
    np.testing.assert_array_equal(maxima.numpy(), corners.max(0))
    np.testing.assert_array_equal(positions.numpy(), row * width + column)
    np.testing.assert_array_equal(x.grad.numpy(), gradient)
