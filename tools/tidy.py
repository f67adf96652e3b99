"""Run clang-tidy on the C++ that is uncommitted or in the last commit, or with --all on all of it.

A source that has passed is skipped until its object file is rebuilt or the checks change.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "dev"
# Keeps `make test` within its time after a sweeping commit.
MOST_SOURCES = 24


def git_files(*arguments: str) -> set[Path]:
    output = subprocess.check_output(["git", *arguments], cwd=ROOT, text=True)
    return {ROOT / line for line in output.splitlines()}


def changed_sources(sources: list[Path]) -> list[Path]:
    """Return the changed sources, uncommitted ones first, and one includer of a changed header."""
    uncommitted = git_files("diff", "--name-only", "HEAD")
    uncommitted |= git_files("ls-files", "--others", "--exclude-standard")
    committed = git_files("show", "--name-only", "--format=", "--first-parent", "HEAD")
    chosen = []
    for path in [*sorted(uncommitted), *sorted(committed)]:
        if path in sources:
            chosen.append(path)
        elif path.suffix in {".h", ".inc"}:
            directive = f'#include "{path.relative_to(ROOT)}"'
            includers = [source for source in sources if directive in source.read_text()]
            chosen += sorted(includers, key=lambda source: source.stem != path.stem)[:1]
    return list(dict.fromkeys(chosen))


def pass_marker(object_file: Path) -> Path:
    return object_file.with_suffix(".tidy")


def has_passed(object_file: Path) -> bool:
    marker = pass_marker(object_file)
    newest_input = max(path.stat().st_mtime for path in (object_file, ROOT / ".clang-tidy"))
    return marker.exists() and marker.stat().st_mtime > newest_input


def check(source: Path, object_file: Path) -> bool:
    clang_tidy = Path(sys.executable).with_name("clang-tidy")
    flags = [f"--extra-arg={flag}" for flag in (BUILD / "tidy_flags.txt").read_text().splitlines()]
    command = [str(clang_tidy), "--quiet", "-p", str(BUILD), *flags, str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        pass_marker(object_file).touch()
    else:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    everything = parser.parse_args().all

    commands = json.loads((BUILD / "compile_commands.json").read_text())
    objects = {Path(entry["file"]): BUILD / entry["output"] for entry in commands}
    candidates = list(objects) if everything else changed_sources(list(objects))
    due = [source for source in candidates if not has_passed(objects[source])]
    chosen = due if everything else due[:MOST_SOURCES]
    print(f"clang-tidy: checking {len(chosen)} sources", flush=True)
    if len(chosen) < len(due):
        print(f"clang-tidy: {len(due) - len(chosen)} more are left to `make tidy-all`", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, chosen, [objects[source] for source in chosen]))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
