"""Common habits that must work or raise, and never quietly give other data."""

import collections

import numpy as np
import pytest

import sampan
from sampan.io import DataLoader, IterableDataset, Subset, get_worker_info


def values(loader):
    return [value for batch in loader for value in batch.tolist()]


def test_opening_a_stream_in_worker_init_fn_does_not_pass_for_dividing_it():
    class Opened(IterableDataset):
        def __iter__(self):
            return iter(self.records)

    def open_records(worker):
        get_worker_info().dataset.records = range(4)

    assert values(DataLoader(Opened(), num_workers=1, worker_init_fn=open_records)) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="worker_init_fn"):
        values(DataLoader(Opened(), num_workers=2, worker_init_fn=open_records))


def test_a_look_at_one_batch_leaves_the_saved_position_right():
    loader, restored = (DataLoader(list(range(10)), batch_size=2) for _ in range(2))
    epoch = iter(loader)
    next(epoch), next(iter(loader)), next(epoch), next(epoch)
    restored.set_state_dict(loader.state_dict())
    assert values(restored) == [6, 7, 8, 9]


def test_a_generator_made_at_the_first_read_is_seeded_too():
    class Lazy:
        generator = None

        def __len__(self):
            return 6

        def __getitem__(self, index):
            self.generator = self.generator or np.random.default_rng(0)
            return self.generator.integers(2**40)

    def two_epochs(workers):
        sampan.seed(0)
        loader = DataLoader(Lazy(), num_workers=workers)
        return values(loader) + values(loader)

    draws = two_epochs(2)
    assert len(set(draws)) == 12
    assert draws == two_epochs(0)


def test_a_stream_with_its_own_generator_is_not_resumed_in_another_order():
    class Shuffled(IterableDataset):
        def __init__(self):
            self.generator = np.random.default_rng(0)

        def __iter__(self):
            return iter(self.generator.permutation(8).tolist())

    loader = DataLoader(Shuffled())
    next(iter(loader))
    with pytest.raises(ValueError, match="another order"):
        DataLoader(Shuffled()).set_state_dict(loader.state_dict())


def test_settings_that_would_have_no_effect_raise():
    with pytest.raises(AttributeError, match="another loader"):
        DataLoader([1, 2]).batch_size = 2
    with pytest.raises(AttributeError, match="give each part its own"):
        Subset([1, 2], [0]).transform = abs
    with pytest.raises(TypeError, match="mask"):
        Subset([1, 2], [True, False])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_collate_function_keeps_its_containers(workers):
    Pair = collections.namedtuple("Pair", "ids extras")

    def collate(samples):
        return Pair(np.array(samples), collections.UserDict(mask=np.ones(2)))

    (batch,) = DataLoader([3, 4], batch_size=2, collate_fn=collate, num_workers=workers)
    assert batch.ids.tolist() == [3, 4]
    assert sampan.is_tensor(batch.extras.data["mask"])
