"""Both devices draw the same numbers."""

import pytest
from numpy.testing import assert_array_equal

import sampan
from sampan import _engine


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [1, 1_024, 2_051])
def test_uniform_numbers_are_the_cpus(gpu, dtype, count):
    def draw(device):
        sampan.set_device(device)
        _engine.set_random_state(0x0123456789ABCDEF, 2**32 + 5)
        values = sampan.rand([count], dtype)
        assert _engine.is_on_gpu(values) == (device == "gpu")
        return values.numpy()

    assert_array_equal(draw("cpu"), draw("gpu"))
