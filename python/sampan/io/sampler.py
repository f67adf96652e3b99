"""Samplers: the order in which a dataset is read, and its division into batches."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np

from sampan.framework.random import draw_seed


def _check_count(owner: str, name: str, value: object) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{owner}: expected an integer {name}, but got {value!r}")
    if int(value) < 1:
        raise ValueError(f"{owner}: expected a {name} of at least 1, but got {value}")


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
            _check_count("RandomSampler", "num_samples", num_samples)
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
        _check_count("BatchSampler", "batch_size", batch_size)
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
        full, rest = divmod(len(self.sampler), self.batch_size)
        return full + (1 if rest and not self.drop_last else 0)
