"""A pytest plugin by which several processes share one list of tests. See pool.py."""

import faulthandler
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

FOLDER = Path(os.environ["KIT_FOLDER"])
WORKER = os.environ["KIT_WORKER"]
NO_START_AFTER = float(os.environ["KIT_NO_START_AFTER"])
TEST_SECONDS = float(os.environ["KIT_TEST_SECONDS"])
# The plugin is loaded before pytest captures this stream.
LOG = os.fdopen(os.dup(sys.stderr.fileno()), "w", buffering=1)
reports: list[Any] = []


def file_of(test: str) -> Path:
    return FOLDER / f"{hashlib.sha256(test.encode()).hexdigest()}.json"


def record(test: str, outcome: str, text: str = "", seconds: float = 0) -> None:
    draft = FOLDER / f"{WORKER}.draft"
    result = {"test": test, "worker": WORKER, "outcome": outcome, "text": text, "seconds": seconds}
    draft.write_text(json.dumps(result))
    draft.replace(file_of(test))


def claimed(items: list[pytest.Item]) -> Iterator[pytest.Item]:
    for item in items:
        if time.time() > NO_START_AFTER:
            return
        try:
            file_of(item.nodeid).touch(exist_ok=False)
        except FileExistsError:
            continue
        yield item


def is_gpu_usable() -> bool:
    """After a fault in a kernel, every later call of that process fails."""
    import sampan

    try:
        place = "gpu" if sampan._engine.has_gpu_context() else "cpu"
        return float(sampan.to_tensor(1.0, place=place) + 1) == 2
    except Exception:
        return False


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        record(report.nodeid, "failed", report.longreprtext)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    reports.append(report)


def run(item: Any) -> None:
    print(f"\n--- {item.nodeid}", file=LOG)
    record(item.nodeid, "crashed")
    reports.clear()
    faulthandler.dump_traceback_later(TEST_SECONDS, exit=True, file=LOG)
    # The next test is not known yet, so a module's fixtures stay until one from elsewhere comes.
    item.session._setupstate.teardown_exact(item)
    item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
    seconds = sum(report.duration for report in reports)
    if failed := [report for report in reports if report.failed]:
        text = "\n".join([failed[0].longreprtext, failed[0].capstdout, failed[0].capstderr])
        record(item.nodeid, "failed", text, seconds)
        if not is_gpu_usable():
            print("This process has lost the GPU.", file=LOG)
            os._exit(1)
    else:
        is_skipped = any(report.skipped for report in reports)
        record(item.nodeid, "skipped" if is_skipped else "passed", seconds=seconds)


def pytest_runtestloop(session: pytest.Session) -> bool:
    (FOLDER / "count").write_text(str(len(session.items)))
    # In this scattered order, a run that is cut short has tried some of each file.
    for item in claimed(sorted(session.items, key=lambda item: file_of(item.nodeid))):
        run(item)
    (FOLDER / f"{WORKER}.finished").touch()
    return True
