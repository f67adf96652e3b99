import numpy as np
import pytest
from PIL import Image

import sampan
from sampan.io import DataLoader, default_collate_fn


def collated(*samples):
    (batch,) = DataLoader(samples, batch_size=len(samples))
    return batch


@pytest.mark.parametrize(
    ("value", "dtype", "shape"),
    [
        (3, np.int64, (2,)),
        (0.1, np.float64, (2,)),
        (True, np.bool_, (2,)),
        (np.float32(2), np.float32, (2,)),
        (np.arange(6, dtype=np.uint8).reshape(2, 3).T, np.uint8, (2, 3, 2)),
        (sampan.ones([3], "int32"), np.int32, (2, 3)),
    ],
)
def test_a_single_field_becomes_a_bare_tensor_of_its_own_dtype(value, dtype, shape):
    expected = np.broadcast_to(np.asarray(value, dtype), shape)
    np.testing.assert_array_equal(collated(value, value).numpy(), expected, strict=True)


def test_nesting_is_kept_with_lists_for_tuples_and_strings():
    batch = collated(({"a": 1, "b": (2, "x")}, b"p"), ({"b": (4, "y"), "a": 3}, b"q"))
    assert isinstance(batch, list)
    assert batch[0]["a"].tolist() == [1, 3]
    assert batch[0]["b"][0].tolist() == [2, 4]
    assert (batch[0]["b"][1], batch[1]) == (["x", "y"], [b"p", b"q"])


def test_a_float_after_an_integer_keeps_its_fraction():
    assert collated(1, 2.5).tolist() == [1, 2.5]


def test_a_collate_function_can_build_on_the_default_arrays():
    (batch,) = DataLoader([1, 2], batch_size=2, collate_fn=lambda b: default_collate_fn(b)[::-1])
    assert isinstance(batch, sampan.Tensor)
    assert batch.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        (
            [(0, np.ones(2)), (0, np.ones(3))],
            ValueError,
            r"shape for sample\[1\].*\[2\].*1 has \[3\]",
        ),
        ([sampan.ones([2]), sampan.ones([3])], ValueError, r"\[2\].*row 1 has \[3\]"),
        ([(1, 2), (1,)], ValueError, "same length"),
        ([{"a": 1}, {"a": 1, "b": 2}], ValueError, "same keys"),
        ([{"a": 1}, {"a": None}], TypeError, r"sample\['a'\].*row 1 has NoneType"),
        ([1, "2"], TypeError, "row 1 has str"),
        ([None, None], TypeError, "but got NoneType"),
        ([Image.new("L", (2, 2))] * 2, TypeError, "ToTensor"),
    ],
)
def test_samples_that_cannot_be_joined_are_named(samples, error, message):
    with pytest.raises(error, match=message) as caught:
        collated(*samples)
    assert "samples [0, 1]" in caught.value.__notes__[0]
