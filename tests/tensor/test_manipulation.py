import numpy as np
import pytest

import sampan
from sampan import _engine
from sampan.nn import functional as F


def test_scatter_without_overwrite_zeroes_a_row_and_then_sums_into_it():
    x, index = sampan.full([3, 1], 9.0), sampan.to_tensor([2, 2])
    updates = sampan.to_tensor([[1.0], [2.0]])
    assert sampan.scatter(x, index, updates).tolist() == [[9], [9], [2]]
    assert sampan.scatter(x, index, updates, overwrite=False).tolist() == [[9], [9], [3]]


def test_index_select_takes_the_index_before_the_axis():
    assert sampan.index_select(sampan.eye(2), sampan.to_tensor([1]), 1).tolist() == [[0], [1]]


def test_a_pair_for_every_axis_starts_at_the_first_and_fewer_at_the_last():
    x = sampan.zeros([1, 1, 1])
    assert F.pad(x, [1, 0, 2, 0, 3, 0]).shape == [2, 3, 4]
    assert F.pad(x, [1, 0, 2, 0]).shape == [1, 3, 2]


@pytest.mark.parametrize("shape", [(5000, 1), (700, 64)])
def test_repeated_indices_add_up_in_their_order(shape):
    generator = np.random.default_rng(0)
    values = generator.normal(size=shape).astype("float32")
    index, expected = generator.integers(0, 5, shape[0]), np.zeros((5, shape[1]), "float32")
    np.add.at(expected, index, values)
    total = sampan.zeros([5, shape[1]]).index_add(
        sampan.to_tensor(index), 0, sampan.to_tensor(values)
    )
    np.testing.assert_array_equal(total.numpy(), expected)


def test_a_product_has_gradients_at_zeros():
    values = sampan.to_tensor([0.0, 3, 0, 0], stop_gradient=False)
    sampan.full([2], 2.0).put_along_axis(
        sampan.to_tensor([0, 0, 1, 1]), values, 0, "mul"
    ).backward()
    assert values.grad.tolist() == [6, 0, 0, 0]


def test_a_scatter_reads_its_operands_before_it_writes():
    x = sampan.to_tensor([2, 0, 1])
    x[x] = x
    assert x.tolist() == [0, 1, 2]


def test_a_tensor_with_one_integer_acts_as_that_integer_in_a_write():
    x, expected = sampan.zeros([2, 3, 4]), np.zeros((2, 3, 4))
    x[sampan.to_tensor(1), :, [0, 3]] = expected[1][:, [0, 3]] = np.arange(6).reshape(3, 2)
    assert x.tolist() == expected.tolist()


def test_overlapping_windows_refuse_writes_and_follow_those_to_their_base():
    leaf = sampan.ones([4], requires_grad=True)
    x = leaf * 1
    windows = x.unfold(0, 3, 1)
    with pytest.raises(ValueError, match="repeats elements"):
        windows.fill_(0)
    x.scale_(2)
    windows.backward()
    assert leaf.grad.tolist() == [2, 4, 4, 2]


def test_the_gradients_of_many_pieces_are_joined_once():
    x = sampan.ones([40, 2], requires_grad=True)
    total = sampan.stack(x.unbind()[1:])
    before = _engine.op_calls()
    total.backward()
    assert _engine.op_calls()["add"] == before["add"]
    assert x.grad[:, 0].tolist() == [0] + [1] * 39


def test_a_write_to_one_piece_reaches_the_whole_and_its_gradient():
    leaf = sampan.ones([4], requires_grad=True)
    x = leaf * 1
    first, second = x.chunk(2)
    first.scale_(3)
    (x.sum() + second.sum()).backward()
    assert (x.tolist(), leaf.grad.tolist()) == ([3, 3, 1, 1], [3, 3, 2, 2])


def test_a_parameter_changes_shape_only_under_no_grad():
    x = sampan.ones([4], requires_grad=True)
    with pytest.raises(ValueError, match="no_grad"):
        x.reshape_([2, 2])
    with sampan.no_grad():
        x.reshape_([2, 2])
    x.sum().backward()
    assert x.grad.shape == [2, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.pad(x[None], [2, 1], "reflect"),
        lambda x: F.pad(x[None], [1, 4], "circular"),
        lambda x: x.unfold(1, 2, 1),
        lambda x: x.unbind(1)[1],
        lambda x: x.put_along_axis(sampan.to_tensor([[1, 1, 0]]), x * x, 1),
        lambda x: x.put_along_axis(sampan.to_tensor([[1, 1, 0]]), x * x, 1, "mul"),
        lambda x: F.embedding(sampan.to_tensor([1, 1, 0]), x, sparse=True),
    ],
)
def test_second_derivatives_match_finite_differences(function):
    def slope(values):
        x = sampan.to_tensor(values, stop_gradient=False)
        return x, sampan.grad(function(x).sin(), x, create_graph=True)[0]

    values, direction = np.random.default_rng(0).normal(size=(2, 2, 3))
    x, gradient = slope(values)
    gradient.backward(sampan.to_tensor(direction))
    above, below = (slope(values + step * direction)[1].numpy() for step in (1e-6, -1e-6))
    np.testing.assert_allclose(x.grad.numpy(), (above - below) / 2e-6, 1e-6, 1e-7)
