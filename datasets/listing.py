"""Listing folders in one order on every system, without what systems and tools hide in them."""

import os
import unicodedata
from collections.abc import Iterator

from sampan.datasets.classes import name_key

# What systems and archivers leave behind without a leading dot.
_HIDDEN = frozenset(
    {
        "$recycle.bin",
        "@eadir",
        "__macosx",
        "__pycache__",
        "desktop.ini",
        "lost+found",
        "system volume information",
        "thumbs.db",
    }
)


def list_folder(folder: str) -> tuple[list[str], list[str]]:
    """The paths of the visible files and of the visible folders in `folder`, each in order."""
    files: list[str] = []
    folders: list[str] = []
    for entry in sorted(os.scandir(folder), key=_order):
        if not entry.name.startswith(".") and entry.name.lower() not in _HIDDEN:
            (folders if entry.is_dir() else files).append(entry.path)
    return files, folders


def walk(folder: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """The visible files below `folder`, following links except those that lead back up."""
    real = os.path.realpath(folder)
    if real not in ancestors:
        files, folders = list_folder(folder)
        yield from files
        for child in folders:
            yield from walk(child, (*ancestors, real))


def extension(path: str) -> str:
    """The path's extension in lower case, with its dot."""
    return os.path.splitext(path)[1].lower()


def _order(entry: os.DirEntry[str]) -> tuple[str, bytes]:
    stored = os.fsencode(entry.name)
    return name_key(stored.decode(errors="surrogateescape")), stored


def find_file(folder: str, name: str) -> str | None:
    """The path of a file that a list names, even if another system wrote the list."""
    slashed = name.replace("\\", "/")
    spellings = (name, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    paths = (os.path.join(folder, spelling) for spelling in spellings)
    return next(filter(os.path.isfile, paths), None)
