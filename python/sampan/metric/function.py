"""Plain functions as metrics."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.metric.metric import Metric
from sampan.metric.whole_pass import WholePassMetric, as_array


class FunctionMetric(WholePassMetric):
    """Calls `fn` with the outputs and labels of the whole pass, as NumPy arrays."""

    def __init__(
        self, fn: Callable[..., Any], name: str | None = None, direction: str | None = None
    ) -> None:
        self.fn = fn
        self.direction = direction
        inner = fn.func if isinstance(fn, functools.partial) else fn
        self._name = name or getattr(inner, "__name__", type(inner).__name__).strip("<>")
        self.reset()

    def name(self) -> str:
        return self._name

    def update(self, *args: Any) -> None:
        self._keep(*args)

    def accumulate(self) -> Any:
        if not self._batches:
            return math.nan
        result = as_array(self.fn(*(np.array(array) for array in self._joined())))
        return float(result.item()) if result.size == 1 else result


def as_metric(metric: Metric | Callable[..., Any]) -> Metric:
    """Return a metric as it is, and a function as a `FunctionMetric`."""
    if isinstance(metric, Metric):
        return metric
    if inspect.isclass(metric):
        raise TypeError(f"a metric must be an instance: write {metric.__name__}()")
    if not callable(metric):
        raise TypeError(f"a metric must be a sampan.metric.Metric or a function, not {metric!r}")
    return FunctionMetric(metric)
