"""What the tests of the GPU's products and convolutions share."""

import numpy as np

import sampan

FLOATS = ["float16", "bfloat16", "float32", "float64"]
# Two roundings in the half types, and any order of summing in the others.
TOLERANCES = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2e-5, "float64": 1e-13}


def draw(generator, shape):
    """Numbers that every float type holds exactly."""
    return generator.integers(-64, 65, shape) / 64


def as_array(tensor):
    return tensor.cpu().astype("float64").numpy()


def assert_close(tensor, expected, dtype):
    """Errors count against the largest value, since a sum may cancel."""
    assert tensor.place.is_gpu_place()
    assert tensor.dtype == getattr(sampan, dtype)
    limit = TOLERANCES[dtype] * max(np.abs(expected).max(initial=0), 1)
    np.testing.assert_allclose(as_array(tensor), expected, rtol=0, atol=limit, strict=True)


def in_order(array, dtype, order=None, offset=0):
    """A tensor with its axes in this order in memory, which starts `offset` into its storage."""
    order = list(range(array.ndim) if order is None else order)
    stored = array.transpose(order)
    flat = sampan.to_tensor(np.append(np.zeros(offset), stored), dtype)[offset:]
    tensor = flat.reshape(stored.shape).transpose(np.argsort(order).tolist()).detach()
    tensor.stop_gradient = False
    return tensor
