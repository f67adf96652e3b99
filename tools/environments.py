"""Install the toolchain or a peer outside the checkout, once, and print its prefix.

Prefixes live in $SAMPAN_CACHE (default ~/.cache/sampan). Each is named after a hash of its
packages, so checkouts with different lists never disturb one another.
"""

import argparse
import asyncio
import fcntl
import hashlib
import os
import platform
import subprocess
import sys
import tomllib
import venv
from collections.abc import Callable
from pathlib import Path

import rattler

CACHE = Path(os.environ.get("SAMPAN_CACHE", Path.home() / ".cache" / "sampan")).absolute()
SETS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
PADDLE = ["paddlepaddle==3.3.1", "opencv-python-headless"]


def install_from_conda_forge(prefix: Path, packages: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = asyncio.run(rattler.solve(["conda-forge"], packages, virtual_packages=machine))
    if prefix.name.startswith("cuda-headers"):
        names = {package.split()[0] for package in packages}
        records = [record for record in records if record.name.normalized in names]
    asyncio.run(rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False))


def install_from_pypi(prefix: Path, packages: list[str]) -> None:
    venv.create(prefix, clear=True, symlinks=True, with_pip=True)
    command = [str(prefix / "bin" / "pip"), "install", "--quiet", *packages]
    subprocess.run(command, check=True, stdout=sys.stderr)


def install_once(
    name: str, packages: list[str], install: Callable[[Path, list[str]], None]
) -> Path:
    digest = hashlib.sha256("\n".join(packages).encode()).hexdigest()[:10]
    prefix = CACHE / f"{name}-{digest}"
    marker = prefix / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists():
            print(f"Installing {name} into {prefix}", file=sys.stderr)
            install(prefix, packages)
            marker.touch()
    return prefix


def prefix_of(name: str) -> Path:
    """Return the prefix of "paddle" or of a set in environments.toml, installing it if needed."""
    if name == "paddle":
        return install_once(name, PADDLE, install_from_pypi)
    subdir = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[platform.machine()]
    packages = [package.format(subdir=subdir) for package in SETS[name]]
    return install_once(name, packages, install_from_conda_forge)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*SETS, "paddle"])
    print(prefix_of(parser.parse_args().name))
