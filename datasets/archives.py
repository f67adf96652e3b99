"""Reading the files in a tar or zip archive. Links and devices in it are never followed or made."""

import hashlib
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from sampan.datasets.download import cache_folder, staging

MEMBER_LIMIT = 1 << 30
TOTAL_LIMIT = 16 << 30
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError)


def _entries(file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    """The name and size of each regular file, and a function that opens it."""
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        with zipfile.ZipFile(file) as package:
            for entry in package.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, partial(package.open, entry)
        return
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, member.size, partial(archive.extractfile, member)
        # tarfile takes a cut between members for the end, and stops short of gzip's checksum.
        ending = cast(IO[bytes], archive.fileobj).read(1 << 24)
        if not ending or any(ending[: tarfile.BLOCKSIZE]):
            raise tarfile.ReadError("it does not end as a tar file does")


def _members(path: str, file: IO[bytes], pattern: str) -> Iterator[tuple[str, bytes]]:
    wanted = re.compile(f"(?:^|/)(?:{pattern})$")
    total = 0
    for stored_name, size, open_member in _entries(file):
        name = PurePosixPath(stored_name)
        if name.is_absolute() or ".." in name.parts:
            raise ValueError(f"{path}: the member {stored_name!r} leads outside the archive")
        total += size
        if size > MEMBER_LIMIT or total > TOTAL_LIMIT:
            raise ValueError(
                f"{path}: {stored_name!r} is past the limit of {MEMBER_LIMIT:,} bytes for a "
                f"member, or of {TOTAL_LIMIT:,} for all of them"
            )
        # macOS adds a "._name" beside each file that it packs.
        if wanted.search(str(name)) and not name.name.startswith("._"):
            with cast(IO[bytes], open_member()) as member:
                yield str(name), member.read(size)


def read_members(path: str, pattern: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file whose last path components match `pattern`."""
    with open(path, "rb") as file:
        try:
            yield from _members(path, file, pattern)
        except _DAMAGE as error:
            file.seek(0)
            raise ValueError(
                f"{path}: expected a whole tar or zip archive, but it is damaged, cut short or "
                f"something else (it starts with {file.read(16)!r}): {error}"
            ) from error


def read_named(path: str, *endings: str) -> list[bytes]:
    """The content of the one file that ends in each of `endings`, read in a single pass."""
    members = list(read_members(path, "|".join(map(re.escape, endings))))
    contents = []
    for ending in endings:
        found = [content for name, content in members if f"/{name}".endswith(f"/{ending}")]
        if len(found) != 1:
            raise ValueError(
                f"{path}: expected one {ending} in the archive, but found {len(found)}"
            )
        contents += found
    return contents


def unpack(path: str) -> Path:
    """A folder of the cache with the archive's files, unpacked once for each version of it."""
    status = os.stat(path)
    version = repr((os.path.realpath(path), status.st_size, status.st_mtime_ns))
    folder = cache_folder() / "unpacked" / hashlib.sha256(version.encode()).hexdigest()[:24]
    if not folder.is_dir():
        with staging(folder) as stage:
            if not folder.is_dir():
                for name, content in read_members(path, "[^/]+"):
                    (stage / name).parent.mkdir(parents=True, exist_ok=True)
                    (stage / name).write_bytes(content)
                stage.rename(folder)
    return folder
