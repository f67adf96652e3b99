"""Time Sampan against PyTorch and PaddlePaddle, each in its own process, interleaved by round.

A time is the median over rounds of each process's median. Peak memory is that of the largest single
process, so it leaves out loader workers. The exit status is 1 if a run fails or results differ.
"""

import argparse
import subprocess
import sys

import choices
import display
import ops
import report
from floors import floor_of
from launch import PROGRAMS, RunFailedError, launch
from rows import ROWS
from setups import Setup

NAMES = [*ROWS, "convolutions", "display", "ops", *ops.NAMES]
# A peer that takes this many times as long as the fastest in the first round gets no more rounds.
FAR_BEHIND = 1.3


def measure(row_name: str, setups: list[Setup], rounds: int) -> report.Runs:
    """Return the runs of every set-up that did not fail."""
    runs: report.Runs = {setup: [] for setup in setups}
    running = list(setups)
    for index in range(rounds):
        # Alternating the order keeps any set-up from always following the same one.
        for setup in running[:: -1 if index % 2 else 1]:
            try:
                runs[setup].append(launch(row_name, setup))
            except RunFailedError as error:
                print(f"  {setup.name} FAILED: {error}", flush=True)
                del runs[setup]
                running.remove(setup)
        if index == 0 and (fastest := report.fastest_peer(runs)):
            limit = FAR_BEHIND * report.typical_time(runs[fastest])
            running = [s for s in running if not s.is_peer or report.typical_time(runs[s]) < limit]
    return runs


def main() -> int:
    arguments = choices.parse(argparse.ArgumentParser(description=__doc__), ROWS, NAMES)
    print(f"{report.hardware()}; rounds: {arguments.rounds}")
    succeeded = True
    summary = []
    single_ops = ops.NAMES if "ops" in arguments.rows else arguments.rows
    if set(single_ops) & set(ops.NAMES):
        succeeded = ops.print_speeds(single_ops, arguments.rounds)
    for name in arguments.rows:
        if name == "ops" or name in ops.NAMES:
            continue
        if name == "display":
            display.print_overheads(arguments.rounds)
            continue
        if name == "convolutions":
            print(f"\n{name}: 100 random shapes against oneDNN; slow ones are listed", flush=True)
            succeeded &= subprocess.call(PROGRAMS / name) == 0
            continue
        row = ROWS[name]
        setups = [setup for setup in row.setups if choices.matches(setup, arguments.setups)]
        print(f"\n{name}: {row.title}", flush=True)
        if row.needs and not row.needs.exists():
            print(f"  skipped: {row.needs} is missing")
        elif not setups:
            print("  skipped: it has none of the chosen set-ups")
        else:
            runs = measure(name, setups, arguments.rounds)
            report.print_table(runs)
            report.print_sampan_details(runs)
            if floor := floor_of(name):
                report.print_floor(floor, runs)
            succeeded &= report.check_results(row, runs) and len(runs) == len(setups)
            if cells := report.summarise(name, row, runs, floor):
                summary.append(cells)
    if summary:
        report.print_summary(summary)
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
