"""Reading whole batches, and sending them to the GPU, on a thread beside the training."""

import collections
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class ReadAhead(Generic[Task, Result]):
    """Yields the tasks, while `read` runs `depth` of them ahead.

    The tasks are drawn on the caller's thread, since a sampler may use the global generators.
    """

    def __init__(self, read: Callable[[Task], Result], tasks: Iterator[Task], depth: int) -> None:
        self._read, self._tasks, self._depth = read, tasks, depth
        self._waiting: collections.deque[tuple[Task, Future[Result]]] = collections.deque()
        self._thread = ThreadPoolExecutor(1, "sampan-loader")
        weakref.finalize(self, self._thread.shutdown, wait=False, cancel_futures=True)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Task:
        while len(self._waiting) <= self._depth and (task := next(self._tasks, None)) is not None:
            self._waiting.append((task, self._thread.submit(self._read, task)))
        if not self._waiting:
            raise StopIteration
        task, self._latest = self._waiting.popleft()
        return task

    def result(self) -> Result:
        """Wait for what `read` gives for the task that was yielded last."""
        return self._latest.result()
