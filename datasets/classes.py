"""Numbering classes by name, in the same way on every system."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.tables import Table

# Whole numbers below this are class indices already. Larger ones are more likely to be codes.
_INDEX_LIMIT = 100_000
_WHOLE = re.compile(r"[+-]?\d{1,18}")
_DECIMAL = re.compile(r"[+-]?\d{0,18}[.,]\d+(?:[eE][+-]?\d\d?)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLACEHOLDER = re.compile(r"NA|<NA>|#?N/A|n/a|NaN|nan|NULL|null|\\N|#[A-Z/0]+[!?]")


def name_key(name: str) -> str:
    """The name in one spelling, whatever the locale and however its accents are stored."""
    if name.isascii():
        return name
    # Outside a UTF-8 locale, Python holds the other bytes of a file's name as lone surrogates.
    with contextlib.suppress(UnicodeError):
        name = name.encode(errors="surrogateescape").decode()
    return unicodedata.normalize("NFC", name)


def class_list(classes: Iterable[str], key: Callable[[str], str] = name_key) -> list[str]:
    """A user's `classes` as a list of different names."""
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(f"expected classes to be a list of names, but got {classes!r}")
    names = [str(name) for name in classes]
    if len(set(map(key, names))) != len(names):
        raise ValueError(f"expected classes to be different names, but got {names}")
    return names


def indices_by_name(where: str, names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The position in `classes` of each of `names`."""
    indices = {name_key(name): index for index, name in enumerate(classes)}
    if unknown := sorted(name for name in set(names) if name_key(name) not in indices):
        raise ValueError(f"{where}: {unknown[:10]} are not among the classes {_some(classes)}")
    return [indices[name_key(name)] for name in names]


def _some(classes: Sequence[str]) -> str:
    return f"{list(classes[:20])}{' and more' if len(classes) > 20 else ''}"


def _label_key(label: str) -> str:
    """One spelling for a name, or for a whole number, which pandas and NumPy may write as 2.0."""
    if _WHOLE.fullmatch(label):
        return str(int(label))
    if _DECIMAL.fullmatch(label) and not _MAYBE_THOUSANDS.fullmatch(label):
        number = float(label.replace(",", "."))
        return str(int(number)) if number.is_integer() else label
    return name_key(label)


def number_labels(
    table: Table, classes: Iterable[str] | None
) -> tuple[list[str], NDArray[np.int64]]:
    """The classes, and the index among them of each label in the table's last column."""
    keys = {label: _label_key(label) for label in set(table.columns[-1])}
    labels = [keys[label] for label in table.columns[-1]]
    names = _find_classes(table, labels) if classes is None else class_list(classes, _label_key)
    indices = {_label_key(name): index for index, name in enumerate(names)}
    if unknown := [row for row, label in enumerate(labels) if label not in indices]:
        table.refuse(unknown, f"{labels[unknown[0]]!r} is not among the classes {_some(names)}")
    return names, np.array([indices[label] for label in labels], np.int64)


def _find_classes(table: Table, labels: list[str]) -> list[str]:
    names = sorted(set(labels))
    if all(map(_WHOLE.fullmatch, names)):
        is_total = table.columns[0][-1].casefold().rstrip(":") in ("total", "sum")
        if is_total and len(labels) > 2 and int(labels[-1]) == sum(map(int, labels[:-1])):
            table.refuse([len(labels) - 1], "this row looks like a total", "remove it")
        numbers = sorted(map(int, names))
        are_indices = numbers[0] >= 0 and numbers[-1] < _INDEX_LIMIT
        return list(map(str, range(numbers[-1] + 1) if are_indices else numbers))

    def refuse(doubtful: set[str], problem: str) -> None:
        rows = [row for row, label in enumerate(labels) if label in doubtful]
        problem = problem.format(sorted(doubtful)[:10])
        table.refuse(rows, problem, "if these are classes, list all the classes in classes=")

    refuse(set(filter(_PLACEHOLDER.fullmatch, names)), "the labels {} look like missing values")
    numeric = {name for name in names if _WHOLE.fullmatch(name) or _DECIMAL.fullmatch(name)}
    if 2 * sum(label in numeric for label in labels) > len(labels):
        others = {name for name in names if not _WHOLE.fullmatch(name)}
        refuse(others, "most labels are numbers, but {} are not plain whole numbers")
    spellings: dict[str, set[str]] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings.setdefault(" ".join(plain.split()), set()).add(name)
    for alike in spellings.values():
        if len(alike) > 1:
            refuse(alike, "the labels {} differ only in letter case, spacing or a full stop")
    return names
