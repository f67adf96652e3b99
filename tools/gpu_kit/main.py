"""Check Sampan on this machine's GPU, going on past failures, and end with a table.

A part may have a filter after a colon. For tests it is an expression for pytest's -k, as in
"ops:conv and not grad". For speed and profile it names rows, as in speed:lenet,resnet50.
"""

import argparse
import os
import re
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from pool import KIT, Results, call, run_tests

CUDA_TESTS = {"training": "tests/cuda/test_training.py", "resume": "tests/cuda/test_resume.py"}
CPU_TESTS = {
    "ops": "tests/ops/test_table.py",
    "training": "tests/hapi/test_planned_training.py",
    "resume": "tests/hapi/test_epoch_range.py",
}
TESTS = ("ops", "training", "resume")
# The shares of the time limit. The tests run side by side, and time that is not used passes on.
SHARES = {"doctor": 1, "tests": 11, "speed": 21, "profile": 2, "sanitizer": 10}
PARTS = ("doctor", *TESTS, "speed", "profile", "sanitizer")
SANITIZERS = {"memcheck": (), "racecheck": ("--kernel-name", "kns=sampan_")}
SANITIZER_SECONDS = 60
FAILURE_CHARACTERS = 4500


@dataclass
class Outcome:
    part: str
    verdict: str
    remark: str
    # Pairs of what failed and the first lines of why.
    failures: list[tuple[str, str]] = field(default_factory=list)
    shown: str = ""


def gist(text: str) -> str:
    lines = [line[1:] for line in text.splitlines() if line.startswith("E ")] or text.splitlines()
    return "\n".join([f"    {line.strip()[:220]}" for line in lines if line.strip()][:4])


