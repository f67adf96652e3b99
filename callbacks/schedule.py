"""Advancing the optimizers' schedules."""

from typing import Any

from sampan.callbacks.callback import runs_ahead
from sampan.callbacks.monitor import MonitoringCallback
from sampan.optimizer import lr


class LRScheduler(MonitoringCallback):
    """Steps every optimizer's scheduler after each update, or else after each epoch.

    A `ReduceOnPlateau` is stepped at each evaluation instead, with the value named `monitor`.
    With neither `by_step` nor `by_epoch`, all stepping is left to you.
    """

    # Before ModelCheckpoint, so that an epoch's file holds the rate of the next.
    order = 10

    def __init__(
        self, by_step: bool = True, by_epoch: bool = False, *, monitor: str = "loss"
    ) -> None:
        super().__init__(monitor, "auto")
        if by_step and by_epoch:
            raise ValueError("by_step and by_epoch exclude each other; pass by_step=False too")
        self.by_step = by_step
        self.by_epoch = by_epoch

    def _schedulers(self) -> list[lr.LRScheduler]:
        found = (optimizer.scheduler for optimizer in self.model.optimizers.values())
        return list({id(each): each for each in found if each is not None}.values())

    def _plateaus(self) -> list[lr.ReduceOnPlateau]:
        return [each for each in self._schedulers() if isinstance(each, lr.ReduceOnPlateau)]

    def _watches(self) -> bool:
        return (self.by_step or self.by_epoch) and super()._watches() and bool(self._plateaus())

    def _direction(self, declared: str | None) -> str:
        for scheduler in self._plateaus():
            if declared not in (None, scheduler.mode):
                raise self._error(
                    f"whose direction is {declared!r}, but ReduceOnPlateau has the mode "
                    f"{scheduler.mode!r}; pass callbacks=[LRScheduler(monitor=...)] to fit"
                )
        return declared or "min"

    def _advance(self) -> None:
        for scheduler in self._schedulers():
            if not isinstance(scheduler, lr.ReduceOnPlateau):
                scheduler.step()

    @runs_ahead
    def on_update(self, updates: int) -> None:
        if self.by_step and self._schedulers():
            self.model._steps.precision.unless_skipped(self._advance)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.by_epoch:
            self._advance()

    def on_value(self, value: float) -> None:
        for scheduler in self._plateaus():
            scheduler.step(value)
