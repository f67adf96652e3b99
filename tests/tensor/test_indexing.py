import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import sampan

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


@st.composite
def mixed_indices(draw, shape):
    """Integers, slices, new axes, index arrays and masks, in any order."""
    items, axis = [], 0
    picked = draw(hnp.array_shapes(min_dims=1, max_dims=2, min_side=0, max_side=3))
    while axis < len(shape) and draw(st.integers(0, 5)) < 5:
        size = shape[axis]
        kind = draw(st.sampled_from(["array", "slice", "integer", "mask", "new", "array"]))
        if kind == "new":
            items.append(None)
            continue
        if kind == "mask":
            items.append(draw(hnp.arrays(bool, shape[axis : axis + draw(st.integers(1, 2))])))
            axis += items[-1].ndim - 1
        elif kind == "slice" or size == 0:
            items.append(draw(st.slices(size)))
        elif kind == "integer":
            items.append(draw(st.integers(-size, size - 1)))
        else:
            own = picked[draw(st.integers(0, len(picked) - 1)) :]
            items.append(draw(hnp.arrays("int64", own, elements=st.integers(-size, size - 1))))
        axis += 1
    return tuple(items)


def numpy_pick(array, index):
    """Index as NumPy does, once the integers have been applied."""
    integers, rest = [], []
    for item in index:
        if isinstance(item, int):
            integers.append(item)
            continue
        is_mask = isinstance(item, np.ndarray) and item.dtype == bool
        integers += [slice(None)] * (item.ndim if is_mask else item is not None)
        rest.append(item)
    return np.asarray(array[tuple(integers)])[tuple(rest)]


@st.composite
def cases(draw):
    """A shape, an index, and the flat positions that it picks."""
    shape = draw(SHAPES)
    places = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    if draw(st.integers(0, 2)) == 2:
        index = draw(hnp.basic_indices(shape, allow_newaxis=True))
        return places, index, np.asarray(places[index])
    index = draw(mixed_indices(shape))
    try:
        return places, index, np.asarray(numpy_pick(places, index))
    except IndexError:
        assume(False)


@seeded
@given(cases())
def test_reading_matches_numpy_and_gradients_count_the_reads(case):
    places, index, picked = case
    x = sampan.to_tensor(places, "float64", stop_gradient=False)
    result = x[index]
    np.testing.assert_array_equal(result.numpy(), picked.astype("float64"), strict=True)
    if isinstance(index, tuple):
        items = [sampan.to_tensor(item) if isinstance(item, np.ndarray) else item for item in index]
        again = x[items[0] if len(items) == 1 else tuple(items)]
        np.testing.assert_array_equal(again.numpy(), result.numpy(), strict=True)
    result.backward()
    counts = np.bincount(picked.ravel(), minlength=places.size)
    np.testing.assert_array_equal(x.grad.numpy(), counts.reshape(places.shape))


@seeded
@given(cases(), st.integers(0, 2))
def test_writing_matches_numpy_and_gradients_follow_the_survivors(case, dropped_axes):
    places, index, picked = case
    shape = picked.shape[dropped_axes:]
    values = -1.0 - np.arange(np.prod(shape, dtype=int)).reshape(shape)
    expected = places.astype("float64").ravel()
    expected[picked.ravel()] = np.broadcast_to(values, picked.shape).ravel()

    leaf = sampan.to_tensor(places, "float64", stop_gradient=False)
    value = sampan.to_tensor(np.asarray(values), stop_gradient=False)
    x = leaf * 1
    x[index] = value
    np.testing.assert_array_equal(x.numpy().ravel(), expected)
    (x.sum() + 0 * value.sum()).backward()
    np.testing.assert_array_equal(leaf.grad.numpy().ravel(), expected >= 0)
    assert value.grad.numpy().ravel().tolist() == [(expected == v).sum() for v in values.ravel()]


@seeded
@given(cases())
def test_writing_a_number_matches_numpy(case):
    places, index, picked = case
    x = sampan.to_tensor(places, "int16")
    x[index] = -1
    np.testing.assert_array_equal(x.numpy(), np.where(np.isin(places, picked), -1, places))


@pytest.mark.parametrize(
    "index",
    [[], [1, -1], range(2), True, False, np.int32(1), np.array(1), [True, False], ([0, 1], ..., 2)],
    ids=str,
)
def test_python_and_numpy_values_work_as_indices(index):
    array = np.arange(24).reshape(2, 3, 4)
    np.testing.assert_array_equal(sampan.to_tensor(array)[index].numpy(), array[index], strict=True)


def test_integers_apply_before_index_arrays():
    x = sampan.arange(24).reshape([2, 3, 4])
    for first in 1, sampan.to_tensor(1):
        assert x[first, :, [0, 3]].tolist() == x[1][:, [0, 3]].tolist()


def test_an_empty_index_keeps_its_shape_beside_an_empty_axis():
    assert sampan.zeros([0, 3, 4])[:, np.zeros((2, 0), int)].shape == [0, 2, 0, 4]


def test_tensors_and_huge_numbers_work_as_slice_bounds():
    x = sampan.arange(5)
    assert x[sampan.to_tensor(1) : 10**30].tolist() == [1, 2, 3, 4]
    assert x[:: -(10**30)].tolist() == [4]


def test_slices_are_views_and_picks_are_copies():
    x = sampan.zeros([2, 2])
    view, copy = x[0], x[[0]]
    x.fill_(1)
    assert (view.tolist(), copy.tolist()) == ([1, 1], [[0, 0]])


def test_overlapping_assignment_reads_before_it_writes():
    x = sampan.arange(5000)
    x[1:] = x[:-1]
    assert x.tolist() == [0, *range(4999)]
    x[::-1] = x
    assert x.tolist() == [*range(4998, -1, -1), 0]


@pytest.mark.parametrize("index", [3, -4, 10**30, [3], ([0], [5]), (0, 0, 0)], ids=str)
def test_a_write_out_of_range_raises_and_changes_nothing(index):
    x = sampan.zeros([3, 2])
    with pytest.raises(IndexError):
        x[index] = 1
    assert not x.any()


@pytest.mark.parametrize("index", [slice(2), [0, 1]], ids=str)
def test_a_value_of_the_wrong_shape_is_refused(index):
    with pytest.raises(ValueError, match=r"\[3\].*\[2\]"):
        sampan.zeros([4])[index] = [1, 2, 3]


def test_assignment_to_an_expanded_tensor_is_refused():
    row = sampan.zeros([1, 3])
    with pytest.raises(ValueError, match="clone it first"):
        row.expand([2, 3])[0, 0] = 1
    assert row.tolist() == [[0, 0, 0]]
