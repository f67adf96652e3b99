"""Copies between layouts, at sizes around the packs and blocks that move them."""

import itertools

import numpy as np
import pytest

import sampan

DTYPES = ["uint8", "int16", "float32", "int64"]


def counted(shape, dtype):
    return (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(3, 2, 5, 7), (2, 67, 1, 33), (2, 16, 9, 130)])
def test_every_order_of_axes_is_made_contiguous(shape, dtype):
    values = counted(shape, dtype)
    x = sampan.to_tensor(values)
    for order in itertools.permutations(range(4)):
        np.testing.assert_array_equal(x.transpose(order).contiguous(), values.transpose(order))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_copy_into_a_view_leaves_its_neighbours(dtype):
    for rows, columns in itertools.product([1, 8, 65], [1, 7, 16, 33, 129]):
        values = counted((columns, rows), dtype)
        for view in lambda x: x.T, lambda x: x.T[::-1, ::-1], lambda x: x[:, 0], lambda x: x[0, 0]:
            expected = np.full((rows + 2, columns + 2), 9, dtype)
            target = sampan.to_tensor(expected)
            target[1:-1, 1:-1] = view(sampan.to_tensor(values))
            expected[1:-1, 1:-1] = view(values)
            np.testing.assert_array_equal(target, expected)


def test_backward_neither_shares_nor_changes_the_gradient_that_it_is_given():
    x, given = sampan.ones([3], requires_grad=True), sampan.full([3], 2.0)
    y = x.reshape([3])
    y.backward(given)
    x.grad.add_(sampan.ones([3]))
    z = x + 1
    z.register_hook(lambda gradient: gradient.add_(sampan.ones([3])))
    z.backward(given)
    assert (given.tolist(), x.grad.tolist()) == ([2] * 3, [6] * 3)
