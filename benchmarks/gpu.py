"""Time training steps on a GPU against PyTorch, whose interpreter is $SAMPAN_PEER_PYTHON_TORCH.

All the processes start and compile side by side, and only one uses the GPU at a time. A row's first
set-up and its peers are timed in turn once all have compiled. The other set-ups are timed
meanwhile. Sampan starts each row with no compiled kernels. Memory is what the allocator holds on
the GPU during a turn. The exit status is 1 if a run fails or losses differ.
"""

import argparse
import contextlib
import multiprocessing.connection
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import choices
import report
from gpu_worker import Job
from launch import Run, environment_for, interpreter
from report import against, duration, paired_ratio, peak_bytes, typical_time
from rows import FIRST_GPU_STEP_SECONDS, GPU_ROWS, MIXED_PRECISION_SPEED, Row, Step
from setups import GPU_CONTEST, GPU_FIT, GPU_FLOAT32, Setup

TURN_SECONDS = 0.7
# A worker that takes longer over its first steps or a turn is taken to hang.
PATIENCE_SECONDS = 75
# Of the time limit, what is kept for the peers' first steps and turns, whatever still compiles.
SHARE_AFTER_COMPILING = 0.2
HEADINGS = (
    "row",
    "set-up",
    "step",
    "images/s",
    "first step",
    "memory",
    "speed of sampan-fit over it",
)
START = time.monotonic()


class Worker:
    """The near end of a gpu_worker.py. One that has failed is closed, and answers None."""

    def __init__(self, row: str, job: Job, cache: Path, deadline: float) -> None:
        self.row, self.setup, self.deadline = row, job.setup, deadline
        self.runs: list[Run] = []
        self.has_failed = False
        self.log = cache / f"{job.setup.name}.log"
        self.connection, theirs = multiprocessing.Pipe()
        script = Path(__file__).with_name("gpu_worker.py")
        environment = environment_for(job.setup, "gpu" if job.on_gpu else "cpu")
        environment |= {"SAMPAN_CACHE": str(cache), "TORCHINDUCTOR_COMPILE_THREADS": "4"}
        with theirs, self.log.open("w") as log:
            self.process = subprocess.Popen(
                [interpreter(job.setup.toolkit), script, str(theirs.fileno())],
                env=environment,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        self.connection.send(job)

    def say(self, news: str) -> None:
        print(
            f"[{time.monotonic() - START:3.0f} s] {self.row} {self.setup.name} {news}", flush=True
        )

    def receive(self, seconds: float = PATIENCE_SECONDS) -> Any:
        if self.has_failed:
            return None
        try:
            if self.connection.poll(max(0, min(seconds, self.deadline - time.monotonic()))):
                return self.connection.recv()
            self.process.terminate()
            reason = "it ran out of time"
        except (EOFError, ConnectionError):
            reason = "it ended"
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.close()
        self.has_failed = True
        lines = self.log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if "Error" in line and not line.startswith(" ")]
        self.say(f"FAILED: {errors[-1] if errors else f'{reason} ({self.process.returncode})'}")
        print(*(f"    {line}" for line in lines[-60:]), sep="\n", flush=True)
        return None

    def go(self) -> Any:
        """Let it take its first steps, or else a turn."""
        with contextlib.suppress(OSError):
            self.connection.send(True)
        return self.receive()

    def take_turn(self) -> None:
        if run := self.go():
            self.runs.append(run)
            first = duration(run.first_step_seconds)
            self.say(f"{duration(run.seconds[0])}; the first step took {first}")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


def take_turns(workers: list[Worker], rounds: int) -> None:
    for index in range(rounds):
        for worker in workers[:: -1 if index % 2 else 1]:
            worker.take_turn()
    for worker in workers:
        worker.close()


