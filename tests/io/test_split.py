import numpy as np
import pytest

import sampan
from sampan.io import Dataset, Subset, random_split

LABELS = np.repeat([0, 1, 2], [70, 20, 10])


class Labelled(list):
    classes = ["cat", "dog", "eel"]  # noqa: RUF012
    targets = LABELS.tolist()


def split(lengths, *arguments, size=100, **options):
    parts = [list(part) for part in random_split(range(size), lengths, *arguments, **options)]
    assert sorted(index for part in parts for index in part) == list(range(size))
    return parts


@pytest.mark.parametrize(
    ("lengths", "size", "expected"),
    [
        ([60, 0, 40], 100, [60, 0, 40]),
        ([0.29, 0.71], 100, [29, 71]),
        ([1 / 3] * 3, 11, [4, 4, 3]),
        ([0, 0.5, 0.5], 3, [0, 2, 1]),
    ],
)
def test_counts_and_fractions_give_the_sizes(lengths, size, expected):
    assert list(map(len, split(lengths, size=size))) == expected


@pytest.mark.parametrize("mode", [{}, {"stratify": LABELS}, {"groups": np.arange(100) // 4}])
def test_a_seed_repeats_the_parts(mode):
    sampan.seed(0)
    first, second = split([0.8, 0.2], **mode), split([0.8, 0.2], **mode)
    assert set(first[1]) != set(second[1])
    sampan.seed(0)
    assert split([0.8, 0.2], **mode) == first
    assert split([0.8, 0.2], 5, **mode) == split([0.8, 0.2], np.random.default_rng(5), **mode)


def test_stratified_parts_have_their_share_of_each_class():
    for parts in (
        split([0.7, 0.2, 0.1], stratify=LABELS),
        random_split(Subset(Labelled(range(100)), range(100)), [70, 20, 10], stratify=True),
    ):
        counts = [np.bincount(LABELS[list(part)]).tolist() for part in parts]
        assert counts == [[49, 14, 7], [14, 4, 2], [7, 2, 1]]


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_sizes_come_close(seed):
    groups = np.random.default_rng(seed).integers(60, size=600).astype(str)
    parts = split([0.7, 0.2, 0.1], seed, size=600, groups=groups)
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
    np.testing.assert_allclose(list(map(len, parts)), [420, 120, 60], atol=15)


def test_few_large_groups_leave_no_part_empty():
    assert (
        list(map(len, split([0.98, 0.01, 0.01], size=300, groups=np.arange(300) % 3))) == [100] * 3
    )


def test_groups_can_be_stratified_too():
    groups = np.arange(100) // 2
    parts = split([0.8, 0.2], 0, stratify=LABELS, groups=groups)
    assert np.bincount(LABELS[parts[1]]).tolist() == [14, 4, 2]
    assert not set(groups[parts[0]]) & set(groups[parts[1]])


def test_an_ordered_split_cuts_in_order():
    assert split([3, 2], size=5, shuffle=False) == [[0, 1, 2], [3, 4]]
    groups = [9, 9, 1, 1, 1, 5]
    assert split([0.7, 0.3], size=6, shuffle=False, groups=groups) == [[0, 1, 2, 3, 4], [5]]
    tails = [*range(63, 70), 88, 89, 99]
    assert split([0.9, 0.1], shuffle=False, stratify=LABELS)[1] == tails


def test_a_class_that_a_part_lacks_is_warned_of():
    with pytest.warns(UserWarning) as caught:
        random_split(Labelled(range(100)), [0.9, 0.1], shuffle=False)
    assert "part 0 has no sample of 1 of the 3 classes, such as ['eel']" in str(caught[0].message)
    assert "['cat', 'dog']" in str(caught[1].message)


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ([5, 4], {}, "add up to 10"),
        ([0.5, 0.4], {}, "add up to 1,"),
        ([11, -1], {}, "add up"),
        ([0.99, 0.01], {}, "too few samples"),
        ([5, 5], {"groups": [0] * 10}, "too few groups"),
        ([5, 5], {"stratify": True}, "no list of classes"),
        ([5, 5], {"stratify": [0, 1]}, "each of the 10 samples"),
        ([5, 5], {"shuffle": False, "generator": 1}, "draws nothing"),
    ],
)
def test_bad_arguments_are_refused(lengths, options, message):
    with pytest.raises(ValueError, match=message):
        random_split(range(10), lengths, **options)


def test_each_part_may_have_its_own_transform():
    class Numbers(Dataset):
        transform = abs

        def __len__(self):
            return 10

        def __getitem__(self, index):
            return self.transform(index)

    whole = Numbers()
    first, second = random_split(Subset(whole, range(9)), [5, 4], transforms=[str, float])
    assert list(first) == list(map(str, first.indices)) and list(second) == second.indices
    assert whole.transform is abs
    with pytest.raises(TypeError, match="no `transform`"):
        random_split([1, 2], [1, 1], transforms=[str, str])
