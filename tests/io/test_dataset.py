import numpy as np
import pytest

import sampan
from loading import Computed, Stream
from sampan.io import (
    ChainDataset,
    ComposeDataset,
    ConcatDataset,
    DataLoader,
    Dataset,
    Subset,
    TensorDataset,
)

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


def test_compose_joins_the_fields_of_each_sample():
    assert list(ComposeDataset([[(1, 2), (3, 4)], ["ab", "cd"]])) == [(1, 2, "ab"), (3, 4, "cd")]


def test_concat_indexes_across_its_parts():
    joined = ConcatDataset(["ab", "", "cde"])
    assert list(joined) == list("abcde")
    assert (len(joined), joined[-1], joined[-5]) == (5, "e", "a")


def test_concat_refuses_labels_that_mean_different_classes():
    first, second = Computed(1, int), Computed(1, int)
    first.classes, second.classes = ["cat", "dog"], ["cat"]
    assert ConcatDataset([second, first]).classes == ["cat", "dog"]
    second.classes = ["dog"]
    with pytest.raises(ValueError, match="would not mean the same"):
        ConcatDataset([first, Subset(second, [0])])


def test_chain_reads_streams_in_turn():
    assert list(ChainDataset([Stream(lambda: "ab"), Stream(lambda: "c")])) == list("abc")


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: ComposeDataset(["ab", "c"]), ValueError, r"one length, but got \[2, 1\]"),
        (lambda: ConcatDataset([]), ValueError, "at least one"),
        (lambda: ConcatDataset(Computed(2, int)), TypeError, "a list of datasets"),
        (lambda: ConcatDataset([Stream(list)]), TypeError, "IterableDataset"),
        (lambda: Subset(Stream(list), [0]), TypeError, "IterableDataset"),
        (lambda: ChainDataset([[1]]), TypeError, "ConcatDataset"),
    ],
)
def test_datasets_that_cannot_be_joined_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
