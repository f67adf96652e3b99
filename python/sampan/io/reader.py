"""Reading one batch, which is the same work in the calling process and in a worker."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan.device.places import on_host
from sampan.io.batch_path import BatchReader, read_batch, read_with
from sampan.io.collate import Output, collate
from sampan.io.dataset import IterableDataset
from sampan.io.kept_generators import KeptGenerator, find_generators
from sampan.io.randomness import COLLATE, STREAM, Randomness
from sampan.io.worker_info import is_divided, own_share

_MOST_STAND_INS_TRIED = 1000
# The positions of a stream's records are this far apart from one worker to the next.
SHARE_SPAN = 1 << 48


@dataclasses.dataclass
class Job:
    """What stays the same from batch to batch."""

    dataset: Any
    collate_fn: Callable[[Any], Any] | None
    worker_init_fn: Callable[[int], None] | None
    is_batched: bool
    skips: bool
    # Other ranks would wait for ever on one that had fewer batches.
    needs_every_batch: bool
    # These two are for streams, which have no sampler.
    batch_size: int
    drop_last: bool

    @property
    def may_read_whole(self) -> bool:
        """Whether a dataset's batch path would give the batches."""
        return self.is_batched and self.collate_fn is None


class Task(NamedTuple):
    """The indices of a batch, and the position of its first sample among those of all ranks."""

    indices: list[Any]
    position: int


class Result(NamedTuple):
    """A batch, unless `is_empty`. A stream that has ended has read no `samples`."""

    batch: Any
    samples: int
    is_empty: bool = False
    # The row in the batch and the error of each sample that was left out.
    skipped: Sequence[tuple[int, str]] = ()
    # Whether each worker reads a part of the stream.
    is_divided: bool = False


@functools.cache
def _keep_freed_memory() -> None:
    """Freeing one large block makes glibc keep twice as much, where it would otherwise give back
    the samples' memory after each batch and fault it in again."""
    np.empty(31 << 20, np.uint8)


def make_reader(job: Job, seed: int, worker: int = 0, cell: Any = None) -> "Reader":
    """The reader for one epoch. It keeps `cell[0]` at the position that it is reading."""
    _keep_freed_memory()
    if isinstance(job.dataset, IterableDataset):
        return _StreamReader(job, Randomness(seed, STREAM + worker, cell), worker)
    return _IndexReader(job, Randomness(seed, None, cell))


def _read_whole(
    read: Callable[[list[Any], int, range], list[Any] | None], seed: int, output: Output, task: Task
) -> Result | None:
    indices, start = task
    try:
        fields = read(indices, seed, range(start, start + len(indices)))
    except Exception as error:
        if output.is_gpu and type(error) in (RuntimeError, MemoryError):
            raise
        # Only reading one by one can tell which sample is at fault.
        return None
    return None if fields is None else Result(output.finish(fields), len(indices))


def whole_gpu_batches(read: BatchReader, seed: int) -> Callable[[Task], Result | None]:
    """What reads a task with a batch path, or gives None if it must be read sample by sample."""
    return functools.partial(_read_whole, functools.partial(read_with, read), seed, Output(True))


class Reader:
    """Turns tasks into results."""

    def __init__(self, job: Job, randomness: Randomness) -> None:
        self._job = job
        self._randomness = randomness
        self._name = type(job.dataset).__name__

    def read(self, task: Task, output: Output) -> Result:
        """Read the batch, and make its tensors with `output`."""
        raise NotImplementedError

    def _collate(self, samples: list[Any], indices: Sequence[Any], output: Output) -> Any:
        function = self._job.collate_fn
        try:
            if not self._job.is_batched:
                batch = samples[0] if function is None else function(samples[0])
            else:
                batch = collate(samples, output) if function is None else function(samples)
            return output.finish(batch)
        except StopIteration as error:
            raise RuntimeError(
                f"DataLoader: collate_fn raised StopIteration on samples {list(indices)}"
            ) from error
        except Exception as error:
            error.add_note(f"DataLoader: while collating samples {list(indices)}")
            raise


