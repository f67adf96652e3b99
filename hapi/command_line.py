"""The `sampan` command."""

import argparse
from collections.abc import Sequence

from sampan.hapi import doctor


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status. Each command's parser sets `run`."""
    parser = argparse.ArgumentParser(prog="sampan", description="The Sampan training toolkit.")
    commands = parser.add_subparsers(required=True, metavar="command")
    about = "show the versions, CPU, GPUs and libraries, and why a GPU is not used"
    commands.add_parser("doctor", help=about, description=about).set_defaults(run=doctor.run)
    options = vars(parser.parse_args(arguments))
    status: int = options.pop("run")(**options)
    return status
