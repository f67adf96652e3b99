"""The loader: reads a dataset in a sampler's order and yields batches of tensors."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sampan.device import check_place
from sampan.framework.random import draw_seed
from sampan.io.batch_path import read_batch
from sampan.io.collate import default_collate_fn, to_tensors
from sampan.io.dataset import Indexable
from sampan.io.randomness import sample_randomness
from sampan.io.sampler import BatchSampler
from sampan.tensor.tensor import Tensor


class DataLoader:
    """Batches of `dataset`, read in this process. Iterate over it, or call it, for each epoch.

        for images, labels in DataLoader(dataset, batch_size=64, shuffle=True):
            ...

    `batch_sampler` replaces `batch_size`, `shuffle` and `drop_last`. `batch_size=None` yields
    single samples. `collate_fn` joins a list of samples, and its arrays become tensors.
    `sampan.seed` fixes the order and whatever the samples draw at random.

    There are no worker processes yet and nothing is read ahead, so the options for those can only
    be left alone or turned off.
    """

    def __init__(
        self,
        dataset: Indexable,
        feed_list: None = None,
        places: object = None,
        return_list: bool = True,
        batch_sampler: Iterable[Sequence[Any]] | None = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if not hasattr(dataset, "__getitem__"):
            raise TypeError(
                "DataLoader: expected a dataset with __getitem__ and __len__, "
                f"but got {type(dataset).__name__}"
            )
        if feed_list is not None or not return_list:
            raise ValueError(
                "DataLoader: expected feed_list=None and return_list=True, as there are no static "
                f"graphs, but got feed_list={feed_list!r} and return_list={return_list!r}; "
                "pass batch_size by name"
            )
        if collate_fn is not None and not callable(collate_fn):
            raise TypeError(
                f"DataLoader: expected a function as collate_fn, but got {collate_fn!r}"
            )
        for place in places if isinstance(places, list | tuple) else [places]:
            check_place(place)
        for name, value, default in (
            ("num_workers", num_workers, 0),
            ("reader_buffer_size", reader_buffer_size, 2),
            ("prefetch_factor", prefetch_factor, 2),
            ("timeout", timeout, 0),
            ("worker_init_fn", worker_init_fn, None),
            ("persistent_workers", persistent_workers, False),
        ):
            if value != default:
                raise NotImplementedError(
                    "DataLoader: worker processes and reading ahead are not available yet; "
                    f"expected {name}={default!r}, but got {name}={value!r}"
                )

        if batch_sampler is None:
            if batch_size is None and drop_last:
                raise ValueError("DataLoader: drop_last=True needs a batch_size, but got None")
            size = 1 if batch_size is None else batch_size
            batch_sampler = BatchSampler(dataset, None, shuffle, size, drop_last)
            self._batched = batch_size is not None
        elif batch_size != 1 or shuffle or drop_last:
            raise ValueError(
                "DataLoader: a batch_sampler sets the batches, but got it together with "
                f"batch_size={batch_size}, shuffle={shuffle} and drop_last={drop_last}"
            )
        else:
            self._batched, batch_size = True, None
        self.dataset = dataset
        self.batch_sampler: Any = batch_sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.collate_fn = collate_fn
        self.num_workers = num_workers
        self.use_buffer_reader = use_buffer_reader
        self.use_shared_memory = use_shared_memory

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> "Epoch":
        return Epoch(self)

    def __call__(self) -> "Epoch":
        return iter(self)


class Epoch:
    """One pass over a loader."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self._seed = draw_seed()
        self._batches = iter(loader.batch_sampler)
        self._position = 0

    def __iter__(self) -> "Epoch":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        loader = self._loader
        indices = _as_list(next(self._batches))
        start = self._position
        self._position += len(indices)
        batch = None
        if loader._batched and loader.collate_fn in (None, default_collate_fn):
            # Only reading one by one can tell which sample is at fault.
            with contextlib.suppress(IndexError, ValueError):
                batch = read_batch(loader.dataset, indices)
        if batch is None:
            batch = self._read_samples(indices, start)
        return to_tensors(batch)

    def _read_samples(self, indices: list[Any], start: int) -> Any:
        with sample_randomness(self._seed) as randomness:
            samples = []
            for position, index in enumerate(indices, start):
                randomness.move_to(position)
                samples.append(_read_sample(self._loader.dataset, index))
            return self._collate(samples, indices)

    def _collate(self, samples: list[Any], indices: list[Any]) -> Any:
        collate = self._loader.collate_fn
        try:
            if self._loader._batched:
                return (collate or default_collate_fn)(samples)
            return samples[0] if collate is None else collate(samples[0])
        except StopIteration as error:
            raise RuntimeError(
                f"DataLoader: collate_fn raised StopIteration on samples {indices}"
            ) from error
        except Exception as error:
            error.add_note(f"DataLoader: while collating samples {indices}")
            raise


def _read_sample(dataset: Indexable, index: Any) -> Any:
    try:
        return dataset[index]
    except (IndexError, StopIteration) as error:
        # Some loop further up would take either of these for the end of the data.
        raise RuntimeError(
            f"DataLoader: sample {index} of {type(dataset).__name__} raised {error!r}"
        ) from error
    except Exception as error:
        error.add_note(f"DataLoader: while reading sample {index} of {type(dataset).__name__}")
        raise


def _as_list(indices: Any) -> list[Any]:
    if isinstance(indices, list):
        return indices
    if isinstance(indices, Tensor):
        indices = indices.numpy().tolist()
    if not isinstance(indices, Iterable):
        raise TypeError(
            f"DataLoader: expected batch_sampler to yield lists of indices, but got {indices!r}; "
            "wrap a sampler in BatchSampler(sampler=...)"
        )
    return list(indices)
