"""Downloading into the cache, where only a file with the right checksum gets its final name."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from sampan.datasets.arguments import AnyPath, as_path
from sampan.datasets.sources import SOURCES

_RETRIES = 2
_STALL_SECONDS = 30.0
_QUIET_WAIT_SECONDS = 5.0
# Asking again would get the same answer, while other processes wait for their turn.
_FINAL_STATUSES = (401, 403, 404, 410)


def cache_folder() -> Path:
    """`$SAMPAN_CACHE`, or else `~/.cache/sampan`."""
    return Path(os.environ.get("SAMPAN_CACHE") or "~/.cache/sampan").expanduser().absolute()


@contextlib.contextmanager
def staging(target: Path) -> Iterator[Path]:
    """An empty folder in which to make `target`, held by one process at a time.

    The system releases the lock of a process that dies, and the next one clears up after it.
    """
    import filelock

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"))
    try:
        held = lock.acquire(timeout=_QUIET_WAIT_SECONDS)
    except filelock.Timeout:
        print(f"Waiting for another process to finish {target}", file=sys.stderr)
        held = lock.acquire()
    with held:
        folder = target.with_name(f".{target.name}.partial")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def locate(path: AnyPath | None, source: str, download: bool) -> str:
    """The user's `path`, or without one the cached file of that entry of `SOURCES`."""
    return as_path(fetch(*SOURCES[source], download) if path is None else path)


def fetch(url: str, md5: str, folder: str, download: bool = True) -> Path:
    """The path of `url`'s file in `folder` of the dataset cache, downloaded if need be."""
    path = cache_folder() / "dataset" / folder / url.rpartition("/")[2]
    return fetch_to(path, url, md5, "give the dataset the path of a copy of your own", download)


def fetch_to(path: Path, url: str, md5: str, alternative: str, download: bool = True) -> Path:
    """Make `path` hold `url`'s file. An error ends its advice with `alternative`."""
    md5, found = md5.lower(), _md5(path)
    if found == md5:
        return path

    remedy = f"Get {url} (md5 {md5}) by other means and save it as {path}, or {alternative}."
    if found is not None:
        remedy += f" The file that is there now has md5 {found}."
    if not download:
        raise FileNotFoundError(f"{path.name} is not in the cache, and download is False. {remedy}")
    try:
        with staging(path) as stage:
            if _md5(path) != md5:
                _transfer(url, md5, stage / path.name)
                os.replace(stage / path.name, path)
    except (OSError, ValueError) as error:
        raise OSError(f"Could not download {path.name}. {remedy}\nThe cause: {error}") from error
    return path


def _md5(path: Path) -> str | None:
    import pooch  # type: ignore[import-untyped]

    return pooch.file_hash(path, "md5") if path.is_file() else None


def _transfer(url: str, md5: str, path: Path) -> None:
    import pooch

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    http = pooch.HTTPDownloader(progressbar=watched, chunk_size=1 << 16, timeout=_STALL_SECONDS)

    def attempt(url: str, temporary: str, owner: object) -> None:
        # Pooch's temporary file is private. A new one follows the umask, as a shared cache needs.
        os.unlink(temporary)
        try:
            http(url, temporary, owner)
        except OSError as error:
            if getattr(getattr(error, "response", None), "status_code", 0) in _FINAL_STATUSES:
                raise OSError(str(error)) from error
            raise

    registry, urls = {path.name: f"md5:{md5}"}, {path.name: url}
    source = pooch.Pooch(path.parent, "", registry, urls, retry_if_failed=_RETRIES)
    source.fetch(path.name, downloader=attempt)
