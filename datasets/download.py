"""Downloading into the cache, where only a file with the right checksum gets its final name."""

import os
import sys
from pathlib import Path

_RETRIES = 2
_STALL_SECONDS = 30.0


def cache_folder() -> Path:
    """`$SAMPAN_CACHE`, or else `~/.cache/sampan`."""
    return Path(os.environ.get("SAMPAN_CACHE") or "~/.cache/sampan").expanduser().absolute()


def fetch(url: str, md5: str, folder: str, download: bool = True) -> Path:
    """The path of `url`'s file in `folder` of the dataset cache, downloaded if need be."""
    import pooch  # type: ignore[import-untyped]

    name = url.rpartition("/")[2]
    path = cache_folder() / "dataset" / folder / name
    found = pooch.file_hash(path, "md5") if path.is_file() else None
    if found == md5:
        return path

    remedy = f"Get {url} (md5 {md5}) by other means and save it as {path}, "
    remedy += "or give the dataset the path of a copy of your own."
    if found is not None:
        remedy += f" The file that is there now has md5 {found}."
    if not download:
        raise FileNotFoundError(f"{name} is not in the cache, and download is False. {remedy}")
    source = pooch.Pooch(
        path.parent, "", {name: f"md5:{md5}"}, urls={name: url}, retry_if_failed=_RETRIES
    )
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=_STALL_SECONDS
    )
    try:
        source.fetch(name, downloader=downloader)
    except (OSError, ValueError) as error:
        raise OSError(f"Could not download {name}. {remedy}\nThe cause: {error}") from error
    return path
