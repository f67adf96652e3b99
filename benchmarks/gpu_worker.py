"""One row in one set-up, in a process that stays and uses the GPU only when gpu.py says so.

Usage: gpu_worker.py CONNECTION. It is sent its job and then commands, and answers each.
"""

import faulthandler
import functools
import importlib
import math
import os
import signal
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Protocol

import common
import gpu_profile
from launch import Run
from rows import Step
from setups import Setup

# Enough to take back the memory that was released, and to capture a graph again.
STEPS_BEFORE_A_TURN = 4


@dataclass(frozen=True)
class Job:
    work: Step
    setup: Setup
    on_gpu: bool
    turn_seconds: float
    is_profiled: bool


class Trainer(Protocol):
    version: str

    def train(self, indices: Iterable[int]) -> float:
        """Take a step on each of these batches, and return a loss."""

    def wait(self) -> None:
        """Return when the device is idle."""

    def release(self) -> int:
        """Give back the GPU memory that is not in use, and return the bytes held until now."""

    def counters(self) -> dict[str, Any]: ...


def seconds_per_step(trainer: Trainer, steps: int) -> float:
    trainer.wait()
    start = time.perf_counter()
    loss = trainer.train(range(steps))
    trainer.wait()
    seconds = time.perf_counter() - start
    if not math.isfinite(loss):
        raise FloatingPointError(f"the loss has become {loss}")
    return seconds / steps


def serve(connection: Connection, job: Job) -> None:
    waited = 0.0

    @functools.cache
    def ready() -> None:
        nonlocal waited
        waited = -time.perf_counter()
        connection.send(None)
        connection.recv()
        waited += time.perf_counter()

    if job.is_profiled:
        gpu_profile.start_tracer(job.on_gpu)
    create = importlib.import_module(f"gpu_{job.setup.toolkit}").Trainer
    trainer: Trainer = create(job.work, job.setup, job.on_gpu, ready)
    waited, start = 0.0, time.perf_counter()
    losses = [trainer.train([0])]
    first_step = time.perf_counter() - start - waited
    losses += [trainer.train([0]) for _ in range(common.CHECKED_STEPS - 1)]
    trainer.train(range(STEPS_BEFORE_A_TURN))
    steps = job.work.timed_steps
    # The fixed costs of a call make the first estimate too long.
    for seconds in job.turn_seconds / 5, job.turn_seconds:
        steps = max(job.work.timed_steps, round(seconds / seconds_per_step(trainer, steps)))
    trainer.release()
    connection.send(None)

    while connection.recv():
        trainer.train(range(STEPS_BEFORE_A_TURN))
        if job.is_profiled:
            connection.send(gpu_profile.report(trainer.train, trainer.wait, job.on_gpu))
            continue
        times = [seconds_per_step(trainer, steps)]
        held = trainer.release()
        connection.send(Run(trainer.version, times, held, losses, first_step, trainer.counters()))


def main() -> None:
    faulthandler.enable()
    # A worker that takes too long is asked where it is.
    faulthandler.register(signal.SIGTERM, chain=True)
    connection = Connection(int(sys.argv[1]))
    job: Job = connection.recv()
    if job.setup.driver in ("compile", "graphs"):
        # Others are timed while it compiles. It is timed itself only on an idle machine.
        os.nice(19)
    serve(connection, job)


if __name__ == "__main__":
    main()
