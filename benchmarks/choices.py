"""Choosing rows and set-ups on the command line."""

import argparse
import fnmatch

from rows import Row
from setups import Setup


def matches(setup: Setup, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(setup.name, pattern) for pattern in patterns)


def parse(
    parser: argparse.ArgumentParser, rows: dict[str, Row], names: list[str]
) -> argparse.Namespace:
    """Add the shared options and read the command line. The result's `rows` are whole names."""
    setups = dict.fromkeys(setup for row in rows.values() for setup in row.setups)
    parser.add_argument(
        "rows", nargs="*", default=["*"], help=f"names or patterns; by default: {', '.join(names)}"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--setups",
        type=lambda text: text.split(","),
        default=["*"],
        help=f"names or patterns, with commas: {', '.join(setup.name for setup in setups)}",
    )
    arguments = parser.parse_args()
    for pattern in arguments.rows:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no row matches {pattern!r}; --help lists them")
    for pattern in arguments.setups:
        if not any(matches(setup, [pattern]) for setup in setups):
            parser.error(f"no set-up matches {pattern!r}; --help lists them")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    chosen = (name for pattern in arguments.rows for name in fnmatch.filter(names, pattern))
    arguments.rows = list(dict.fromkeys(chosen))
    return arguments
