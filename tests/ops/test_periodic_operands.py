"""Operands that repeat along the outer axes, which a tile loads only once."""

import numpy as np
import pytest

import sampan


@pytest.mark.parametrize("channels", [1, 3, 64, 600, 1500, 2049])
@pytest.mark.parametrize("rows", [1, 5, 70])
def test_operands_with_several_periods_line_up(channels, rows):
    generator = np.random.default_rng(0)
    shapes = [rows, 3, channels], [channels], [3, channels], [3, 1], [rows, 1, 1], []
    arrays = [generator.integers(-9, 9, shape).astype("float32") for shape in shapes]

    def combine(x, a, b, c, d, e):
        return (x - a) * b + c * x + d - e + a[::-1]

    with sampan.step():
        result = combine(*map(sampan.to_tensor, arrays))
    np.testing.assert_array_equal(result.numpy(), combine(*arrays))
