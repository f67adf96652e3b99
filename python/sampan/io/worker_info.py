"""What a dataset can learn about its worker, and which worker reads which records of a stream."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any


class WorkerInfo:
    """This worker's `id` from 0, `num_workers`, its copy of the `dataset`, and a 32-bit `seed`."""

    def __init__(self, id: int, num_workers: int, dataset: Any, seed: int) -> None:
        self._id = id
        self._num_workers = num_workers
        self._gave_place = False
        self.seed = seed
        self._dataset = dataset
        self._gave_dataset = False

    @property
    def id(self) -> int:
        """Which worker this is."""
        self._gave_place = True
        return self._id

    @property
    def num_workers(self) -> int:
        """How many there are."""
        self._gave_place = True
        return self._num_workers

    @property
    def dataset(self) -> Any:
        """This worker's copy of the dataset."""
        self._gave_dataset = True
        return self._dataset


@dataclasses.dataclass
class Identity:
    """A worker's knowledge of itself, for as long as it keeps one copy of the dataset."""

    info: WorkerInfo
    # Whether `worker_init_fn` has taken the dataset and its place, presumably to divide it.
    is_divided_at_start: bool = False
    questions: int = 0
    # The streams that have ever asked. One may remember the answer and not ask again.
    divided: set[int] = dataclasses.field(default_factory=set)
    undivided_open: int = 0


_identity: Identity | None = None


def become(identity: Identity) -> None:
    """Make this process the worker that `identity` describes."""
    global _identity
    _identity = identity


def get_worker_info() -> WorkerInfo | None:
    """In a worker process, which one it is; elsewhere None.

    An `IterableDataset` that calls this before its first record must yield only its own share:

        info = get_worker_info()
        files = self.files if info is None else self.files[info.id :: info.num_workers]
    """
    if _identity is None:
        return None
    if _identity.undivided_open:
        return WorkerInfo(0, 1, _identity.info.dataset, _identity.info.seed)
    _identity.questions += 1
    return _identity.info


def is_divided(stream: Iterable[Any]) -> bool:
    """Whether `own_share` has found that each worker reads a part of `stream`."""
    return _identity is not None and id(stream) in _identity.divided


def own_share(stream: Iterable[Any]) -> Iterator[Any]:
    """This worker's records. A stream that does not ask who is reading is all the first's."""
    identity = _identity
    if identity is None or identity.info.num_workers == 1:
        yield from stream
        return
    questions = identity.questions
    rest = iter(stream)
    records = itertools.chain(list(itertools.islice(rest, 1)), rest)
    if identity.questions > questions or identity.is_divided_at_start or is_divided(stream):
        identity.divided.add(id(stream))
        yield from records
    elif identity.info.id == 0:
        identity.undivided_open += 1
        try:
            yield from records
        finally:
            identity.undivided_open -= 1
