"""Taking by index, and its gradient: sorted and chunked where the index is long."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sampan
from sampan import _engine


@pytest.mark.parametrize("view", [np.s_[:], np.s_[:, :, :6], np.s_[:, :, 1:], np.s_[::-2]])
def test_whole_rows_of_a_dataset(gpu, view):
    generator = np.random.default_rng(0)
    images = generator.integers(0, 256, [50, 3, 16], "uint8")
    index = generator.integers(-25, 25, 200, "int32")
    taken = _engine.take(sampan.to_tensor(images)[view], sampan.to_tensor(index), 0)
    assert_array_equal(taken.numpy(), images[view][index])


def test_the_error_names_the_first_bad_index(gpu):
    index = np.zeros(2_000, "int64")
    index[700:] = np.arange(5, 1_305)
    with pytest.raises(IndexError, match="index 5 is out of range for axis 0 of size 5"):
        _engine.take(sampan.ones([5, 3]), sampan.to_tensor(index), 0).numpy()


def scattered(shape, index, axis, weights):
    x = sampan.to_tensor(np.zeros(shape, weights.dtype), stop_gradient=False)
    sampan.take_along_axis(x, sampan.to_tensor(index), axis).backward(sampan.to_tensor(weights))
    return x.grad.numpy()


def expected_sums(shape, index, axis, weights):
    places = list(np.indices(weights.shape, sparse=True))
    places[axis] = index
    sums = np.zeros(shape)
    np.add.at(sums, tuple(places), weights)
    return sums


@pytest.mark.parametrize(
    ("shape", "index_shape", "axis"),
    [
        ([9, 8], [32, 1], 0),
        ([90, 8], [33, 1], 0),
        ([700, 3], [300, 1], 0),
        ([3, 8], [1_100, 1], 0),
        ([1], [4_200], 0),
        ([3, 5], [3, 700], 1),
        ([2, 3, 2, 4], [1, 600, 2, 1], 1),
        ([2, 4, 3], [2, 600, 3], 1),
    ],
    ids=str,
)
def test_repeated_indices_add_up(gpu, shape, index_shape, axis):
    generator = np.random.default_rng(0)
    index = generator.integers(-shape[axis], shape[axis], index_shape)
    taken = [index_shape[axis] if i == axis else size for i, size in enumerate(shape)]
    weights = generator.integers(-8, 9, taken).astype("float32")
    arguments = shape, index, axis, weights
    assert_array_equal(scattered(*arguments), expected_sums(*arguments))


def test_an_embeddings_gradient_is_accurate_and_repeats(real_gpu):
    generator = np.random.default_rng(0)
    tokens = generator.zipf(1.3, [70_000, 1]) % 30_000
    arguments = [30_000, 64], tokens, 0, generator.random([70_000, 64], "float32")
    first = scattered(*arguments)
    assert_allclose(first, expected_sums(*arguments), rtol=3e-6)
    assert_array_equal(scattered(*arguments), first)