def measure(workers: list[Worker], rounds: int, compiled_by: float) -> None:
    compiling = [worker for worker in workers if worker.setup.driver in ("compile", "graphs")]
    prompt = [worker for worker in workers if worker not in compiling]
    for worker in prompt:
        worker.receive()
    # A row's first set-up finds its cache empty. Small networks come last, when fewer compile.
    prompt.reverse()
    for worker in sorted(prompt, key=lambda worker: worker.setup != GPU_FIT):
        worker.go()
        if worker.setup not in GPU_CONTEST:
            take_turns([worker], rounds)
    while compiling:
        connections = [worker.connection for worker in compiling]
        done = multiprocessing.connection.wait(connections, compiled_by - time.monotonic())
        worker = next((each for each in compiling if each.connection in done), compiling[0])
        compiling.remove(worker)
        worker.receive(0)
        worker.go()
    for row in dict.fromkeys(worker.row for worker in workers):
        take_turns([w for w in workers if w.row == row and w.setup in GPU_CONTEST], rounds)


def summarise(name: str, row: Row, batch: int, runs: report.Runs) -> list[list[str]]:
    aims = {report.fastest_peer(runs): row.speed, GPU_FLOAT32[0]: MIXED_PRECISION_SPEED}
    lines = []
    for setup, rounds in runs.items():
        seconds, first = typical_time(rounds), rounds[0].first_step_seconds or 0
        is_compared = GPU_FIT in runs and setup != GPU_FIT
        lines.append(
            [
                *(name, setup.name, duration(seconds), f"{batch / seconds:,.0f}"),
                against(first, FIRST_GPU_STEP_SECONDS if setup == GPU_FIT else None, True) + " s",
                f"{peak_bytes(rounds) / 2**30:.2f} GiB",
                against(paired_ratio(rounds, runs[GPU_FIT]), aims.get(setup))
                if is_compared
                else "",
            ]
        )
    return lines


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900, help="the limit for the whole run")
    parser.add_argument("--profile", action="store_true", help="give the GPU's time by kernel")
    parser.add_argument(
        "--rehearse",
        choices=["cpu", "gpu"],
        help="try the programs at tiny sizes: Sampan on this device, and PyTorch on the CPU",
    )
    return choices.parse(parser, GPU_ROWS, list(GPU_ROWS))


def job_for(work: Step, setup: Setup, arguments: argparse.Namespace) -> Job:
    if not arguments.rehearse:
        return Job(work, setup, True, TURN_SECONDS, arguments.profile)
    side = min(work.shape[-1], 64)
    work = replace(work, shape=(8, work.shape[1], side, side), timed_steps=1)
    on_gpu = arguments.rehearse == "gpu" and setup.toolkit == "sampan" and not arguments.profile
    return Job(work, setup, on_gpu, 0, arguments.profile)


def main() -> int:
    arguments = parse_arguments()
    deadline = START + arguments.seconds
    workers, batch_sizes = [], {}
    with contextlib.ExitStack() as stack:
        for name in arguments.rows:
            row, cache = GPU_ROWS[name], Path(stack.enter_context(tempfile.TemporaryDirectory()))
            assert isinstance(row.work, Step)
            for setup in row.setups:
                is_possible = not (arguments.rehearse and setup.driver == "captured")
                if choices.matches(setup, arguments.setups) and is_possible:
                    job = job_for(row.work, setup, arguments)
                    batch_sizes[name] = job.work.shape[0]
                    workers.append(Worker(name, job, cache, deadline))
                    stack.callback(workers[-1].close)
        if not workers:
            sys.exit("those rows have none of those set-ups")
        if arguments.profile:
            for worker in workers:
                worker.receive(arguments.seconds)
                worker.go()
                if profile := worker.go():
                    print(f"Profile of {worker.row} in {worker.setup.name}: {profile}", flush=True)
                worker.close()
            return any(worker.has_failed for worker in workers)
        measure(workers, arguments.rounds, deadline - SHARE_AFTER_COMPILING * arguments.seconds)

    succeeded, summary = not any(worker.has_failed for worker in workers), []
    for name, batch in batch_sizes.items():
        row = GPU_ROWS[name]
        runs = {each.setup: each.runs for each in workers if each.row == name and each.runs}
        print(f"\n{name}: {'a rehearsal' if arguments.rehearse else row.title}")
        report.print_table(runs)
        report.print_sampan_details(runs)
        succeeded &= report.check_results(row, runs)
        summary += summarise(name, row, batch, runs)
    report.print_summary(summary, HEADINGS)
    return not succeeded


if __name__ == "__main__":
    sys.exit(main())
