"""A loader's worker processes, which outlast an epoch."""

import collections
import os
import select
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from sampan.io.dataset import IterableDataset
from sampan.io.parcel import Parcel, pack
from sampan.io.process import Process
from sampan.io.randomness import COLLATE, SETUP
from sampan.io.reader import SHARE_SPAN, Job, Result, Task
from sampan.io.replies import decode

STALL_SECONDS = 120.0
_POLL_MILLISECONDS = 250


class _Request(NamedTuple):
    process: Process
    slot: int
    task: Task


def _stop(owner: int, processes: list[Process], parcels: list[Parcel]) -> None:
    # A forked child of the program has copies of these objects, but the workers are not its own.
    if os.getpid() == owner:
        for process in processes:
            process.kill()
        for process in processes:
            process.release()
        while parcels:
            parcels.pop().file.close()


class Pool:
    """`count` workers, each `depth` batches ahead. They stop on `close` or when this is dropped."""

    def __init__(self, count: int, depth: int) -> None:
        self.is_busy = False
        self._shape = os.getpid(), count, depth
        self._processes: list[Process] = []
        self._parcels: list[Parcel] = []
        self._pass = 0
        self.close = weakref.finalize(self, _stop, os.getpid(), self._processes, self._parcels)
        for number in range(count):
            self._processes.append(Process(number, count, depth))

    def suits(self, count: int, depth: int) -> bool:
        """Whether it can serve another epoch with these settings."""
        return (
            self.close.alive
            and self._shape == (os.getpid(), count, depth)
            and not any(process.has_ended() for process in self._processes)
        )

    def begin(
        self,
        job: Job,
        seed: int,
        tasks: Iterator[Task],
        persistent: bool,
        shares_memory: bool,
        timeout: float,
    ) -> None:
        """Start an epoch with the dataset as it is now."""
        self.is_busy = True
        self._pass += 1
        self._tasks, self._shares_memory, self._timeout = tasks, shares_memory, timeout
        self._requests: collections.deque[_Request] = collections.deque()
        blocks, self._classes = pack(job)
        has_changed = not (self._parcels and self._parcels[0].holds(blocks))
        if has_changed:
            if self._parcels:
                self._parcels.pop().file.close()
            self._parcels.append(Parcel(blocks))
        for process in self._processes:
            process.want(self._pass)
            process.hand_over(self._parcels[0])
            is_fresh = has_changed or not persistent
            process.send("begin", self._pass, seed, self._parcels[0].spans, is_fresh)
        self._is_stream = self._is_probing = isinstance(job.dataset, IterableDataset)
        if self._is_probing:
            # No other worker may touch a stream until it is known to divide itself.
            self._request(self._processes[0], 0)
        else:
            self._fill(self._processes)

    def end(self) -> None:
        """Drop what is left of the epoch, and wait for another."""
        self.is_busy = False
        self._tasks = iter(())
        if self.close.alive and self._shape[0] == os.getpid():
            for process in self._processes:
                process.want(0)

    def _fill(self, processes: list[Process]) -> None:
        for slot in range(self._shape[2]):
            for process in processes:
                self._request(process, slot)

    def _request(self, process: Process, slot: int) -> None:
        if (task := next(self._tasks, None)) is not None:
            self._requests.append(_Request(process, slot, task))
            process.send("read", self._pass, *task, slot if self._shares_memory else None)

    def take(self) -> tuple[Task, Result | Exception] | None:
        """The next batch, or the error in reading it, or None at the end of the epoch."""
        if not self.close.alive:
            raise RuntimeError("DataLoader: this epoch's workers were stopped; start a new epoch")
        while self._requests:
            process, slot, task = self._requests[0]
            reply = process.receive(self._pass) or self._wait(process)
            self._requests.popleft()
            result = decode(reply, process.slots[slot], self._classes)
            has_ended = self._is_stream and isinstance(result, Result) and result.is_empty
            if self._is_probing and isinstance(result, Result):
                self._is_probing = False
                self._fill([*self._processes[1:], process] if result.is_divided else [process])
            elif not has_ended:
                self._request(process, slot)
            if not has_ended:
                return task, result
        return None

    def _wait(self, awaited: Process) -> bytes:
        since, has_warned = time.monotonic(), False
        while True:
            poll = select.poll()
            for process in self._processes:
                events = select.POLLIN if process is awaited else 0
                poll.register(process.channel, events | (select.POLLOUT if process.unsent else 0))
            ready = dict(poll.poll(_POLL_MILLISECONDS))
            if not awaited.is_up:
                since = time.monotonic()
            if reply := awaited.receive(self._pass):
                return reply
            for process in self._processes:
                has_hung_up = ready.get(process.channel.fileno(), 0) & select.POLLHUP
                if has_hung_up or process.has_ended():
                    raise RuntimeError(self._report(process, *process.cause_of_death()))
                if process.unsent:
                    process.flush()
            waited = time.monotonic() - since
            if self._timeout and waited > self._timeout:
                what = f"gave no batch within the timeout of {self._timeout} s"
                raise TimeoutError(self._report(awaited, what, awaited.stack()))
            if not self._timeout and waited > STALL_SECONDS and not has_warned:
                has_warned = True
                what = f"has given no batch for {waited:.0f} s"
                warnings.warn(self._report(awaited, what, awaited.stack()), stacklevel=2)

    def _report(self, process: Process, what: str, stack: str) -> str:
        position = process.position()
        tasks = [request.task for request in self._requests if request.process is process]
        if position & SETUP:
            where = " while starting"
        elif position & COLLATE:
            where = " after reading a batch's samples"
        elif self._is_stream:
            where = f" at record {position % SHARE_SPAN}"
        else:
            at = [i[position - start] for i, start in tasks if 0 <= position - start < len(i)]
            where = f" at sample {at[0]}" if at else ""
        if tasks and not self._is_stream:
            where += f"; the samples in flight were {[task.indices for task in tasks]}"
        return f"DataLoader: worker {process.number} {what}{where}\n{stack}".rstrip()
