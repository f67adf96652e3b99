"""The GPU's time by kernel. PyTorch's profiler traces those of every library in the process."""

import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

STEPS = 10
SHOWN = 25
NAME_WIDTH = 100


def traced(run: Callable[[], object], on_gpu: bool) -> list[dict[str, Any]]:
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as tracer:
        run()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        tracer.export_chrome_trace(str(path))
        events = json.loads(path.read_text())["traceEvents"]
    return [event for event in events if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]


def start_tracer(on_gpu: bool) -> None:
    """It may miss the kernels of graphs that were made before its first use."""
    import torch

    traced(lambda: torch.zeros(1, device="cuda" if on_gpu else "cpu"), on_gpu)


def host_seconds(train: Callable[[Iterable[int]], float], wait: Callable[[], None]) -> float:
    """Return the host's time for a step that finds the GPU idle, and so has nothing to wait for."""
    times = []

    def paced() -> Iterator[int]:
        for index in range(STEPS):
            wait()
            start = time.perf_counter()
            yield index
            times.append(time.perf_counter() - start)

    train(paced())
    return median(times)


def report(train: Callable[[Iterable[int]], float], wait: Callable[[], None], on_gpu: bool) -> str:
    """Return the times per step: a line of totals, and then one for each of the longest kernels."""

    def run() -> None:
        train(range(STEPS))
        wait()

    host = host_seconds(train, wait)
    events = traced(run, on_gpu)
    if on_gpu and not events:
        raise RuntimeError("the trace has no kernels")
    spent: dict[str, float] = defaultdict(float)
    for event in events:
        spent[event["name"]] += event["dur"] / STEPS
    calls = Counter(event["name"] for event in events)
    busy = sum(spent.values())
    lines = [
        f"a step takes {host * 1e6:.0f} us of the host and {busy:.0f} us of the GPU, in "
        f"{len(events) / STEPS:g} kernels and copies"
    ]
    lines += [
        f"{spent[name]:10.1f} us {spent[name] / busy:6.1%} {calls[name] / STEPS:6g} x  "
        + name[:NAME_WIDTH]
        for name in sorted(spent, key=spent.__getitem__, reverse=True)[:SHOWN]
    ]
    return "\n".join(lines)
