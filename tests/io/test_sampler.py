import numpy as np
import pytest

import sampan
from sampan.io import BatchSampler, RandomSampler, SequenceSampler


def test_each_pass_is_a_new_permutation_and_the_seed_repeats_them():
    sampler = RandomSampler(range(50))
    sampan.seed(1)
    first, second = list(sampler), list(sampler)
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second
    sampan.seed(1)
    assert [list(sampler), list(sampler)] == [first, second]


def test_num_samples_shortens_a_pass_or_with_replacement_lengthens_it():
    sampan.seed(0)
    assert len(set(RandomSampler(range(50), num_samples=20))) == 20
    sampler = RandomSampler(range(4), replacement=True, num_samples=4000)
    assert len(sampler) == 4000
    np.testing.assert_allclose(np.bincount(list(sampler)), [1000] * 4, rtol=0.1)


def test_a_generator_supplies_the_indices():
    assert list(RandomSampler(range(2), generator=iter([4, 3, 2]))) == [4, 3]


@pytest.mark.parametrize(
    ("size", "drop_last", "expected"),
    [
        (5, False, [[0, 1], [2, 3], [4]]),
        (5, True, [[0, 1], [2, 3]]),
        (4, False, [[0, 1], [2, 3]]),
        (1, True, []),
        (0, False, []),
    ],
)
def test_batches_and_their_count(size, drop_last, expected):
    for source in ({"dataset": range(size)}, {"sampler": SequenceSampler(range(size))}):
        batches = BatchSampler(**source, batch_size=2, drop_last=drop_last)
        assert list(batches) == expected
        assert len(batches) == len(expected)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: BatchSampler(), ValueError, "neither"),
        (lambda: BatchSampler([1], [0]), ValueError, "both"),
        (lambda: BatchSampler(sampler=[0], shuffle=True), ValueError, "shuffle=True"),
        (lambda: BatchSampler([1], None, 64), TypeError, "shuffle, but got 64"),
        (lambda: BatchSampler([1], batch_size=0), ValueError, "at least 1, but got 0"),
        (lambda: BatchSampler([1], batch_size=2.0), TypeError, "integer batch_size"),
        (lambda: RandomSampler([1], num_samples=2), ValueError, "at most 1"),
        (lambda: RandomSampler([1], generator=np.random.default_rng()), TypeError, "iterator"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
