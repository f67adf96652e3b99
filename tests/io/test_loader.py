import random
import subprocess
import sys

import numpy as np
import pytest

import sampan
from sampan.io import BatchSampler, DataLoader, Dataset, SequenceSampler
from sampan.vision.transforms import RandomCrop


class Computed(Dataset):
    def __init__(self, size, function):
        self.size, self.function = size, function

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.function(index)


def values(loader):
    return [batch.tolist() for batch in loader]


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


def draws(index):
    corner = RandomCrop(1)(np.arange(250_000).reshape(500, 500)).item()
    return np.array([index, random.random(), np.random.random(), corner])  # noqa: NPY002


def two_epochs(seed, batch_size, function=draws):
    sampan.seed(seed)
    loader = DataLoader(Computed(12, function), batch_size=batch_size, shuffle=True)
    return np.concatenate([batch.numpy() for _ in range(2) for batch in loader])


def test_the_seed_fixes_order_and_draws_whatever_the_batch_size():
    expected = two_epochs(3, 1)
    for batch_size in (1, 5, 12):
        np.testing.assert_array_equal(two_epochs(3, batch_size), expected)
    assert (two_epochs(4, 1) != expected).any(axis=0).all()


def test_draws_differ_across_samples_epochs_and_generators():
    drawn = two_epochs(3, 4)[:, 1:]
    assert len(np.unique(drawn)) == drawn.size


def test_a_users_draws_do_not_shift_those_of_transforms():
    shifted = two_epochs(3, 4, lambda index: (random.random(), draws(index))[1])
    np.testing.assert_array_equal(shifted[:, 3], two_epochs(3, 4)[:, 3])


def test_loading_leaves_the_programs_own_streams_alone():
    def draw_around(action):
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        action()
        return random.random(), np.random.random()  # noqa: NPY002

    assert draw_around(lambda: two_epochs(1, 4)) == draw_around(lambda: None)


@pytest.mark.parametrize(
    "option",
    [
        {"num_workers": 2},
        {"prefetch_factor": 4},
        {"reader_buffer_size": 4},
        {"timeout": 5},
        {"worker_init_fn": print},
        {"persistent_workers": True},
    ],
)
def test_worker_options_are_refused_rather_than_ignored(option):
    with pytest.raises(NotImplementedError, match=f"but got {next(iter(option))}="):
        DataLoader(range(4), **option)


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
        ({"dataset": iter([1])}, TypeError, "__getitem__"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(**{"dataset": range(4), **options}))


def test_pillow_and_pooch_load_only_when_used(tmp_path):
    program = """
import sys, sampan
sampan.io.DataLoader, sampan.vision.models.LeNet, sampan.vision.datasets.MNIST, sampan.text
assert not {"PIL", "pooch"} & sys.modules.keys()
sampan.vision.transforms.Resize
assert "PIL" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
