"""The loader: reads a dataset in a sampler's order and yields batches of tensors."""

import contextlib
import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sampan.device.places import PlaceLike, claim, place_of
from sampan.framework.random import draw_seed
from sampan.io.batch_path import has_batch_path
from sampan.io.collate import default_collate_fn
from sampan.io.dataset import Indexable, IterableDataset, check_indexable
from sampan.io.epoch import Epoch
from sampan.io.kept_generators import find_generators
from sampan.io.progress import Progress, SkippedSample
from sampan.io.reader import Job, Task
from sampan.io.sampler import BatchSampler, check_count

if TYPE_CHECKING:
    from sampan.io.pool import Pool
    from sampan.io.shelf import Shelf


class DataLoader:
    """Batches of `dataset`. Iterate over it, or call it, for each epoch.

        for images, labels in DataLoader(dataset, batch_size=64, shuffle=True, num_workers=2):
            ...

    `batch_sampler` replaces `batch_size`, `shuffle` and `drop_last`. `batch_size=None` yields
    single samples. `collate_fn` joins a list of samples, and its arrays become tensors.
    `sampan.seed` fixes the order and all that the samples draw, whatever `num_workers` is.

    Workers are new processes that last until the loader is closed or dropped. At each epoch they
    get a fresh copy of the dataset and call `worker_init_fn(id)`; with `persistent_workers`, only
    if the dataset has changed. Each reads `prefetch_factor` batches ahead, and with
    `use_buffer_reader` another `reader_buffer_size` are spread over them. Waiting more than
    `timeout` seconds for a batch is an error, unless that is 0. `use_shared_memory=False` sends
    batches through a socket.

    Batches arrive on the device `places`, or else on the default one. Samples are read on the host.
    For the GPU, a small built-in dataset is kept there, and a large one is read
    `reader_buffer_size` batches ahead by a thread, if `use_buffer_reader` is set.

    With `skip_bad_samples`, a sample that raises is left out of its batch and listed in `skipped`.
    """

    def __init__(
        self,
        dataset: Indexable | IterableDataset,
        feed_list: None = None,
        places: PlaceLike | Sequence[PlaceLike] | None = None,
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
        *,
        skip_bad_samples: bool = False,
    ) -> None:
        if feed_list is not None or not return_list:
            raise ValueError(
                "DataLoader: expected feed_list=None and return_list=True, as there are no static "
                f"graphs, but got feed_list={feed_list!r} and return_list={return_list!r}; "
                "pass batch_size by name"
            )
        for name, function in (("collate_fn", collate_fn), ("worker_init_fn", worker_init_fn)):
            if function is not None and not callable(function):
                raise TypeError(f"DataLoader: expected a function as {name}, but got {function!r}")
        listed = places if isinstance(places, list | tuple) else [places]
        chosen = {None if place is None else place_of(claim(place)) for place in listed}
        if len(chosen) != 1:
            raise ValueError(f"DataLoader: expected one place for the batches, but got {places}")
        (self.places,) = chosen
        check_count("DataLoader", "num_workers", num_workers, least=0)
        check_count("DataLoader", "reader_buffer_size", reader_buffer_size)
        check_count("DataLoader", "prefetch_factor", prefetch_factor)
        if not timeout >= 0:
            raise ValueError(f"DataLoader: expected a timeout of 0 or more, but got {timeout}")
        if batch_size is None and drop_last:
            raise ValueError("DataLoader: drop_last=True needs a batch_size, but got None")

        self._is_batched = batch_size is not None or batch_sampler is not None
        size = 1 if batch_size is None else batch_size
        if isinstance(dataset, IterableDataset):
            check_count("DataLoader", "batch_size", size)
            if shuffle or batch_sampler is not None or skip_bad_samples:
                raise ValueError(
                    f"DataLoader: {type(dataset).__name__} is an IterableDataset, which sets its "
                    "own order and ends at an error, so shuffle, batch_sampler and "
                    "skip_bad_samples cannot apply"
                )
        else:
            check_indexable("DataLoader", dataset)
            if batch_sampler is None:
                batch_sampler = BatchSampler(dataset, None, shuffle, size, drop_last)
            elif batch_size != 1 or shuffle or drop_last:
                raise ValueError(
                    "DataLoader: a batch_sampler sets the batches, but got it together with "
                    f"batch_size={batch_size}, shuffle={shuffle} and drop_last={drop_last}"
                )
            else:
                batch_size = None
        self.dataset = dataset
        self.batch_sampler: Any = batch_sampler
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.collate_fn = collate_fn
        self.num_workers = num_workers
        self.use_buffer_reader = use_buffer_reader
        self.reader_buffer_size = reader_buffer_size
        self.prefetch_factor = prefetch_factor
        self.use_shared_memory = use_shared_memory
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.persistent_workers = persistent_workers
        self.skip_bad_samples = skip_bad_samples
        self._progress = Progress()
        self._resumes = False
        self._pools: list[Pool] = []
        self._shelf: Shelf | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("dataset", "batch_size", "drop_last") and name in vars(self):
            raise AttributeError(f"DataLoader: {name} cannot be changed; make another loader")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        if self.batch_sampler is None:
            raise TypeError("DataLoader: the batches of an IterableDataset cannot be counted")
        return len(self.batch_sampler)

    def __iter__(self) -> Epoch:
        progress, resumes, self._resumes = self._progress, self._resumes, False
        if not resumes or progress.seed is None:
            seed = draw_seed()
            progress = self._progress = Progress(seed, samplers=self._sampler_states())
        else:
            seed = progress.seed
        return Epoch(self, seed, progress)

    def __call__(self) -> Epoch:
        return iter(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pools": [], "_shelf": None}

    @property
    def skipped(self) -> list[SkippedSample]:
        """The bad samples of the latest epoch so far."""
        return list(self._progress.skipped)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed out, as data for `sampan.save`."""
        progress = self._progress
        if progress.seed is None:
            progress = Progress(samplers=self._sampler_states())
        return progress.to_state(self._layout())

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass yield the rest of the epoch in which `state_dict` was called.

        Later epochs draw their seeds as always, so restore `sampan.get_rng_state()` too.
        """
        progress = Progress.from_state(state, self._layout())
        is_stream = isinstance(self.dataset, IterableDataset)
        if is_stream and progress.batches and find_generators(self.dataset):
            raise ValueError(
                "DataLoader: cannot resume a stream that keeps a random generator, as it would "
                "give another order; draw from np.random or random instead"
            )
        for sampler, saved in zip(self._samplers_with_state(), progress.samplers, strict=True):
            sampler.set_state_dict(copy.deepcopy(saved))
        self._progress, self._resumes = progress, True

    def close(self) -> None:
        """Stop the workers now, and free the data on the GPU. Another epoch starts afresh."""
        self._shelf = None
        while self._pools:
            self._pools.pop().close()

    @contextlib.contextmanager
    def _closing(self) -> Iterator[None]:
        """Stop the workers afterwards, but not those of a pass that this one is inside."""
        outer = [pool for pool in self._pools if pool.is_busy]
        try:
            yield
        finally:
            self._pools = [pool for pool in self._pools if pool not in outer]
            self.close()
            self._pools = outer

    def _is_for_gpu(self) -> bool:
        return claim(self.places)

    def _samplers_with_state(self) -> list[Any]:
        samplers = [self.batch_sampler, getattr(self.batch_sampler, "sampler", None)]
        return [sampler for sampler in samplers if hasattr(sampler, "set_state_dict")]

    def _sampler_states(self) -> list[Any]:
        return [copy.deepcopy(sampler.state_dict()) for sampler in self._samplers_with_state()]

    def _layout(self) -> dict[str, Any]:
        try:
            size = len(self.dataset)
        except (TypeError, NotImplementedError):
            size = None
        batch_size = getattr(self.batch_sampler, "batch_size", self.batch_size)
        return {
            "number of samples": size,
            "batch size": None if batch_size is None else int(batch_size),
            "number of samplers with state": len(self._samplers_with_state()),
        }

    def _job(self) -> Job:
        is_default = self.collate_fn is default_collate_fn and self._is_batched
        return Job(
            self.dataset,
            None if is_default else self.collate_fn,
            self.worker_init_fn,
            self._is_batched,
            self.skip_bad_samples,
            getattr(self.batch_sampler, "nranks", 1) > 1,
            self.batch_size or 1,
            self.drop_last,
        )

    def _start_workers(self, job: Job, seed: int, tasks: Iterator[Task]) -> "Pool | None":
        """Workers that have begun the epoch, or None if it is read in this process."""
        is_plain = job.may_read_whole and job.worker_init_fn is None
        if self.num_workers == 0 or (is_plain and has_batch_path(job.dataset)):
            return None
        from sampan.io.pool import Pool

        if isinstance(job.dataset, IterableDataset) and find_generators(job.dataset):
            warnings.warn(
                f"DataLoader: each worker gets a copy of the random generator that "
                f"{type(job.dataset).__name__} keeps, so its draws may repeat across workers and "
                "epochs; those of np.random and random never do",
                stacklevel=4,
            )
        count = self.num_workers
        buffered = self.reader_buffer_size if self.use_buffer_reader else 0
        depth = self.prefetch_factor + -(-buffered // count)
        idle = [pool for pool in self._pools if not pool.is_busy]
        pool = next((pool for pool in idle if pool.suits(count, depth)), None) or Pool(count, depth)
        for other in idle:
            if other is not pool:
                other.close()
        self._pools = [*(other for other in self._pools if other.is_busy), pool]
        try:
            pool.begin(
                job, seed, tasks, self.persistent_workers, self.use_shared_memory, self.timeout
            )
        except BaseException:
            self._pools.pop().close()
            raise
        return pool
