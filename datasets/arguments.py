"""Checks of the arguments that datasets share."""

import os
from collections.abc import Collection
from numbers import Integral
from typing import TypeAlias

AnyPath: TypeAlias = str | os.PathLike[str]


def as_path(path: AnyPath) -> str:
    """The path as a string, with `~` expanded."""
    return os.path.expanduser(os.fsdecode(path))


def choice(owner: object, name: str, value: str, options: Collection[str]) -> str:
    """The one of `options` that `value` spells, in any letter case."""
    for option in options:
        if isinstance(value, str) and value.lower() == option.lower():
            return option
    *others, last = map(repr, options)
    raise ValueError(
        f"{type(owner).__name__}: expected {name} {', '.join(others)} or {last}, but got {value!r}"
    )


def require_at_least(owner: object, least: int, **counts: int) -> None:
    """Refuse counts that are not whole numbers of at least `least`."""
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise ValueError(
                f"{type(owner).__name__}: expected {name} to be set to a whole number of at least "
                f"{least}, but got {count!r}"
            )


def require_callable(owner: object, **functions: object) -> None:
    """Refuse what is neither callable nor None."""
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise TypeError(
                f"{type(owner).__name__}: expected a callable {name}, "
                f"but got {type(function).__name__}"
            )
