"""Samplers: the order in which a dataset is read, and its division into batches."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sampan.framework.random import draw_seed


def check_count(owner: str, name: str, value: object, least: int = 1) -> None:
    """Raise unless `value` is an integer of at least `least`."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{owner}: expected an integer {name}, but got {value!r}")
    if int(value) < least:
        raise ValueError(f"{owner}: expected a {name} of at least {least}, but got {value}")


class Sampler:
    """Yields indices into a dataset. A subclass defines `__iter__`, and `__len__` if it can."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequenceSampler(Sampler):
    """Every index of `data_source`, in order."""

    def __init__(self, data_source: Sized) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    """Indices of `data_source` in a new order at each pass, fixed by `sampan.seed`.

    `num_samples` defaults to the size of the dataset. If `generator`, an iterator of indices, is
    given, they are taken from it and not drawn.
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterable[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        if num_samples is not None:
            check_count("RandomSampler", "num_samples", num_samples)
            if not replacement and num_samples > len(data_source):
                raise ValueError(
                    f"RandomSampler: expected num_samples of at most {len(data_source)}, the size "
                    f"of the dataset, but got {num_samples}; replacement=True allows more"
                )
        if generator is not None and not isinstance(generator, Iterable):
            raise TypeError(
                "RandomSampler: expected generator to be an iterator of indices, "
                f"but got {type(generator).__name__}; sampan.seed fixes the order"
            )
        self.replacement = replacement
        self.generator = generator
        self._num_samples = num_samples

    @property
    def num_samples(self) -> int:
        """The number of indices in a pass."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, self.num_samples)
        rng = np.random.default_rng(draw_seed())
        if self.replacement:
            indices = rng.integers(len(self.data_source), size=self.num_samples)
        else:
            indices = rng.permutation(len(self.data_source))[: self.num_samples]
        order: list[int] = indices.tolist()
        return iter(order)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler):
    """`indices` in a new order at each pass."""

    def __init__(self, indices: Sequence[int]) -> None:
        super().__init__()
        if len(indices) == 0:
            raise ValueError("SubsetRandomSampler: expected at least one index, but got none")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        order: list[int] = np.random.default_rng(draw_seed()).permutation(self.indices).tolist()
        return iter(order)

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler):
    """`num_samples` indices, each drawn in proportion to its entry in `weights`."""

    def __init__(self, weights: ArrayLike, num_samples: int, replacement: bool = True) -> None:
        super().__init__()
        check_count("WeightedRandomSampler", "num_samples", num_samples)
        self.weights = np.asarray(weights, np.float64)
        self.num_samples = num_samples
        self.replacement = replacement
        self._probabilities()

    def _probabilities(self) -> Any:
        weights = np.asarray(self.weights, np.float64)
        if weights.ndim != 1:
            raise ValueError(
                "WeightedRandomSampler: expected one weight for each sample, "
                f"but got the shape {list(weights.shape)}"
            )
        if (bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
            raise ValueError(
                "WeightedRandomSampler: expected finite weights of 0 or more, "
                f"but weight {bad[0]} is {weights[bad[0]]}"
            )
        needed = 1 if self.replacement else self.num_samples
        if np.count_nonzero(weights) < needed:
            raise ValueError(
                f"WeightedRandomSampler: expected at least {needed} positive weights, "
                f"but got {np.count_nonzero(weights)}"
            )
        return weights / weights.sum()

    def __iter__(self) -> Iterator[int]:
        chances, rng = self._probabilities(), np.random.default_rng(draw_seed())
        drawn = rng.choice(len(chances), self.num_samples, self.replacement, chances)
        order: list[int] = drawn.tolist()
        return iter(order)

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler):
    """Lists of `batch_size` indices, from either a `dataset` or a `sampler`.

    The last list may be shorter, unless `drop_last` leaves it out.
    """

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Iterable[Any] | None = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset)
        if dataset is not None and sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        elif dataset is not None or sampler is None:
            given = "neither" if sampler is None else "both"
            raise ValueError(f"BatchSampler: expected a dataset or a sampler, but got {given}")
        elif shuffle:
            raise ValueError("BatchSampler: a sampler sets the order, but got shuffle=True too")
        # Catches the batch size that is passed in the place of `shuffle`.
        if shuffle not in (False, True):
            raise TypeError(
                f"BatchSampler: expected True or False for shuffle, but got {shuffle!r}"
            )
        check_count("BatchSampler", "batch_size", batch_size)
        self.sampler: Any = sampler
        self.shuffle = shuffle
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        # Not a generator itself, so that the order is drawn now and not at the first batch.
        return self._batches(iter(self.sampler))

    def _batches(self, indices: Iterator[Any]) -> Iterator[list[Any]]:
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        return self._count_batches(len(self.sampler))

    def _count_batches(self, samples: int) -> int:
        full, rest = divmod(samples, self.batch_size)
        return full + (1 if rest and not self.drop_last else 0)


class DistributedBatchSampler(BatchSampler):
    """The batches of one `rank` among `num_replicas` processes, which all get the same number.

    The order is padded from its head to divide evenly. With `shuffle` it depends on the epoch
    alone, so that ranks agree whatever their seeds. Each pass is the next epoch.
    """

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        super().__init__(dataset, None, shuffle, batch_size, drop_last)
        self.nranks = 1 if num_replicas is None else num_replicas
        check_count("DistributedBatchSampler", "num_replicas", self.nranks)
        if rank is not None:
            check_count("DistributedBatchSampler", "rank", rank, least=0)
        if self.nranks > 1 if rank is None else rank >= self.nranks:
            raise ValueError(
                f"DistributedBatchSampler: expected a rank below {self.nranks}, but got {rank}"
            )
        self.dataset = dataset
        self.local_rank = rank or 0
        self.epoch = 0

    @property
    def num_samples(self) -> int:
        """The number of indices that each rank gets."""
        return -(-len(self.dataset) // self.nranks)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass."""
        self.epoch = epoch

    def state_dict(self) -> dict[str, int]:
        """What fixes the next pass."""
        return {"epoch": self.epoch}

    def set_state_dict(self, state: Mapping[str, int]) -> None:
        """Return to what `state_dict` gave."""
        self.epoch = state["epoch"]

    def __iter__(self) -> Iterator[list[Any]]:
        order = np.resize(np.arange(len(self.dataset)), self.num_samples * self.nranks)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        whole, rest = np.split(order, [len(order) - len(order) % (self.batch_size * self.nranks)])
        dealt = whole.reshape(-1, self.nranks, self.batch_size)[:, self.local_rank]
        last = np.split(rest, self.nranks)[self.local_rank]
        return self._batches(iter(dealt.ravel().tolist() + last.tolist()))

    def __len__(self) -> int:
        return self._count_batches(self.num_samples)


def draws_only_at_start(sampler: Any) -> bool:
    """Whether `iter(sampler)` is known to fix the whole pass, so that `next` draws nothing."""
    if type(sampler) is BatchSampler:
        return draws_only_at_start(sampler.sampler)
    if type(sampler) is RandomSampler:
        return sampler.generator is None
    built_in = SequenceSampler, SubsetRandomSampler, WeightedRandomSampler, DistributedBatchSampler
    return type(sampler) in (*built_in, list, tuple, range)
