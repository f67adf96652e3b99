"""Single eager ops beside PyTorch's: small and large, forward alone and with backward.

Each toolkit has one process, and the two take turns at every case.
"""

import contextlib
import pickle
import signal
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from launch import environment_for, interpreter
from op_cases import CASES, SIZES
from report import duration
from setups import SAMPAN_EAGER, TORCH_BEST, Setup

SPARSE = "sparse-embedding"
NAMES = [f"ops-{name}" for name in (*CASES, SPARSE)]
TOO_SLOW = 1.5
TABLE_ROWS = (10**4, 10**7)
# A size, and whether there is a backward pass.
FORMS = [(size, backward) for size in SIZES for backward in (False, True)]
Ask = Callable[..., Any]


@contextlib.contextmanager
def worker(setup: Setup) -> Iterator[Ask]:
    command = [interpreter(setup.toolkit), Path(__file__).with_name("op_worker.py"), setup.toolkit]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=environment_for(setup, "cpu"), stdin=pipe, stdout=pipe
    ) as process:

        def ask(*request: object) -> Any:
            assert process.stdin and process.stdout
            process.send_signal(signal.SIGCONT)
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
            # Its idle threads would spin on the cores while the other toolkit is timed.
            process.send_signal(signal.SIGSTOP)
            return reply

        try:
            yield ask
        finally:
            process.send_signal(signal.SIGCONT)


def agree(ours: NDArray[Any], theirs: NDArray[Any], is_random: bool) -> bool:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)
    if is_random:
        limit = 6 * theirs.std() / ours.size**0.5
        return all(abs(measure(ours) - measure(theirs)) < limit for measure in (np.mean, np.std))
    return bool(abs(ours - theirs).max() <= 1e-3 * max(abs(theirs).max(), min(ours.size**-1, 1)))


def title(size: str, backward: bool) -> str:
    return f"{size} {'with backward' if backward else 'forward'}"


def print_sparse_updates(workers: list[Ask], rounds: int) -> None:
    print("  a sparse embedding's lookup, gradient and update")
    for rows in TABLE_ROWS:
        pairs = [[ask("sparse_update", rows) for ask in workers] for _ in range(rounds)]
        ours, theirs = (duration(median(times)) for times in zip(*pairs, strict=True))
        print(f"    {rows:>10,} rows: {ours}, PyTorch {theirs}")


def compare(workers: list[Ask], names: list[str], rounds: int) -> bool:
    """Print a line for each op, and a summary. Return whether all results agree."""
    print(f"  {'':22}" + "".join(f"{title(*form):>22}" for form in FORMS))
    speeds, differing = {}, []
    for name in names:
        case, cells = CASES[name], []
        for size, backward in FORMS:
            if backward and not case.has_gradient:
                cells.append("")
                continue
            label, pairs = f"{name}, {title(size, backward)}", []
            for index in range(rounds):
                order = 1 - index % 2 * 2
                replies = [ask("op", name, size, backward) for ask in workers[::order]]
                times, results = zip(*replies[::order], strict=True)
                pairs.append(times)
            if not all(agree(a, b, case.is_random) for a, b in zip(*results, strict=True)):
                differing.append(label)
            speeds[label] = median(theirs / ours for ours, theirs in pairs)
            cells.append(f"{duration(median(ours for ours, _ in pairs))} {speeds[label]:6.2f}x")
        print(f"  {name:22}" + "".join(f"{cell:>22}" for cell in cells), flush=True)
    for ending in *(title(*form) for form in FORMS), "":
        if chosen := [speed for label, speed in speeds.items() if label.endswith(ending)]:
            print(f"  geometric mean, {ending or 'all cases'}: {geometric_mean(chosen):.2f}x")
    slow = {label: speed for label, speed in speeds.items() if speed * TOO_SLOW < 1}
    print(f"  more than {TOO_SLOW}x slower: {len(slow)} of {len(speeds)}")
    for label in sorted(slow, key=slow.__getitem__):
        print(f"    {label}: {1 / slow[label]:.2f}x slower")
    for label in differing:
        print(f"  RESULTS DIFFER: {label}")
    return not differing


def print_speeds(rows: list[str], rounds: int) -> bool:
    """Time those of `NAMES` that are in `rows`, and return whether the results agree."""
    print("\nops: Sampan's time, and its speed over torch-best", flush=True)
    names = [name for name in CASES if f"ops-{name}" in rows]
    with worker(SAMPAN_EAGER) as ours, worker(TORCH_BEST) as theirs:
        agreed = not names or compare([ours, theirs], names, rounds)
        if f"ops-{SPARSE}" in rows:
            print_sparse_updates([ours, theirs], rounds)
    return agreed
