import numpy as np
import pytest

import sampan
from sampan.io import DataLoader, Dataset, Subset, TensorDataset

INPUTS = np.arange(30, dtype=np.float32).reshape(10, 3)
LABELS = np.arange(10) * 7


@pytest.mark.parametrize("wrap", [np.asarray, sampan.to_tensor])
def test_tensor_dataset_gives_a_tuple_of_rows(wrap):
    dataset = TensorDataset([wrap(INPUTS), wrap(LABELS)])
    assert len(dataset) == len(list(dataset)) == 10
    assert isinstance(dataset[4], tuple)
    assert [field.tolist() for field in dataset[4]] == [[12, 13, 14], 28]


@pytest.mark.parametrize(
    ("tensors", "error", "message"),
    [
        (INPUTS, TypeError, "one list of tensors"),
        ([INPUTS, [1, 2]], TypeError, "item 1 is list"),
        ([INPUTS, LABELS[:9]], ValueError, r"\[\[10, 3\], \[9\]\]"),
        ([np.array(1)], ValueError, "same number of rows"),
        ([], ValueError, "one or more"),
    ],
)
def test_tensor_dataset_refuses_what_has_no_common_rows(tensors, error, message):
    with pytest.raises(error, match=message):
        TensorDataset(tensors)


@pytest.mark.parametrize("wrap", [list, np.array, sampan.to_tensor])
def test_subset_picks_in_the_given_order(wrap):
    assert list(Subset("abcdef", wrap([4, 0, 4]))) == ["e", "a", "e"]


def test_subset_refuses_a_mask():
    with pytest.raises(TypeError, match="integer indices.*bool"):
        Subset(INPUTS, LABELS > 20)


def test_a_dataset_that_lacks_a_method_is_told_which():
    class Unfinished(Dataset):
        pass

    with pytest.raises(NotImplementedError, match="Unfinished must define __len__"):
        len(DataLoader(Unfinished()))
    with pytest.raises(NotImplementedError, match="Unfinished must define __getitem__"):
        Unfinished()[0]
