"""Run tests in several processes, and replace each that crashes, hangs or loses its GPU.

A process claims a test by creating its file. There it writes "crashed", and then the real outcome.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

KIT = Path(__file__).resolve().parent
TEST_SECONDS = 90
# Of the time limit, what is left for the tests that are running to end.
LAST_SHARE = 0.1


@dataclass
class Result:
    test: str
    worker: str
    outcome: str
    text: str
    seconds: float = 0


@dataclass
class Results:
    tests: list[Result]
    count: int
    # What the processes wrote outside pytest's capture.
    output: str


def call(command: list[str], log: Path, deadline: float, **variables: str) -> int | None:
    """Return the exit status, or None at the deadline. Nothing that it started is left running."""
    path = os.pathsep.join([str(KIT / "site"), str(KIT), *filter(None, [os.getenv("PYTHONPATH")])])
    environment = {**os.environ, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1", **variables}
    with log.open("a") as file:
        process = subprocess.Popen(
            command, cwd=KIT, env=environment, stdout=file, stderr=file, process_group=0
        )
    try:
        return process.wait(deadline - time.time())
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Pool:
    def __init__(self, folder: Path, command: list[str], deadline: float) -> None:
        self.folder, self.command, self.deadline = folder, command, deadline
        seconds = deadline - time.time()
        self.no_start_after = deadline - LAST_SHARE * seconds
        self.variables = {
            "KIT_FOLDER": str(folder),
            "KIT_NO_START_AFTER": str(self.no_start_after),
            "KIT_TEST_SECONDS": str(min(TEST_SECONDS, 0.7 * seconds)),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "SAMPAN_NUM_THREADS": "2",
            "OPENBLAS_NUM_THREADS": "2",
        }
        self.cut_off: set[str] = set()

    def output_of(self, worker: str) -> str:
        return (self.folder / f"{worker}.log").read_text(errors="replace")

    def results(self) -> dict[Path, Result]:
        texts = {path: path.read_text() for path in self.folder.glob("*.json")}
        return {path: Result(**json.loads(text)) for path, text in texts.items() if text}

    def work(self, lane: int) -> list[Result]:
        """Keep a process running. Return the failures that no test accounts for."""
        for life in itertools.count():
            worker = f"{lane}-{life}"
            command = [*self.command, f"--basetemp={self.folder / worker}"]
            log = self.folder / f"{worker}.log"
            status = call(command, log, self.deadline, KIT_WORKER=worker, **self.variables)
            output = self.output_of(worker)
            has_finished = (self.folder / f"{worker}.finished").exists()
            if status is None:
                self.cut_off.add(worker)
            # pytest ends with 1 after a failed test, and with 5 if it found none.
            if status is None or (has_finished and status in (0, 1, 5)):
                break
            if has_finished or "\n--- " not in output:
                text = f"exit status {status}\n" + "\n".join(output.splitlines()[-3:])
                return [Result("outside any test", worker, "failed", text)]
        return []

    def run(self, processes: int) -> Results:
        with ThreadPoolExecutor(processes) as threads:
            others = list(itertools.chain(*threads.map(self.work, range(processes))))
        # Tests that share a GPU may have taken one another's memory.
        starved = [path for path, each in self.results().items() if "MemoryError" in each.text]
        if starved and processes > 1 and time.time() < self.no_start_after:
            for path in starved:
                path.unlink()
            others += self.work(processes)
        tests = sorted(self.results().values(), key=lambda result: result.test)
        for result in tests:
            if result.outcome == "crashed" and result.worker in self.cut_off:
                result.outcome = "cut off"
            elif result.outcome == "crashed":
                result.text = self.output_of(result.worker).rpartition(f"--- {result.test}\n")[2]
        counted = self.folder / "count"
        count = int(counted.read_text()) if counted.exists() else 0
        output = "".join(self.output_of(log.stem) for log in sorted(self.folder.glob("*.log")))
        return Results([*tests, *others], count, output)


def run_tests(
    arguments: list[str], processes: int, deadline: float, prefix: tuple[str, ...] = ()
) -> Results:
    """`arguments` go to pytest, and `prefix` before Python."""
    options = ["-pclaiming", "-pno:cacheprovider", "-qq", "--tb=short", "--no-summary"]
    command = [*prefix, sys.executable, "-m", "pytest", *options, *arguments]
    with tempfile.TemporaryDirectory() as folder:
        return Pool(Path(folder), command, deadline).run(processes)
