"""Training that is undone afterwards: the dry run and the search for a learning rate."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import math
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan.callbacks import Callback, History
from sampan.hapi.batches import stopping_workers
from sampan.hapi.checkpoints import Checkpoints
from sampan.hapi.modes import training_then_as_given
from sampan.hapi.resuming import CallbackStates, learner_of
from sampan.hapi.run import Run, Schedule
from sampan.hapi.snapshot import random_states, set_random_states
from sampan.io import DataLoader

if TYPE_CHECKING:
    from sampan.hapi.model import Model

_SMOOTHING = 0.8


@contextlib.contextmanager
def _undone(model: Model, batches: Any, callbacks: list[Callback]) -> Iterator[None]:
    """The optimizers hold copies of their contents in the block, for whoever refers to them."""
    steps = model._steps
    steps.refresh()
    with training_then_as_given(model.network):
        learner, callback_states = learner_of(model), CallbackStates(callbacks)
        state = copy.deepcopy(learner.state(every_attribute=True))
        attributes, randomness = callback_states.attributes.values(every=True), random_states()
        samplers = batches._samplers_with_state() if isinstance(batches, DataLoader) else []
        positions = [copy.deepcopy(sampler.state_dict()) for sampler in samplers]
        own = dict(vars(model))
        model._steps = copy.copy(steps)
        model._steps.adopted = []
        contents = {name: vars(each) for name, each in steps.optimizers.items()}
        copies = copy.deepcopy(steps.optimizers, {id(p): p for p in steps.leaves})
        try:
            for name, each in steps.optimizers.items():
                each.__dict__ = vars(copies[name])
            yield
        finally:
            for name, each in steps.optimizers.items():
                each.__dict__ = contents[name]
            vars(model).update(own)
            learner.restore(state)
            learner.attributes.delete_new()
            callback_states.attributes.restore(attributes)
            callback_states.attributes.delete_new()
            for sampler, position in zip(samplers, positions, strict=True):
                sampler.set_state_dict(position)
            set_random_states(randomness)


def dry_run(
    model: Model,
    schedule: Schedule,
    checkpoints: Checkpoints | None,
    callbacks: list[Callback],
    params: dict[str, Any],
) -> History:
    """Try two updates, two batches of evaluation and a checkpoint."""
    batches = min(2 * schedule.group, params["steps"] or 2 * schedule.group)
    short = dataclasses.replace(schedule, num_iters=batches, eval_limit=2)
    with contextlib.ExitStack() as stack:
        if checkpoints is not None:
            checkpoints.save_dir.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=checkpoints.save_dir))
            checkpoints = Checkpoints(folder, None)
        stack.enter_context(_undone(model, schedule.batches, callbacks))
        run = Run(model, short, checkpoints)
        return run.execute(callbacks, {**params, "epochs": 1, "steps": batches}, False)


@dataclasses.dataclass
class RateSearch:
    """The smoothed loss at each rate. At the `suggestion` it falls well, short of its low."""

    rates: list[float]
    losses: list[float]
    suggestion: float

    def plot(self) -> Any:
        """Draw the losses against the rates, and return the figure."""
        from sampan.display import plot_lr_search

        return plot_lr_search(self.rates, self.losses, self.suggestion)

    def __repr__(self) -> str:
        return f"RateSearch(suggestion={self.suggestion:.1e}, {len(self.rates)} rates)"


class _Sweep(Callback):
    def __init__(self, rates: list[float]) -> None:
        self.rates = rates
        self.losses: list[float] = []
        self._mean = 0.0

    def _set_rate(self) -> None:
        rate = self.rates[min(len(self.losses), len(self.rates) - 1)]
        for optimizer in self.model.optimizers.values():
            optimizer._learning_rate, optimizer.lr_scale = rate, 1.0

    def on_train_begin(self, logs: Any = None) -> None:
        self._set_rate()

    def on_update(self, updates: int) -> None:
        self._mean = _SMOOTHING * self._mean + (1 - _SMOOTHING) * self.model.history.curve[-1][1]
        self.losses.append(self._mean / (1 - _SMOOTHING**updates))
        first, best = self.losses[0], min(self.losses)
        if updates > 10 and self.losses[-1] - max(first, best) > 3 * max(abs(first), first - best):
            self.model.stop_training = True
        self._set_rate()


def _suggest(rates: list[float], losses: list[float]) -> float:
    """Return the rate at which the loss has made half its fall to the low, or a tenth of that's."""
    # The first few are means of too few batches.
    start = min(5, len(losses) // 4)
    low = start + int(np.argmin(losses[start:]))
    if low == start:
        raise ValueError(
            f"lr_find: the loss did not fall at any rate from {rates[0]:g}; try a lower start_lr "
            "or a larger batch_size"
        )
    level = (np.median(losses[start : (start + low) // 2 + 1]) + losses[low]) / 2
    half = max((i for i in range(start, low) if losses[i] >= level), default=start)
    return min(rates[half], rates[low] / 10)


def search_rates(
    model: Model, batches: Any, start: float, end: float, count: int, display: list[Callback]
) -> RateSearch:
    """See `Model.lr_find`."""
    if not 0 < start < end < math.inf or not 10 <= count <= 500:
        raise ValueError(
            "lr_find: expected 0 < start_lr < end_lr and from 10 to 500 for num_iters, but got "
            f"{start}, {end} and {count}"
        )

    def repeated() -> Iterator[Any]:
        is_empty = False
        while not is_empty:
            is_empty = True
            for batch in batches:
                is_empty = False
                yield batch

    sweep = _Sweep(np.geomspace(start, end, count).tolist())
    params = {"epochs": 1, "steps": count, "batch_size": None, "verbose": len(display)}
    params |= {"save_dir": None, "evaluates": False, "dry_run": True}
    with _undone(model, batches, []), stopping_workers(batches):
        model._steps.measures = []
        try:
            run = Run(model, Schedule(repeated(), num_iters=count), None)
            run.execute([*display, sweep], params, False)
        except FloatingPointError:
            if len(sweep.losses) < 2:
                raise
    rates = sweep.rates[: len(sweep.losses)]
    return RateSearch(rates, sweep.losses, _suggest(rates, sweep.losses))
