"""Conventions of Paddle's tensors that someone who knows PyTorch would not expect."""

import numpy as np
import pytest

import sampan


@pytest.fixture
def x():
    return sampan.arange(6.0).reshape([2, 3])


def test_data_stops_gradients_and_a_parameter_is_trainable(x):
    weight = sampan.create_parameter([2], "float32")
    assert (x.stop_gradient, weight.stop_gradient, weight.trainable) == (True, False, True)
    weight.trainable = False
    assert weight.stop_gradient


def test_backward_seeds_any_shape_with_ones_and_numpy_needs_no_detach():
    leaf = sampan.to_tensor([1.0, 2.0], stop_gradient=False)
    squares = leaf * leaf
    assert squares.numpy().tolist() == [1, 4]
    squares.backward()
    assert leaf.grad.tolist() == [2, 4]


def test_shape_is_a_list_size_a_count_and_numel_a_tensor(x):
    assert (x.shape, x.size) == ([2, 3], 6)
    assert isinstance(x.numel(), sampan.Tensor) and x.numel().item() == 6


def test_a_reduction_has_no_axes(x):
    assert x.sum().shape == x.mean().shape == x.max().shape == x[0, 0].shape == []


def test_arguments_are_named_x_y_axis_and_keepdim(x):
    total = sampan.sum(x=sampan.add(x=x, y=x, name="twice"), axis=1, dtype="float64", keepdim=True)
    assert (total.tolist(), total.dtype) == ([[6], [24]], sampan.float64)


def test_tensors_of_two_types_promote_to_the_wider_float(x):
    assert (x + x.astype("float64")).dtype is sampan.float64
    assert (x.astype("float16") + x.astype("bfloat16")).dtype is sampan.float32
    assert (x.astype("int64") + x).dtype is sampan.float32


def test_full_gives_floats_for_a_whole_number():
    assert sampan.full([2], 7).dtype is sampan.float32


def test_uniform_starts_at_zero_as_in_paddle_3_and_shapes_come_last_in_randint_and_normal():
    sampan.seed(0)
    draws = sampan.uniform([1000])
    assert 0 <= draws.min() < 0.1 and 0.9 < draws.max() < 1
    assert sampan.randint(1).tolist() == [0]
    assert sampan.randint(4, 5, [2]).tolist() == [4, 4]
    assert sampan.normal(3.0, 1e-30, [2]).tolist() == [3, 3]


def test_zero_in_a_new_shape_keeps_that_size():
    assert sampan.ones([2, 5, 6]).reshape([0, 0, 2, -1]).shape == [2, 5, 2, 3]


def test_transpose_takes_every_axis():
    assert sampan.ones([2, 3, 4]).transpose([2, 0, 1]).shape == [4, 2, 3]
    with pytest.raises(ValueError, match="transpose"):
        sampan.ones([2, 3, 4]).transpose([1, 0])


def test_max_and_min_give_values_only(x):
    assert (x.max(1).tolist(), x.min(1).tolist()) == ([2, 5], [0, 3])


def test_split_counts_pieces_and_chunks_must_be_equal():
    line = sampan.arange(6)
    assert [piece.size for piece in line.split(2)] == [3, 3]
    assert [piece.size for piece in line.split([1, -1, 2])] == [1, 3, 2]
    with pytest.raises(ValueError, match="does not split into 4"):
        line.chunk(4)


def test_gather_picks_rows_and_take_along_axis_elements(x):
    assert sampan.gather(x, sampan.to_tensor([1, 0])).tolist() == [[3, 4, 5], [0, 1, 2]]
    assert sampan.gather(x, sampan.to_tensor(2), 1).tolist() == [2, 5]
    assert sampan.take_along_axis(x, sampan.to_tensor([[1], [0]]), 1).tolist() == [[1], [3]]


def test_matmul_can_transpose_either_operand(x):
    values = x.numpy()
    np.testing.assert_array_equal(sampan.matmul(x, x, transpose_x=True), values.T @ values)
    np.testing.assert_array_equal(sampan.matmul(x, x, transpose_y=True), values @ values.T)


def test_squeeze_and_unsqueeze_take_several_axes(x):
    wide = x.unsqueeze([0, 2, -1])
    assert (wide.shape, wide.squeeze([0, 4]).shape) == ([1, 2, 1, 3, 1], [2, 1, 3])


def test_halves_round_to_even_as_in_paddle_3():
    assert sampan.to_tensor([0.5, 1.5, 2.5, -2.5]).round().tolist() == [0, 2, 2, -2]
