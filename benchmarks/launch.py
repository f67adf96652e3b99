"""Run one measurement in a process of its own."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rows import ROWS, Import
from setups import Setup, Toolkit

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "build" / "dev"

# Nothing that the toolkit might need is imported before the clock starts.
TIME_IMPORT = """
import time
start = time.perf_counter()
import {toolkit} as toolkit
seconds = time.perf_counter() - start
import json
print(json.dumps(dict(version=toolkit.__version__, seconds=[seconds])))
"""


@dataclass
class Run:
    version: str
    seconds: list[float]
    peak_bytes: int
    results: list[float] = field(default_factory=list)
    first_step_seconds: float | None = None
    counters: dict[str, Any] = field(default_factory=dict)


class RunFailedError(Exception):
    pass


@functools.cache
def interpreter(toolkit: Toolkit) -> Path:
    if toolkit == "sampan":
        return Path(sys.executable)
    if chosen := os.environ.get(f"SAMPAN_PEER_PYTHON_{toolkit.upper()}"):
        return Path(chosen)
    command = [sys.executable, str(ROOT / "tools" / "environments.py"), toolkit]
    return Path(subprocess.check_output(command, text=True).strip(), "bin", "python")


def command_for(row_name: str, setup: Setup) -> list[str]:
    work = ROWS[row_name].work
    python = str(interpreter(setup.toolkit))
    if isinstance(work, Import):
        return [python, "-P", "-c", TIME_IMPORT.format(toolkit=setup.toolkit)]
    return [python, str(ROOT / "benchmarks" / "worker.py"), row_name, setup.name]


def environment_for(setup: Setup, device: str) -> dict[str, str]:
    # torch.compile finds its environment's C++ compiler on the path.
    path = os.pathsep.join([str(interpreter(setup.toolkit).parent), *os.get_exec_path()])
    return {**os.environ, "PATH": path, "SAMPAN_DEVICE": device, **setup.environment}


def launch(row_name: str, setup: Setup) -> Run:
    command, environment = command_for(row_name, setup), environment_for(setup, "cpu")
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise RunFailedError(f"exit status {process.returncode}\n{errors.read()[-3000:]}")
        return Run(**json.loads(output.readlines()[-1]), peak_bytes=usage.ru_maxrss * 1024)
