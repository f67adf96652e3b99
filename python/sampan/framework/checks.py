"""Checks of numeric settings."""

import math
from typing import Any


def checked(name: str, value: Any, below: float = math.inf) -> float:
    """Return a setting as a float, if it lies in [0, below)."""
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not a {type(value).__name__}")
    if not 0 <= float(value) < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}")
    return float(value)


def checked_count(name: str, value: Any, least: int = 1) -> int:
    """Return a setting as an int, if it is a whole number and large enough."""
    if checked(name, value) < least or value != int(value):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
    return int(value)


def check_choice(name: str, value: Any, *choices: str) -> None:
    """Raise unless a setting is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
