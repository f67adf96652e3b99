"""From files and bytes to text and lines."""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable
from typing import IO, Any

SIZE_LIMIT = 1 << 30
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_limited(file: IO[bytes], name: str) -> bytes:
    """All of a file that may be decompressing as it is read."""
    try:
        content = file.read(SIZE_LIMIT + 1)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{name}: the file is damaged or cut short: {error}") from error
    if len(content) > SIZE_LIMIT:
        raise ValueError(f"{name}: the file is past the limit of {SIZE_LIMIT:,} bytes")
    return content


def decode(content: bytes, name: str, encoding: str = "utf-8") -> str:
    """The text without a byte-order mark, and with every line ending in a plain newline."""
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(
            f"{name}, line {line}: the encoding is not {encoding} ({error}); save the file as UTF-8"
        ) from None
    if "\0" in text[:4]:
        raise ValueError(f"{name}: it has zero bytes, so it is not text in the encoding {encoding}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str, encoding: str = "utf-8") -> str:
    """The text of a file, which is decompressed if its name ends in .gz, .bz2 or .xz."""
    with _OPENERS.get(os.path.splitext(path)[1].lower(), open)(path, "rb") as file:
        return decode(read_limited(file, path), path, encoding)


def filled_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number from 1."""
    # Not `splitlines`, which also breaks at characters that occur inside sentences.
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line]
