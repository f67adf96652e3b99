"""Replacing files so that a crash or a full disk never leaves part of one."""

import errno
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_files(writers: Mapping[str, Callable[[IO[bytes]], None]]) -> None:
    """Write each file under a temporary name and, once all are on the disk, rename them in order.

    Missing folders are made. A link is followed, and a file keeps its permissions.
    """
    staged: list[tuple[str, Path, Path]] = []
    folders: dict[Path, str] = {}
    try:
        for path, write in writers.items():
            with _naming(path):
                given = Path(path).expanduser()
                if given.exists() and not given.is_file():
                    # A pipe or a device must not be replaced.
                    with given.open("wb") as file:
                        write(file)
                    continue
                target = given.resolve()
                if target.exists() and not os.access(target, os.W_OK):
                    raise OSError(errno.EACCES, os.strerror(errno.EACCES))
                for entry in target, *target.parents:
                    if entry == target or not entry.exists():
                        folders[entry.parent] = path
                target.parent.mkdir(parents=True, exist_ok=True)
                partial = target.with_name(f".{secrets.token_hex(8)}.partial")
                with partial.open("xb") as file:
                    staged.append((path, partial, target))
                    if target.exists():
                        partial.chmod(target.stat().st_mode)
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
        for path, partial, target in staged:
            with _naming(path):
                partial.replace(target)
        for folder, path in folders.items():
            with _naming(path):
                _sync_folder(folder)
    finally:
        for _, partial, _ in staged:
            partial.unlink(missing_ok=True)
