"""One pass over a loader."""

import itertools
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from sampan import _engine
from sampan.io.batch_path import batch_reader
from sampan.io.collate import Output
from sampan.io.dataset import IterableDataset
from sampan.io.progress import Progress, SkippedSample, fingerprint
from sampan.io.randomness import SAMPLER, Randomness
from sampan.io.reader import Result, Task, make_reader, whole_gpu_batches
from sampan.io.sampler import draws_only_at_start
from sampan.io.shelf import Shelf
from sampan.tensor.tensor import Tensor

if TYPE_CHECKING:
    from sampan.io.loader import DataLoader
    from sampan.io.pool import Pool

_END: Any = object()


def _as_list(indices: Any) -> list[Any]:
    if isinstance(indices, Tensor):
        indices = indices.numpy().tolist()
    if not hasattr(indices, "__iter__"):
        raise TypeError(
            f"DataLoader: expected batch_sampler to yield lists of indices, but got {indices!r}; "
            "wrap a sampler in BatchSampler(sampler=...)"
        )
    # A copy, since a sampler may refill one list while its last batch is still being read.
    return list(indices)


def _drawn_with(randomness: Randomness, batches: Iterator[Any]) -> Iterator[Any]:
    while True:
        with randomness:
            indices = next(batches, _END)
        if indices is _END:
            return
        yield indices


def _tasks(sampler: Any, batches: Iterator[list[Any]], samples: int) -> Iterator[Task]:
    # Ranks are dealt whole batches in turn, and no two may draw from the same position.
    ranks, rank = getattr(sampler, "nranks", 1), getattr(sampler, "local_rank", 0)
    for indices in batches:
        yield Task(indices, samples * ranks + rank * len(indices))
        samples += len(indices)


def _remaining_tasks(sampler: Any, seed: int, progress: Progress) -> Iterator[Task]:
    """The sampler draws from a stream of its own, so reading ahead shifts nobody else's."""
    with Randomness(seed, SAMPLER) as randomness:
        batches = iter(sampler)
    if not draws_only_at_start(sampler):
        batches = _drawn_with(randomness, batches)
    batches = map(_as_list, batches)
    if progress.batches:
        last = next(itertools.islice(batches, progress.batches - 1, None), None)
        if last is None or fingerprint(last) != progress.last_fingerprint:
            raise ValueError(
                "DataLoader: cannot resume, as the sampler gives another order than when the state "
                "was saved. Use the same sampler and `shuffle`; a sampler that keeps a generator "
                "or counts epochs needs state_dict() and set_state_dict(state)"
            )
    return _tasks(sampler, batches, progress.samples)


