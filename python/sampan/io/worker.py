"""The program of a worker process."""

import faulthandler
import mmap
import os
import pickle
import signal
import socket
from typing import Any

from sampan.device.places import on_host
from sampan.io.collate import Output
from sampan.io.dataset import IterableDataset
from sampan.io.parcel import unpack
from sampan.io.randomness import SETUP, Randomness
from sampan.io.reader import Job, Reader, Task, make_reader
from sampan.io.replies import HEADER, STATUS_BYTES, Slot, SlotOutput, encode, encode_error
from sampan.io.worker_info import Identity, WorkerInfo, become


class _Session:
    """One copy of the dataset, and the epoch that is being read from it."""

    def __init__(self, number: int, count: int, cell: Any) -> None:
        self._number, self._count, self._cell = number, count, cell
        self._classes: list[type] = []
        self._job: Job | None = None
        self._reader: Reader | None = None
        self._failure = b""

    def begin(self, seed: int, parcel: int, spans: list[tuple[int, int]]) -> None:
        # Ending a stream that was left open runs its clean-up, which must come before the new one.
        self._reader = None
        own_seed = (seed + self._number) % 2**32
        try:
            if self._job is None:
                with Randomness(seed, SETUP + self._number, self._cell):
                    self._job = self._set_up(parcel, spans, own_seed)
            self._info.seed = own_seed
            self._reader = make_reader(self._job, seed, self._number, self._cell)
        except Exception as error:
            error.add_note(f"DataLoader: while starting worker {self._number}")
            self._failure = encode_error(error, self._classes)

    def _set_up(self, parcel: int, spans: list[tuple[int, int]], seed: int) -> Job:
        job, self._classes = unpack(parcel, spans)
        self._info = WorkerInfo(self._number, self._count, job.dataset, seed)
        identity = Identity(self._info)
        become(identity)
        if job.worker_init_fn is not None:
            job.worker_init_fn(self._number)
            identity.is_divided_at_start = self._info._gave_dataset and self._info._gave_place
        return job

    def reply(self, task: Task, output: Output) -> bytes:
        if self._reader is None or self._job is None:
            return self._failure
        try:
            result = self._reader.read(task, output)
            may_be_divided = self._job.worker_init_fn is not None and self._count > 1
            is_stream = isinstance(self._job.dataset, IterableDataset)
            if is_stream and may_be_divided and not result.is_divided:
                raise ValueError(
                    f"DataLoader: {type(self._job.dataset).__name__} never calls "
                    "get_worker_info(), so it is not clear whether worker_init_fn has divided it "
                    "among the workers. Call that in __iter__ and yield only this worker's "
                    "records, or divide get_worker_info().dataset in worker_init_fn by that "
                    "object's id and num_workers, or pass num_workers=1"
                )
            try:
                return encode(result, self._classes)
            except Exception as error:
                error.add_note(f"DataLoader: while sending samples {task.indices} from a worker")
                raise
        except Exception as error:
            return encode_error(error, self._classes)


def main(
    number: int, count: int, channel: int, parcels: int, status: int, *slot_files: int
) -> None:
    """Carry out commands until the loader kills this process, or dies."""
    for descriptor in (channel, parcels, status, *slot_files):
        os.set_inheritable(descriptor, False)
    # For good, even if a module of the user's chooses the GPU when it is imported.
    on_host().__enter__()
    faulthandler.enable(status)
    faulthandler.register(signal.SIGUSR1, status)
    # A scheduler sends this to every process of a job, and the parent needs its batch to save.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    cells = memoryview(mmap.mmap(status, STATUS_BYTES)).cast("Q")
    slots = [Slot(descriptor) for descriptor in slot_files]
    connection, parcel_connection = socket.socket(fileno=channel), socket.socket(fileno=parcels)
    commands = connection.makefile("rb")
    session = _Session(number, count, cells)
    connection.sendall(HEADER.pack(0, 0))
    while commands.peek(1):
        verb, pass_number, *arguments = pickle.load(commands)
        is_wanted = pass_number == cells[1]
        if verb == "begin":
            seed, spans, is_fresh = arguments
            (parcel,) = socket.recv_fds(parcel_connection, 1, 1)[1]
            if is_fresh:
                session = _Session(number, count, cells)
            if is_wanted:
                session.begin(seed, parcel, spans)
            os.close(parcel)
        elif is_wanted:
            indices, position, slot = arguments
            output = Output() if slot is None else SlotOutput(slots[slot])
            reply = session.reply(Task(indices, position), output)
            connection.sendall(HEADER.pack(pass_number, len(reply)) + reply)