class _IndexReader(Reader):
    _has_read = False

    @functools.cached_property
    def _kept(self) -> list[KeptGenerator]:
        found = find_generators(self._job.dataset, self._job.collate_fn)
        return [KeptGenerator(*entry, self._randomness.seed) for entry in found.items()]

    def read(self, task: Task, output: Output) -> Result:
        job = self._job
        if job.may_read_whole and not output.is_gpu:
            read = functools.partial(read_batch, job.dataset)
            if (result := _read_whole(read, self._randomness.seed, output, task)) is not None:
                return result
        states = [(generator, generator.state) for generator in self._kept]
        try:
            with self._randomness, on_host():
                return self._read_singly(task, output)
        finally:
            for generator, state in states:
                generator.state = state

    def _move_all_to(self, position: int) -> None:
        self._randomness.move_to(position)
        for generator in self._kept:
            generator.move_to(position)

    def _read_singly(self, task: Task, output: Output) -> Result:
        indices, start = task
        samples, skipped = self._read_samples(indices, start)
        if not self._has_read:
            # A dataset may make its generator when it is first read, and so in each worker anew.
            self._has_read, known = True, len(self._kept)
            del self._kept
            if len(self._kept) > known:
                samples, skipped = self._read_samples(indices, start)
        if skipped:
            rows = {row for row, _ in skipped}
            indices = [index for row, index in enumerate(indices) if row not in rows]
            if not samples and not self._job.needs_every_batch:
                return Result(None, len(skipped), True, skipped)
            samples = samples or self._stand_in(task)
        self._move_all_to(COLLATE | start)
        return Result(self._collate(samples, indices, output), len(task.indices), False, skipped)

    def _read_samples(self, indices: list[Any], start: int) -> tuple[list[Any], list[Any]]:
        dataset = self._job.dataset
        move_to = self._move_all_to if self._kept else self._randomness.move_to
        samples, skipped = [], []
        for position, index in enumerate(indices, start):
            move_to(position)
            try:
                samples.append(dataset[index])
            except Exception as error:
                if self._job.skips and not isinstance(error, MemoryError):
                    lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
                    skipped.append((position - start, "\n".join(lines)))
                elif isinstance(error, IndexError | StopIteration):
                    # Some loop further up would take either of these for the end of the data.
                    raise RuntimeError(
                        f"DataLoader: sample {index} of {self._name} raised {error!r}"
                    ) from error
                else:
                    error.add_note(f"DataLoader: while reading sample {index} of {self._name}")
                    raise
        return samples, skipped

    def _stand_in(self, task: Task) -> list[Any]:
        """The next good sample after those of a batch that are all bad."""
        size = len(self._job.dataset)
        for step in range(1, min(size, _MOST_STAND_INS_TRIED) + 1):
            if samples := self._read_samples([(task.indices[-1] + step) % size], task.position)[0]:
                return samples
        raise RuntimeError(
            f"DataLoader: samples {task.indices} of {self._name} are all bad, and so are those "
            f"after them: {self._read_samples(*task)[1][0][1]}"
        )


class _StreamReader(Reader):
    def __init__(self, job: Job, randomness: Randomness, worker: int) -> None:
        super().__init__(job, randomness)
        self._first = worker * SHARE_SPAN
        self._count = 0
        self._records = own_share(job.dataset)

    def _numbered(self) -> Iterator[Any]:
        randomness = self._randomness
        while True:
            randomness.cell[0], randomness.calls = self._first + self._count, 0
            try:
                record = next(self._records)
            except StopIteration:
                return
            except Exception as error:
                error.add_note(f"DataLoader: while reading record {self._count} of {self._name}")
                raise
            self._count += 1
            yield record

    def read(self, task: Task, output: Output) -> Result:
        job, start = self._job, self._count
        with self._randomness as randomness, on_host():
            samples = list(itertools.islice(self._numbered(), job.batch_size))
            divided = is_divided(job.dataset)
            if not samples or (job.drop_last and len(samples) < job.batch_size):
                return Result(None, 0, True, (), divided)
            randomness.cell[0], randomness.calls = COLLATE | self._first + start, 0
            batch = self._collate(samples, range(start, self._count), output)
        return Result(batch, len(samples), False, (), divided)
