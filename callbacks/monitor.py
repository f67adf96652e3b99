"""Following one value of the evaluations."""

import math
from collections.abc import Collection
from typing import Any

from sampan.callbacks.callback import Callback, values_of
from sampan.metric.whole_pass import as_array


def at_least(name: str, value: float, lowest: int) -> None:
    """Raise unless a setting is at least `lowest`."""
    if not value >= lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")


class MonitoringCallback(Callback):
    """Calls `on_value` with the value named `monitor`, if any, of each evaluation during `fit`.

    `mode` is "min", "max" or "auto", which takes the direction that the metric declares.
    """

    def __init__(self, monitor: str | None, mode: str) -> None:
        if not isinstance(monitor, str | None):
            raise TypeError(f"monitor must be a name, such as 'loss' or 'acc', not {monitor!r}")
        if mode not in ("auto", "min", "max"):
            raise ValueError(f"mode must be 'auto', 'min' or 'max', not {mode!r}")
        self.monitor = monitor
        self.mode = mode
        self._key: str | None = None
        self._sign = 1

    def on_value(self, value: float) -> None:
        """Act on an evaluation's value."""

    def cost(self, value: float) -> float:
        """Return a value so that lower is better, and NaN is the worst."""
        return math.inf if math.isnan(value) else self._sign * value

    def is_better(self, value: float, other: float | None, margin: float = 0) -> bool:
        """Return whether `value` beats `other` by more than the margin."""
        return self.cost(value) < (math.inf if other is None else self.cost(other) - margin)

    def _watches(self) -> bool:
        return self.monitor is not None and self.params["epochs"] is not None

    def _error(self, problem: str) -> ValueError:
        return ValueError(f"{type(self).__name__} monitors {self.monitor!r}, {problem}")

    def _find(self, names: Collection[str]) -> str | None:
        name = self.monitor or ""
        forms = name, name.removeprefix("eval_"), name.removeprefix("val_")
        return next((form for form in forms if form in names), None)

    def _direction(self, declared: str | None) -> str:
        if self.mode == "auto" and declared is None:
            raise self._error("which declares no direction; pass mode='min' or mode='max'")
        return declared if self.mode == "auto" and declared else self.mode

    def _resolve(self, names: Collection[str]) -> str:
        if (key := self._find(names)) is None:
            raise self._error(f"which is not among the values: {', '.join(names)}")
        # What is not a metric is a part of the loss.
        self._sign = (
            1 if self._direction(self.params["directions"].get(key, "min")) == "min" else -1
        )
        self._key = key
        return key

    def _read(self, logs: dict[str, Any]) -> float:
        values = values_of(logs)
        value = as_array(values[self._resolve(values)])
        if value.size != 1:
            raise self._error(f"which is not one number but has the shape {list(value.shape)}")
        return float(value.item())

    def on_train_begin(self, logs: Any = None) -> None:
        self._key = None
        if not self._watches():
            return
        if not self.params["evaluates"]:
            raise self._error("which comes from evaluation; pass eval_data to fit")
        if self._find(self.params["directions"]):
            self._resolve(self.params["directions"])

    def wants_batch(self, hook: str, step: int) -> bool:
        is_ours = type(self).on_train_batch_end is MonitoringCallback.on_train_batch_end
        if hook == "on_train_batch_end" and is_ours:
            return self._key is None and self._watches()
        return super().wants_batch(hook, step)

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        # Only a batch shows the names of the losses.
        if self._key is None and self._watches():
            self._resolve(values_of(logs))

    def on_eval_end(self, logs: Any = None) -> None:
        if self._watches():
            self.on_value(self._read(logs))