class Kit:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.device, self.setups, self.jobs = arguments.device, arguments.setups, arguments.jobs
        self.out: Path = arguments.out.absolute()
        self.out.mkdir(parents=True, exist_ok=True)

    def log(self, name: str) -> Path:
        path = self.out / f"{name}.log"
        path.write_text("")
        return path

    def doctor(self, _: str, deadline: float) -> list[Outcome]:
        log = self.log("doctor")
        status = call([sys.executable, "-m", "sampan", "doctor"], log, deadline)
        code = "import sampan; print('the default device is', sampan.get_device())"
        call([sys.executable, "-c", code], log, deadline)
        *lines, last = log.read_text().splitlines() or ["no answer"]
        is_good = status == 0 and ("is gpu" in last or self.device == "cpu")
        return [Outcome("doctor", "ok" if is_good else "FAILED", last, shown="\n".join(lines))]

    def selection(self, part: str, expression: str) -> list[str]:
        if self.device == "cpu":
            return [CPU_TESTS[part], "-k", expression]
        others = ["tests/cuda", *(f"--ignore={path}" for path in CUDA_TESTS.values())]
        return [*(others if part == "ops" else [CUDA_TESTS[part]]), "-k", expression]

    def judge(self, part: str, results: Results, log: Path) -> Outcome:
        bad = [result for result in results.tests if result.outcome in ("failed", "crashed")]
        with log.open("a") as file:
            for result in bad:
                print(f"===== {result.outcome}: {result.test}\n{result.text}\n", file=file)
            for result in results.tests:
                print(f"{result.outcome:8}{result.seconds:6.1f} s  {result.test}", file=file)
            print(results.output, file=file)
        counts = Counter(result.outcome for result in results.tests)
        counts["not run"] = results.count - sum("::" in result.test for result in results.tests)
        remark = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        is_whole = counts["passed"] and not counts["not run"] and not counts["cut off"]
        verdict = "FAILED" if bad else "ok" if is_whole else "INCOMPLETE"
        failures = [(result.test, gist(result.text)) for result in bad]
        return Outcome(part, verdict, remark or "no test ran", failures)

    def tests(self, chosen: dict[str, str], deadline: float) -> list[Outcome]:
        def run(part: str) -> Results:
            marks = ["-m", ""] if self.device == "gpu" else []
            processes = self.jobs if part == "ops" else -(-self.jobs // 4)
            return run_tests([*self.selection(part, chosen[part]), *marks], processes, deadline)

        log = self.log("tests")
        with ThreadPoolExecutor(len(chosen)) as threads:
            results = zip(chosen, threads.map(run, chosen), strict=True)
            return [self.judge(part, each, log) for part, each in results]

    def sanitizer(self, expression: str, deadline: float) -> list[Outcome]:
        """Each tool takes as many of the quick tests as fit in its time."""
        path = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
        program = shutil.which("compute-sanitizer", path=path)
        if program is None or self.device != "gpu":
            return [Outcome("sanitizer", "skipped", "it needs compute-sanitizer and a GPU")]
        deadline = min(deadline, time.time() + SANITIZER_SECONDS)

        def run(tool: str) -> Results:
            # Tests provoke calls that fail, such as allocations.
            prefix = (program, "--tool", tool, *SANITIZERS[tool], "--report-api-errors", "no")
            return run_tests(
                self.selection("ops", expression), self.jobs // 2 + 1, deadline, prefix
            )

        log, outcomes = self.log("sanitizer"), []
        with ThreadPoolExecutor(len(SANITIZERS)) as threads:
            for tool, results in zip(SANITIZERS, threads.map(run, SANITIZERS), strict=True):
                outcomes.append(outcome := self.judge(tool, results, log))
                outcome.failures += findings(results.output)
                if outcome.failures or "passed" in outcome.remark:
                    outcome.verdict = "FAILED" if outcome.failures else "ok"
        return outcomes

    def benchmark(
        self, part: str, rows: str, deadline: float, *options: str
    ) -> tuple[Outcome, str]:
        command = [sys.executable, str(KIT / "benchmarks" / "gpu.py"), *rows.split(","), *options]
        command.append(f"--seconds={deadline - time.time() - 3}")
        if self.device != "gpu":
            command += ["--rounds=1", f"--rehearse={'cpu' if self.device == 'cpu' else 'gpu'}"]
        log = self.log(part)
        status = call(command, log, deadline, SAMPAN_PEER_PYTHON_TORCH=sys.executable)
        text = log.read_text(errors="replace")
        failures = re.findall(r"^\[ *\d+ s\] (.*?) FAILED: (.*)", text, re.MULTILINE)
        failures += re.findall(r"(RESULTS DIFFER: \S+) (.*)", text)
        if status != 0 and not failures:
            last_words = "\n".join(text.splitlines()[-3:])
            failures = [(part, "it ran out of time" if status is None else last_words)]
        failures = [(name, gist(why)) for name, why in failures]
        return Outcome(part, "FAILED" if failures else "ok", "", failures), text

    def speed(self, rows: str, deadline: float) -> list[Outcome]:
        setups = f"--setups={self.setups or '*'}"
        outcome, text = self.benchmark("speed", rows or "*", deadline, setups)
        # A run that was cut off has no summary, but has printed its turns.
        summary = text.partition("\nSummary: ")[2].partition("\n")[2]
        outcome.shown = summary or "\n".join(re.findall(r"\[.* took .*", text)[-30:])
        outcome.remark = f"aims missed: {summary.count('MISS')}" if summary else ""
        return [outcome]

    def profile(self, rows: str, deadline: float) -> list[Outcome]:
        setups = f"--setups={self.setups or 'sampan-fit'}"
        outcome, text = self.benchmark("profile", rows or "resnet50", deadline, setups, "--profile")
        outcome.shown = "\n".join(re.findall(r"^Profile of .*|^ +[\d.]+ us .*", text, re.MULTILINE))
        return [outcome]


def findings(output: str) -> list[tuple[str, str]]:
    """Return compute-sanitizer's first report during each test."""
    pattern = r"={9} (?:Invalid|Error|Warning|Race|Misaligned|Illegal).*(?:\n={9}  .*){,2}"
    reports = ((part, re.search(pattern, part)) for part in output.split("\n--- "))
    return [(part.partition("\n")[0], gist(found[0])) for part, found in reports if found]


def distinct_failures(outcomes: list[Outcome]) -> str:
    """Failures count as one if they begin alike but for numbers; assertions, only in one test."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for name, why in (failure for outcome in outcomes for failure in outcome.failures):
        first = re.sub(r"0x\w+|[-\d.e+]*\d", "", why.partition("\n")[0])
        place = name.partition("[")[0] if "assert" in first.lower() else ""
        groups.setdefault(place + first, []).append((name, why))
    text = ""
    for index, group in enumerate(sorted(groups.values(), key=len, reverse=True)):
        if len(text) > FAILURE_CHARACTERS:
            return f"{text}The logs have {len(groups) - index} more kinds of failure.\n"
        (name, why), *alike = group
        others = ", ".join(name.rpartition("::")[2] for name, _ in alike)[:200]
        text += f"{name}\n{why}\n" + (f"    and {len(alike)} alike: {others}\n" if alike else "")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join(PARTS)
    parser.add_argument(
        "parts", nargs="*", default=PARTS[:-1], help=f"{names}; by default, all but the last"
    )
    parser.add_argument("--out", type=Path, default=Path("gpu-kit-logs"), help="a folder for logs")
    parser.add_argument("--seconds", type=float, default=530, help="the limit for the whole run")
    parser.add_argument("--setups", help="for speed and profile: names or patterns, with commas")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--jobs", type=int, default=min(10, cores), help="processes for the ops")
    parser.add_argument(
        "--device",
        choices=["gpu", "cpu", "stand-in"],
        default="gpu",
        help="the last two rehearse at tiny sizes; for the stand-in, set SAMPAN_CUDA_PATH",
    )
    arguments = parser.parse_args()
    pairs = [part.partition(":")[::2] for part in arguments.parts]
    arguments.parts = dict(pairs)
    if len(arguments.parts) < len(pairs) or arguments.parts.keys() - set(PARTS):
        parser.error(f"give each part at most once, out of: {names}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    deadline, kit = time.time() + arguments.seconds, Kit(arguments)
    filters = {part: text for part, text in arguments.parts.items() if part not in TESTS}
    if tests := {part: text for part, text in arguments.parts.items() if part in TESTS}:
        filters["tests"] = tests
    stages = [stage for stage in SHARES if stage in filters]
    outcomes, table = [], []
    for index, stage in enumerate(stages):
        start, share = time.time(), SHARES[stage] / sum(SHARES[each] for each in stages[index:])
        for outcome in getattr(kit, stage)(filters[stage], start + share * (deadline - start)):
            outcomes.append(outcome)
            seconds = time.time() - start
            table.append(f"{outcome.part:11}{outcome.verdict:11}{seconds:4.0f} s  {outcome.remark}")
            print(table[-1], flush=True)
    sections = [*(outcome.shown for outcome in outcomes), distinct_failures(outcomes)]
    summary = "\n\n".join(filter(None, [*(text.rstrip() for text in sections), "\n".join(table)]))
    (kit.out / "summary.txt").write_text(summary + "\n")
    print(f"\n{summary}")
    return any(outcome.verdict not in ("ok", "skipped") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