class Epoch:
    """An iterator over the batches. After a bad sample, `next` goes on with the next batch."""

    _pool: "Pool | None" = None
    _interrupted: Task | None = None
    _read_for_gpu: Callable[[Task], Result | None] | None = None

    def __init__(self, loader: "DataLoader", seed: int, progress: Progress) -> None:
        self._loader = loader
        self._progress = progress
        self._batches, self._samples = progress.batches, progress.samples
        job = loader._job()
        self._is_stream = isinstance(job.dataset, IterableDataset)
        self._to_discard = progress.batches if self._is_stream else 0
        self._tasks: Iterator[Task] = itertools.repeat(Task([], 0))
        if not self._is_stream:
            self._tasks = _remaining_tasks(loader.batch_sampler, seed, progress)
        self._pool = loader._start_workers(job, seed, self._tasks)
        self._reader = make_reader(job, seed) if self._pool is None else None
        self._output = Output(loader._is_for_gpu())
        if (
            self._output.is_gpu
            and self._pool is None
            and job.may_read_whole
            and not self._is_stream
        ):
            self._use_batch_path(seed)

    def _use_batch_path(self, seed: int) -> None:
        loader = self._loader
        shelf = loader._shelf = Shelf(loader._layout()["number of samples"] or 0, loader._shelf)
        if (read := batch_reader(loader.dataset, shelf)) is None:
            return
        self._read_for_gpu = whole_gpu_batches(read, seed)
        # From the shelf, a batch takes less time than handing it over from a thread would.
        if loader.use_buffer_reader and not shelf.is_used:
            from sampan.io.read_ahead import ReadAhead

            ahead = ReadAhead(self._read_for_gpu, self._tasks, loader.reader_buffer_size)
            self._tasks, self._read_for_gpu = ahead, lambda task: ahead.result()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    @property
    def indices(self) -> list[Any] | None:
        """The dataset's indices of the batch that was handed out last. A stream has none."""
        return self._progress.last_indices or None

    def state_dict(self) -> dict[str, Any]:
        """The loader's state for this pass, even if another has begun since."""
        return self._progress.to_state(self._loader._layout())

    def __del__(self) -> None:
        if self._pool is not None:
            self._pool.end()

    def _take(self) -> tuple[Task, Result | Exception] | None:
        if self._pool is not None:
            try:
                with _engine.DeviceScope(self._output.is_gpu):
                    return self._pool.take()
            except BaseException:
                self._pool.close()
                raise
        if self._reader is None:
            return None
        task, self._interrupted = self._interrupted or next(self._tasks, None), None
        if task is None:
            return None
        try:
            result = None if self._read_for_gpu is None else self._read_for_gpu(task)
            result = result or self._reader.read(task, self._output)
        except Exception as error:
            return task, error
        except KeyboardInterrupt:
            self._interrupted = task
            raise
        return None if self._is_stream and result.is_empty else (task, result)

    def __next__(self) -> Any:
        progress = self._progress
        while (taken := self._take()) is not None:
            task, result = taken
            if isinstance(result, Exception):
                self._batches += 1
                self._samples += len(task.indices)
                try:
                    raise result
                finally:
                    # The traceback holds this frame, and a cycle would keep the workers alive.
                    del result, taken
            shares = self._loader.num_workers if result.is_divided else 1
            if self._to_discard:
                self._check_shares(shares)
                self._to_discard -= 1
                continue
            for row, error in result.skipped:
                index = task.indices[row]
                index = operator.index(index) if hasattr(index, "__index__") else index
                progress.skipped.append(SkippedSample(index, self._samples + row, error))
            progress.batches = self._batches = self._batches + 1
            progress.samples = self._samples = self._samples + result.samples
            progress.last_indices, progress.shares = task.indices, shares
            if not self._loader._resumes:
                # Another pass, such as a look at one batch, may have begun since this one did.
                self._loader._progress = progress
            if not result.is_empty:
                return result.batch
        self._finish()
        raise StopIteration

    def _check_shares(self, shares: int) -> None:
        if shares != self._progress.shares:
            raise ValueError(
                f"DataLoader: cannot resume, as the stream was read in {self._progress.shares} "
                f"parts and is now read in {shares}; use the same num_workers"
            )

    def _finish(self) -> None:
        progress, self._reader = self._progress, None
        self._tasks, self._read_for_gpu = iter(()), None
        if self._pool is not None:
            self._pool.end()
            self._pool = None
        if progress.seed is None:
            return
        progress.seed = None
        if self._to_discard:
            raise ValueError(
                f"DataLoader: cannot resume after batch {progress.batches}, as the stream ends "
                f"after {progress.batches - self._to_discard}"
            )
        if skipped := progress.skipped:
            first = f"The first, sample {skipped[0].index}, raised {skipped[0].error}"
            if len(skipped) == progress.samples and not self._loader._job().needs_every_batch:
                raise RuntimeError(f"DataLoader: all {len(skipped)} samples are bad. {first}")
            warnings.warn(
                f"DataLoader: skipped {len(skipped)} of {progress.samples} samples, which "
                f"`loader.skipped` lists. {first}",
                stacklevel=3,
            )
