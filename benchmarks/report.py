"""Turn the runs of one row into a table, and check that they computed the same thing."""

import math
import os
import platform
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from floors import Floor
from launch import Run
from rows import EAGER_SPEED, STEP_SHARE_OF_FIT, Row
from setups import SAMPAN_EAGER, SAMPAN_STEP, Setup

Runs = dict[Setup, list[Run]]
HEADINGS = ("row", "fastest peer", "speed", "peak memory", "step() over fit", "eager", "floor")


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
    return median(a / b for a, b in zip(round_times(runs), round_times(others), strict=False))


def typical_time(runs: list[Run]) -> float:
    return median(round_times(runs))


def peak_bytes(runs: list[Run]) -> int:
    return max(run.peak_bytes for run in runs)


def fastest_peer(runs: Runs) -> Setup | None:
    peers = [setup for setup in runs if setup.is_peer]
    return min(peers, key=lambda setup: typical_time(runs[setup]), default=None)


def print_table(runs: Runs) -> None:
    fastest = fastest_peer(runs)
    speed = f"speed over {fastest.name}" if fastest else ""
    print(f"  {'':22}{'version':9}{'time':>9}{'range':>22}{'first step':>12}{'peak':>10}  {speed}")
    for setup, rounds in runs.items():
        times = round_times(rounds)
        spread = f"{duration(min(times))} - {duration(max(times))}"
        # Only the first round finds torch.compile's disk cache as the user left it.
        first_step = rounds[0].first_step_seconds
        peak = peak_bytes(rounds) / 2**20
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


def print_floor(floor: Floor, runs: Runs) -> None:
    shares = (f"{s.name} {floor.seconds / typical_time(rounds):.0%}" for s, rounds in runs.items())
    print(
        f"  floor {duration(floor.seconds)}: {floor.work.operations / 1e9:.3g} GFLOP take "
        f"{duration(floor.arithmetic_seconds)} at {floor.peaks.operations / 1e9:.0f} GFLOP/s, and "
        f"{floor.work.bytes / 1e9:.3g} GB take {duration(floor.traffic_seconds)} at "
        f"{floor.peaks.bytes / 1e9:.0f} GB/s\n  share of the floor: {', '.join(shares)}"
    )


def against(value: float, aim: float | None, is_limit: bool = False) -> str:
    if aim is None:
        return f"{value:.2f}"
    is_met = value <= aim if is_limit else value >= aim
    return f"{value:.2f} / {aim:.3g}{'' if is_met else ' MISS'}"


def summarise(name: str, row: Row, runs: Runs, floor: Floor | None) -> list[str] | None:
    """Return the row's cells of the summary, if it has an aim and both sides of it ran."""
    ours, peer = runs.get(row.setups[0]), fastest_peer(runs)
    if row.speed is None or ours is None or peer is None:
        return None
    step, eager = runs.get(SAMPAN_STEP), runs.get(SAMPAN_EAGER)
    return [
        name,
        peer.name,
        against(paired_ratio(runs[peer], ours), row.speed),
        against(peak_bytes(ours) / peak_bytes(runs[peer]), row.memory, is_limit=True),
        against(paired_ratio(ours, step), STEP_SHARE_OF_FIT) if step else "",
        against(paired_ratio(runs[peer], eager), EAGER_SPEED) if eager else "",
        f"{floor.seconds / typical_time(ours):.0%}" if floor else "",
    ]


def print_summary(lines: list[list[str]], headings: Sequence[str] = HEADINGS) -> None:
    table = [headings, *lines]
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
    print("\nSummary: each ratio / its aim")
    for cells in table:
        print("  " + "".join(map(str.ljust, cells, widths)).rstrip())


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
            math.isclose(
                value, target, rel_tol=row.tolerance, abs_tol=row.drift * abs(target - expected[0])
            )
            for value, target in zip(run.results, expected, strict=True)
        )
    }
    for name, results in differing.items():
        print(f"  RESULTS DIFFER: {name} gave {results}, {reference.name} gave {expected}")
    if not differing:
        shown = ", ".join(f"{value:.4f}" for value in expected[:3])
        within = f"{row.tolerance:.1%}" + (
            f", or {row.drift:.0%} of the change" if row.drift else ""
        )
        print(f"  results agree with {reference.name}'s ({shown}) within {within}")
    return not differing
