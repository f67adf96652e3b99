"""Making tensors, and passing them to and from NumPy, Python and pickle."""

import copy
import pickle

import numpy as np
import pytest

import sampan
from op_table_rows import ALL


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, "float32"),
        (2, "int64"),
        ([True], "bool"),
        ([[1, 2.5]], "float32"),
        ([], "float32"),
        (np.float64(1), "float64"),
        (np.ones(2, "float16"), "float16"),
        ([np.ones(2), np.ones(2)], "float32"),
        ([sampan.ones([2], "float64")] * 2, "float64"),
        (np.array([65535], "uint16"), "int32"),
        (np.array([2**63 - 1], "uint64"), "int64"),
        (np.array([1, 2], ">f4"), "float32"),
        (np.arange(12).reshape(3, 4).T[::-1, ::2], "int64"),
    ],
)
def test_to_tensor_keeps_the_values_and_picks_the_type(data, dtype):
    tensor = sampan.to_tensor(data)
    assert (tensor.dtype.name, tensor.stop_gradient) == (dtype, True)
    assert tensor.tolist() == np.asarray(data).tolist()


@pytest.mark.parametrize("data", ["text", None, [1j], {"a": 1}, [[1], [1, 2]], 2**63, 2**70])
def test_to_tensor_refuses_what_no_tensor_can_hold(data):
    with pytest.raises((TypeError, ValueError)):
        sampan.to_tensor(data)


def test_python_floats_reach_float64_without_passing_through_float32():
    assert sampan.to_tensor(0.1, "float64").item() == 0.1
    assert sampan.full([], 0.1, "float64").item() == 0.1
    assert (sampan.zeros([], "float64") + 0.1).item() == 0.1


def test_arrays_are_copied_both_ways():
    array = np.zeros(2)
    tensor = sampan.to_tensor(array)
    array[0] = tensor.numpy()[1] = np.asarray(tensor)[1] = 1
    sampan.to_tensor(tensor).fill_(2)
    assert tensor.tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["int32", np.int32, np.dtype("int32"), sampan.int32])
def test_a_type_has_several_spellings(dtype):
    assert sampan.zeros([1], dtype).dtype is sampan.int32


def test_an_unknown_type_lists_the_known_ones():
    with pytest.raises(TypeError, match="complex64.*float32"):
        sampan.zeros([1], "complex64")


def test_the_default_type_governs_floats_and_parameters():
    sampan.set_default_dtype("float64")
    try:
        made = sampan.to_tensor(0.5), sampan.rand([1]), sampan.nn.Linear(1, 1).weight
    finally:
        sampan.set_default_dtype("float32")
    assert {tensor.dtype for tensor in made} == {sampan.float64}
    with pytest.raises(TypeError, match="float type"):
        sampan.set_default_dtype("int32")


def test_shapes_may_be_tensors_or_arrays():
    two = sampan.to_tensor(2)
    for shape in sampan.to_tensor([2, 3]), [two, 3], np.array([2, 3]), (np.int8(2), 3):
        assert sampan.zeros(shape).shape == [2, 3]
    for axis in np.array(1), np.int64(1), two - 1:
        assert sampan.zeros([2, 3]).sum(axis).shape == [2]


@pytest.mark.parametrize("method", ["reshape", "expand", "squeeze", "unsqueeze"])
def test_sizes_outside_a_list_are_refused_and_not_dropped(method):
    with pytest.raises(TypeError, match="positional"):
        getattr(sampan.ones([4]), method)(-1, 2)


@pytest.mark.parametrize("other", [np.full(2, 2, "float32"), np.float64(2), np.int64(2), [2, 2]])
def test_numpy_values_and_lists_work_on_either_side_of_an_operator(other):
    x = sampan.ones([2])
    for result, value in (x + other, 3), (other - x, 1), (other * x, 2), (other / x, 2):
        assert (result.dtype, result.tolist()) == (sampan.float32, [value] * 2)
    assert (other > x).tolist() == [True, True]


def test_other_objects_are_unequal_and_cannot_be_added():
    x = sampan.ones([2])
    assert (x == "text", x != None) == (False, True)  # noqa: E711
    with pytest.raises(TypeError, match="str"):
        x + "text"
    with pytest.raises(TypeError, match="ndarray"):
        sampan.nn.functional.linear(np.ones(2), x)


def test_one_element_acts_as_a_python_number():
    x = sampan.to_tensor([2.5])
    assert (float(x), int(x), bool(x), f"{x:.2f}") == (2.5, 2, True, "2.50")
    assert "abc"[sampan.to_tensor(1)] == "b"
    with pytest.raises(ValueError, match="one element"):
        bool(sampan.ones([2]))
    with pytest.raises(TypeError, match="integer"):
        range(x)


def test_a_tensor_is_a_sequence_of_its_rows():
    x = sampan.arange(6).reshape([3, 2])
    assert (len(x), [row.tolist() for row in x], x.item(2, 1)) == (3, x.tolist(), 5)
    with pytest.raises(TypeError, match="0-D"):
        iter(x.sum())


def test_repr_shows_the_shape_type_and_values():
    text = repr(sampan.to_tensor([[1, 2]], "bfloat16"))
    assert text.startswith("Tensor(shape=[1, 2], dtype=bfloat16")
    assert "[[1., 2.]]" in text


COPIERS = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("dtype", ALL)
def test_copies_keep_the_type_and_share_nothing(copier, dtype):
    x = sampan.to_tensor([[0, 1], [0, 0]], dtype).T
    twin, again = copier([x, x])
    x.zero_()
    assert (twin is again, twin.dtype, twin.tolist()) == (True, x.dtype, [[0, 0], [1, 0]])


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_result_is_a_leaf(copier):
    twin = copier(sampan.to_tensor([1.0], stop_gradient=False) * 2)
    assert (twin.is_leaf, twin.stop_gradient, twin.tolist()) == (True, False, [2])
