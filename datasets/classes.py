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
_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,]0{1,2})?")
_FRACTION = re.compile(r"[+-]?[0-9]*[.,][0-9]+(?:[eE][+-]?[0-9]+)?")
_PLACEHOLDERS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})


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
    whole = _WHOLE.fullmatch(label)
    return str(int(whole[1])) if whole else name_key(label)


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
        numbers = sorted(map(int, names))
        are_indices = numbers[0] >= 0 and numbers[-1] < _INDEX_LIMIT
        return list(map(str, range(numbers[-1] + 1) if are_indices else numbers))

    def refuse(doubtful: set[str], problem: str) -> None:
        rows = [row for row, label in enumerate(labels) if label in doubtful]
        problem = problem.format(sorted(doubtful)[:10])
        table.refuse(rows, problem, "if these are classes, list all the classes in classes=")

    refuse(set(names) & _PLACEHOLDERS, "the labels {} look like missing values")
    if all(_WHOLE.fullmatch(name) or _FRACTION.fullmatch(name) for name in names):
        refuse(set(filter(_FRACTION.fullmatch, names)), "the labels {} are fractions")
    spellings: dict[str, set[str]] = {}
    for name in names:
        spellings.setdefault(" ".join(name.casefold().split()), set()).add(name)
    for alike in spellings.values():
        if len(alike) > 1:
            refuse(alike, "the labels {} differ only in letter case or spacing")
    return names
