import numpy as np
import pytest

import sampan
from sampan.io import (
    BatchSampler,
    DistributedBatchSampler,
    RandomSampler,
    SequenceSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)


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
        (lambda: SubsetRandomSampler([]), ValueError, "at least one"),
        (lambda: WeightedRandomSampler([1, -1], 1), ValueError, "weight 1 is -1"),
        (lambda: WeightedRandomSampler([[1]], 1), ValueError, "shape"),
        (lambda: WeightedRandomSampler([1, 0], 2, False), ValueError, "2 positive weights"),
        (lambda: DistributedBatchSampler([1], 1, 2), ValueError, "below 2, but got None"),
        (lambda: DistributedBatchSampler([1], 1, 2, 2), ValueError, "below 2, but got 2"),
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


def test_a_subset_is_shuffled_anew_at_each_pass():
    sampan.seed(0)
    sampler = SubsetRandomSampler(range(10, 60))
    first, second = list(sampler), list(sampler)
    assert sorted(first) == sorted(second) == list(range(10, 60))
    assert first != second


def test_weights_set_the_proportions():
    sampan.seed(0)
    drawn = list(WeightedRandomSampler(sampan.to_tensor([1, 0, 3]), 4000))
    np.testing.assert_allclose(np.bincount(drawn), [1000, 0, 3000], rtol=0.1)
    assert sorted(WeightedRandomSampler([1, 0, 1e6], 2, replacement=False)) == [0, 2]


# The batches of each rank in the second epoch, from Paddle 3.3.1.
@pytest.mark.parametrize(
    ("size", "batch_size", "shuffle", "drop_last", "expected"),
    [
        (11, 2, False, False, [[[0, 1], [4, 5], [8, 9]], [[2, 3], [6, 7], [10, 0]]]),
        (10, 2, True, False, [[[2, 3], [0, 7]], [[4, 0], [1, 9]], [[1, 6], [8, 5]]]),
        (7, 3, True, True, [[[0, 2, 1]], [[6, 0, 4]]]),
    ],
)
def test_ranks_get_the_batches_that_paddle_deals(size, batch_size, shuffle, drop_last, expected):
    for rank, batches in enumerate(expected):
        options = len(expected), rank, shuffle, drop_last
        sampler = DistributedBatchSampler(range(size), batch_size, *options)
        list(sampler)
        assert (list(sampler), len(sampler)) == (batches, len(batches))
        sampler.set_epoch(1)
        assert list(sampler) == batches


def test_ranks_share_a_short_last_round_and_a_tiny_dataset():
    def dealt(size, ranks):
        return [list(DistributedBatchSampler(range(size), 2, ranks, rank)) for rank in range(ranks)]

    assert dealt(5, 2) == [[[0, 1], [4]], [[2, 3], [0]]]
    assert dealt(1, 3) == [[[0]]] * 3
