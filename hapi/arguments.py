"""Checking the arguments of `Model`'s methods, and adding the callbacks that they imply."""

import datetime
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from sampan.callbacks import Callback, LRScheduler, ModelCheckpoint, ProgBarLogger
from sampan.hapi.batches import as_list
from sampan.optimizer import Optimizer
from sampan.static import InputSpec

Callbacks: TypeAlias = Callback | Sequence[Callback] | None
Spec: TypeAlias = InputSpec | str
Specs: TypeAlias = Spec | Sequence[Spec] | Mapping[str, InputSpec] | None
Optimizers: TypeAlias = Optimizer | Sequence[Optimizer] | Mapping[str, Optimizer] | None


def require_positive(**settings: int | None) -> None:
    for name, value in settings.items():
        if value is not None and not (isinstance(value, numbers.Integral) and value >= 1):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")


def as_seconds(limit: float | datetime.timedelta | None) -> float:
    seconds = limit.total_seconds() if isinstance(limit, datetime.timedelta) else limit
    if seconds is not None and not (isinstance(seconds, numbers.Real) and float(seconds) > 0):
        raise ValueError(f"time_limit must be seconds or a timedelta above 0, not {limit!r}")
    return math.inf if seconds is None else float(seconds)


def as_specs(role: str, given: Specs) -> list[InputSpec]:
    """A string stands for a spec that only names a key."""
    specs = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    if not all(isinstance(spec, InputSpec | str) for spec in specs):
        raise TypeError(f"{role} must be InputSpecs or the keys of a batch, not {given!r}")
    specs = [InputSpec([], name=spec) if isinstance(spec, str) else spec for spec in specs]
    if isinstance(given, Mapping):
        pairs = zip(given, specs, strict=True)
        return [InputSpec(spec.shape, spec.dtype, key) for key, spec in pairs]
    return specs


def as_optimizers(given: Optimizers) -> dict[str, Optimizer]:
    if isinstance(given, Mapping):
        named = dict(given)
    elif len(listed := as_list(given)) == 1:
        named = {"optimizer": listed[0]}
    else:
        named = {f"optimizer_{position}": each for position, each in enumerate(listed)}
    for optimizer in named.values():
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"the optimizer must be an Optimizer, not {optimizer!r}")
    return named


def with_progress(callbacks: Callbacks, log_freq: int | None, verbose: int) -> list[Callback]:
    """Return the callbacks as a list that has a display, unless `verbose` is 0."""
    chosen = as_list(callbacks)
    for callback in chosen:
        if not isinstance(callback, Callback):
            raise TypeError(f"callbacks must be instances of Callback, not {callback!r}")
    if verbose and not any(isinstance(callback, ProgBarLogger) for callback in chosen):
        chosen.insert(0, ProgBarLogger(log_freq, verbose))
    return chosen


def with_defaults(
    callbacks: list[Callback], optimizers: Mapping[str, Optimizer], save_freq: int | None
) -> list[Callback]:
    """Add what saves to `fit`'s folder and what steps the schedules, if the user gave none."""
    chosen = list(callbacks)
    saves = any(isinstance(each, ModelCheckpoint) and each.save_dir is None for each in callbacks)
    if save_freq is not None and not saves:
        chosen.append(ModelCheckpoint(save_freq))
    elif save_freq not in (None, 1):
        raise ValueError("your ModelCheckpoint saves in fit's place, so give save_freq to it")
    is_scheduled = any(optimizer.scheduler is not None for optimizer in optimizers.values())
    if is_scheduled and not any(isinstance(each, LRScheduler) for each in callbacks):
        chosen.append(LRScheduler())
    return chosen
