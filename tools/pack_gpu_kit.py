"""Pack what `make gpu-kit` has built, with the tests and the benchmarks, into dist/gpu-kit.tar.xz.

The archive is two xz streams that unpack as one. The first holds the bundled libraries, which take
a minute to compress and seldom change, so it is kept in the cache.
"""

import hashlib
import io
import lzma
import sys
import tarfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from environments import CACHE

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "kit"
ARCHIVE = ROOT / "dist" / "gpu-kit.tar.xz"
MOST_BYTES = 50_000_000

# Pairs of a file and its name in the kit.
Files = Iterator[tuple[Path, str]]


def files_in(folder: Path, name: str, pattern: str = "**/*") -> Files:
    for path in sorted(folder.glob(pattern)):
        if path.is_file() and not path.is_symlink() and "__pycache__" not in path.parts:
            yield path, str(name / path.relative_to(folder))


def changing_files() -> Files:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for name, folder in settings["tool"]["scikit-build"]["wheel"]["packages"].items():
        yield from files_in(ROOT / folder, f"site/{name}")
    yield from files_in(BUILD / "sampan", "site/sampan", "_engine.*")
    yield from files_in(BUILD / "site", "site")
    yield from files_in(ROOT / "tests", "tests")
    yield from files_in(ROOT / "benchmarks", "benchmarks", "*.py")
    for path, name in files_in(ROOT / "tools" / "gpu_kit", "."):
        yield path, "run.py" if name == "main.py" else name
    for name in "LICENSE", "pyproject.toml":
        yield ROOT / name, name


def as_tar(files: Files, is_last: bool) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, name in files:
            member = tarfile.TarInfo(f"gpu-kit/{name}")
            member.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(member, file)
        members_end = buffer.tell()
    return buffer.getvalue()[: None if is_last else members_end]


def compressed_libraries() -> bytes:
    libraries = as_tar(files_in(BUILD / "sampan" / "_libs", "site/sampan/_libs"), is_last=False)
    kept = CACHE / f"gpu-kit-{hashlib.sha256(libraries).hexdigest()[:10]}.xz"
    if not kept.exists():
        draft = kept.with_suffix(".draft")
        draft.write_bytes(lzma.compress(libraries, preset=4))
        draft.rename(kept)
    return kept.read_bytes()


def main() -> None:
    packed = compressed_libraries() + lzma.compress(as_tar(changing_files(), True), preset=2)
    size = f"{len(packed) / 1e6:.1f} MB"
    if len(packed) > MOST_BYTES:
        sys.exit(f"the kit would take {size}, and may take {MOST_BYTES / 1e6:.0f} MB")
    ARCHIVE.parent.mkdir(exist_ok=True)
    ARCHIVE.write_bytes(packed)
    print(f"{ARCHIVE.relative_to(ROOT)}: {size}")


if __name__ == "__main__":
    main()
