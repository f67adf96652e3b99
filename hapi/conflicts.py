"""Comparing the settings of a program with those of the checkpoint that it resumes."""

import reprlib
import warnings
from collections.abc import Mapping
from typing import Any


def _changes(then: Mapping[str, Any], now: Mapping[str, Any], names: list[str]) -> str:
    return "; ".join(
        f"{name} was {reprlib.repr(then.get(name))} and is {reprlib.repr(now.get(name))}"
        for name in names
    )


def _differing(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [name for name in {**then, **now} if then.get(name) != now.get(name)]


def check_data(then: Mapping[str, Any], now: Mapping[str, Any], anyway: bool | None) -> bool:
    """Return whether the batches are as before. If not, warn with `anyway`, and else raise."""
    if not (names := _differing(then, now)):
        return True
    changes = _changes(then, now, names)
    if not anyway:
        advice = ' To go on all the same, from the start of the epoch, pass resume="anyway".'
        raise ValueError(
            f"cannot resume exactly, as the data or its batching has changed: {changes}. For "
            f"another run, choose another save_dir.{'' if anyway is None else advice}"
        )
    warnings.warn(f"resuming with other data: {changes}", stacklevel=6)
    return False


def reconcile(
    given: dict[str, Any],
    reached: Mapping[str, Any],
    now: Mapping[str, Any],
    left: Mapping[str, Any],
    has_work: bool,
) -> dict[str, Any]:
    """Return the settings that the user has changed, which take the place of those `reached`.

    `given` is what the program asked for last time, and is brought up to date. `left` is what an
    earlier run in this process has left in the same objects.
    """
    asked = [name for name in _differing(given, now) if not left or left.get(name) != now.get(name)]
    changed = [name for name in asked if reached.get(name) != now.get(name)]
    if changed and not has_work:
        raise ValueError(
            f"the run in this save_dir has finished, with other settings: "
            f"{_changes(given, now, changed)}. Choose another save_dir, or ask for more epochs"
        )
    if changed:
        warnings.warn(
            f"resuming with settings that differ from the checkpoint's, and using the new ones: "
            f"{_changes(given, now, changed)}",
            stacklevel=7,
        )
    given.update({name: now.get(name) for name in asked})
    return {name: now.get(name) for name in changed}
