import subprocess
import sys

import numpy as np
import pytest

import sampan
from loading import Computed, values
from sampan.io import BatchSampler, DataLoader, SequenceSampler


def test_iterating_and_calling_each_give_a_whole_epoch():
    loader = DataLoader(range(5), batch_size=2)
    assert values(loader) == values(loader()) == [[0, 1], [2, 3], [4]]
    assert len(loader) == len(loader()) == 3
    assert values(DataLoader(range(5), batch_size=2, drop_last=True)) == [[0, 1], [2, 3]]


def test_two_passes_at_once_do_not_disturb_each_other():
    loader = DataLoader(range(3))
    assert [(a.item(), b.item()) for a, b in zip(loader, loader, strict=True)] == [
        (0, 0),
        (1, 1),
        (2, 2),
    ]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, sampan.to_tensor])
def test_a_batch_sampler_sets_the_batches(wrap):
    loader = DataLoader(range(10, 20), batch_sampler=[wrap([3, 1]), wrap([9])])
    assert values(loader) == [[13, 11], [19]]


def test_without_a_batch_size_samples_come_singly():
    samples = [(np.full(2, index), index, "name") for index in range(3)]
    loader = DataLoader(samples, batch_size=None)
    assert len(loader) == 3
    array, number, name = list(loader)[2]
    assert isinstance(array, sampan.Tensor)
    assert (array.tolist(), number, name) == ([2, 2], 2, "name")
    assert list(DataLoader(range(3), batch_size=None, collate_fn=str)) == ["0", "1", "2"]


@pytest.mark.parametrize("error", [IndexError, StopIteration])
def test_a_sample_cannot_end_the_epoch_early(error):
    def read(index):
        if index == 7:
            raise error
        return index

    with pytest.raises(RuntimeError, match="sample 7 of Computed") as caught:
        list(DataLoader(Computed(10, read), batch_size=3))
    assert isinstance(caught.value.__cause__, error)


def test_a_collate_function_cannot_end_the_epoch_early():
    with pytest.raises(RuntimeError, match=r"StopIteration on samples \[0\]"):
        list(DataLoader(range(3), collate_fn=lambda batch: next(iter(()))))


def test_other_errors_keep_their_type_and_gain_the_index():
    with pytest.raises(ZeroDivisionError, match="sample 4 of Computed"):
        list(DataLoader(Computed(9, lambda index: 1 / (index - 4)), batch_size=3))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"feed_list": 64}, ValueError, "pass batch_size by name"),
        ({"return_list": False}, ValueError, "return_list=False"),
        ({"places": ["cpu", "gpu:0"]}, ValueError, "gpu:0"),
        ({"batch_sampler": BatchSampler(range(4)), "shuffle": True}, ValueError, "together"),
        ({"batch_sampler": SequenceSampler(range(4))}, TypeError, "lists of indices, but got 0"),
        ({"batch_sampler": [[]]}, ValueError, "batch is empty"),
        ({"batch_size": None, "drop_last": True}, ValueError, "needs a batch_size"),
        ({"collate_fn": "pad"}, TypeError, "function as collate_fn"),
        ({"worker_init_fn": 1}, TypeError, "function as worker_init_fn"),
        ({"num_workers": -1}, ValueError, "num_workers of at least 0"),
        ({"prefetch_factor": 0}, ValueError, "prefetch_factor of at least 1"),
        ({"timeout": -1}, ValueError, "timeout of 0 or more"),
        ({"dataset": iter([1])}, TypeError, "__getitem__"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(**{"dataset": range(4), **options}))


def test_other_libraries_load_only_when_used(tmp_path):
    program = """
import sys, sampan
sampan.io.DataLoader, sampan.vision.models.LeNet, sampan.vision.datasets.MNIST, sampan.text
assert not {"PIL", "pooch", "cloudpickle"} & sys.modules.keys()
sampan.vision.transforms.Resize
assert "PIL" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_an_interrupted_batch_is_not_lost():
    interrupts = [KeyboardInterrupt]

    def read(index):
        if index == 1 and interrupts:
            raise interrupts.pop()
        return index

    epoch = iter(DataLoader(Computed(4, read), batch_size=2))
    with pytest.raises(KeyboardInterrupt):
        next(epoch)
    assert values(epoch) == [[0, 1], [2, 3]]
