"""Turn the runs of one row into a table, and check that they computed the same thing."""

import math
import os
import platform
from pathlib import Path
from statistics import median

from launch import Run
from rows import Row
from setups import Setup

Runs = dict[Setup, list[Run]]


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    flags = facts.get("flags", "").split()
    vectors = [flag for flag in ("avx2", "avx512f", "amx_tile") if flag in flags]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    name = facts.get("model name", platform.machine())
    return ", ".join([name, f"{cores} cores", *vectors, f"{memory:.0f} GiB"])


def duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    unit, scale = ("s", 1) if rounded >= 1 else ("ms", 1e3) if rounded >= 1e-3 else ("us", 1e6)
    return f"{rounded * scale:g} {unit}"


def round_times(runs: list[Run]) -> list[float]:
    return [median(run.seconds) for run in runs]


def paired_ratio(runs: list[Run], others: list[Run]) -> float:
    """Compare within each round, which cancels the slow drift of a shared machine."""
    return median(a / b for a, b in zip(round_times(runs), round_times(others), strict=True))


def print_table(runs: Runs) -> None:
    peers = [setup for setup in runs if setup.is_peer]
    fastest = min(peers, key=lambda setup: median(round_times(runs[setup])), default=None)
    speed = f"speed over {fastest.name}" if fastest else ""
    print(f"  {'':22}{'version':9}{'time':>9}{'range':>22}{'first step':>12}{'peak':>10}  {speed}")
    for setup, rounds in runs.items():
        times = round_times(rounds)
        spread = f"{duration(min(times))} - {duration(max(times))}"
        # Only the first round finds torch.compile's disk cache as the user left it.
        first_step = rounds[0].first_step_seconds
        peak = max(run.peak_bytes for run in rounds) / 2**20
        speed = f"{paired_ratio(runs[fastest], rounds):.2f}x" if fastest else ""
        print(
            f"  {setup.name:22}{rounds[0].version:9}{duration(median(times)):>9}{spread:>22}"
            f"{duration(first_step) if first_step else '':>12}{peak:6.0f} MiB  {speed}"
        )


def print_sampan_details(runs: Runs) -> None:
    for setup, rounds in runs.items():
        if counters := rounds[0].counters:
            planning = median(run.counters["planning_seconds"] for run in rounds)
            print(
                f"  {setup.name} planned for {duration(planning)}: {counters['plan_misses']} "
                f"misses, {counters['plan_hits']} hits, flushes {counters['flushes']}"
            )


def check_results(row: Row, runs: Runs) -> bool:
    """Compare every run with a peer's first, or with Sampan's where no peer ran."""
    checked = [setup for setup, rounds in runs.items() if rounds[0].results]
    if len(checked) < 2:
        return True
    reference = max(checked, key=lambda setup: setup.is_peer)
    expected = runs[reference][0].results
    differing = {
        setup.name: run.results
        for setup in checked
        for run in runs[setup]
        if not all(
            math.isclose(value, target, rel_tol=row.tolerance)
            for value, target in zip(run.results, expected, strict=True)
        )
    }
    for name, results in differing.items():
        print(f"  RESULTS DIFFER: {name} gave {results}, {reference.name} gave {expected}")
    if not differing:
        shown = ", ".join(f"{value:.4f}" for value in expected[:3])
        print(f"  results agree with {reference.name}'s ({shown}) within {row.tolerance:.1%}")
    return not differing
