# ruff: noqa: NPY002
import random
from random import random as imported_random

import numpy as np
import pytest
from scipy import stats

import sampan
from loading import Computed, Stream, values
from sampan.io import BatchSampler, DataLoader, DistributedBatchSampler, get_worker_info
from sampan.io.randomness import next_draws
from sampan.vision.transforms import RandomCrop

GLOBAL_GENERATOR = np.random.default_rng(0)


class Noisy:
    def __init__(self):
        self.generators = {"new": np.random.default_rng(0), "old": [np.random.RandomState(0)]}
        self.draw = random.Random(0).random
        self.unusual = np.random.Generator(np.random.Philox(0))

    def __len__(self):
        return 12

    def __getitem__(self, index):
        seed, position, call = next_draws()
        return np.array(
            [
                index,
                random.random(),
                imported_random(),
                random.gauss(),
                np.random.random(),
                np.random.randn(),
                sampan.rand([1], "float64").item(),
                self.generators["new"].random(),
                self.generators["old"][0].randn(),
                self.draw(),
                self.unusual.random(),
                GLOBAL_GENERATOR.random(),
                seed % 2**40 + position + call / 2,
            ]
        )


def two_epochs(seed, **options):
    sampan.seed(seed)
    loader = DataLoader(Noisy(), shuffle=True, **options)
    return np.concatenate([batch.numpy() for _ in range(2) for batch in loader])


@pytest.mark.parametrize(("batch_size", "num_workers"), [(1, 0), (12, 0), (5, 1), (2, 4)])
def test_one_seed_gives_the_same_samples_whatever_the_workers_and_batch_size(
    batch_size, num_workers
):
    found = two_epochs(3, batch_size=batch_size, num_workers=num_workers)
    np.testing.assert_array_equal(found, two_epochs(3, batch_size=5))


def test_draws_differ_across_samples_epochs_generators_and_seeds():
    drawn = np.concatenate([two_epochs(3, batch_size=4), two_epochs(4, batch_size=4)])[:, 1:]
    assert len(np.unique(drawn)) == drawn.size


def test_ranks_with_one_seed_draw_what_one_process_would():
    def read(ranks, rank):
        sampan.seed(0)
        sampler = DistributedBatchSampler(Noisy(), 4, ranks, rank)
        return [
            row for batch in values(DataLoader(Noisy(), batch_sampler=sampler)) for row in batch
        ]

    assert sorted(read(2, 0) + read(2, 1)) == read(1, 0)


def test_the_draws_of_neighbouring_samples_are_uniform_and_unrelated():
    def draw(index):
        python = [random.random() for _ in range(400)]
        numpy = np.random.random(400)
        return np.array([python[0], python[1], python[-1], numpy[0], numpy[1], numpy[-1]])

    sampan.seed(0)
    (batch,) = values(DataLoader(Computed(4000, draw), batch_size=4000))
    columns = np.hstack([batch[1:], batch[:-1]]).T
    assert min(stats.kstest(column, "uniform").pvalue for column in columns) > 1e-3
    assert np.abs(np.corrcoef(columns) - np.eye(12)).max() < 0.06


def test_a_sample_that_seeds_a_generator_gets_the_usual_numbers():
    def draw(index):
        random.seed(index)
        np.random.seed(index)
        return [random.random(), np.random.randn()]

    assert list(DataLoader(Computed(3, draw), batch_size=None)) == [draw(i) for i in range(3)]


class Lazy:
    def __iter__(self):
        for _ in range(8):
            yield np.random.randint(6) + int(sampan.rand([1]).item() * 3) + random.randrange(3)


def noisy_collate(samples):
    return np.stack(samples) + np.random.random() + sampan.rand([1]).item()


def test_samplers_and_collation_draw_alike_and_leave_the_training_stream_alone():
    def train(num_workers):
        sampan.seed(0)
        sampler = BatchSampler(sampler=Lazy(), batch_size=2)
        loader = DataLoader(
            Noisy(), batch_sampler=sampler, collate_fn=noisy_collate, num_workers=num_workers
        )
        return [(b.tolist(), sampan.rand([1]).item()) for _ in range(2) for b in loader]

    assert train(0) == train(2)


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.PCG64])
@pytest.mark.parametrize("normals", [0, 1, 2])
def test_loading_leaves_the_programs_own_streams_alone(bits, normals):
    def draw_around(action):
        random.seed(0)
        np.random.set_bit_generator(bits(0))
        GLOBAL_GENERATOR.bit_generator.state = np.random.PCG64(0).state
        for _ in range(normals):
            random.gauss(), np.random.randn()
        action()
        return random.gauss(), random.random(), *np.random.randn(3), GLOBAL_GENERATOR.random()

    original = np.random.get_bit_generator()
    try:
        assert draw_around(lambda: two_epochs(1, batch_size=4)) == draw_around(lambda: None)
    finally:
        np.random.set_bit_generator(original)


def test_a_stream_draws_alike_whatever_the_workers_and_batch_size():
    def read(**options):
        sampan.seed(0)
        stream = Stream(lambda: (np.random.randn() + random.gauss() for _ in range(7)))
        loader = DataLoader(stream, **options)
        return [value for _ in range(2) for batch in values(loader) for value in batch]

    expected = read(batch_size=1)
    assert len(set(expected)) == 14
    assert read(batch_size=3) == read(batch_size=3, num_workers=2) == expected


def test_the_shares_of_a_stream_draw_differently():
    stream = Stream(lambda: [np.random.random() for _ in range(get_worker_info().num_workers)])
    assert len(np.unique(values(DataLoader(stream, num_workers=2)))) == 4


def test_a_stream_that_keeps_a_generator_is_warned_about():
    with pytest.warns(UserWarning, match="copy of the random generator"):
        list(DataLoader(Stream(lambda: [GLOBAL_GENERATOR.random()]), num_workers=1))


def test_a_users_draws_do_not_shift_those_of_transforms():
    def corners(draws, **options):
        def read(index):
            for _ in range(draws):
                np.random.random(), random.random(), sampan.rand([1])
            return RandomCrop(1)(np.arange(90_000, dtype=np.float32).reshape(300, 300)).item()

        sampan.seed(0)
        return values(DataLoader(Computed(6, read), batch_size=6, **options))[0]

    assert len(set(corners(0))) == 6
    assert corners(0) == corners(3) == corners(0, num_workers=1)
