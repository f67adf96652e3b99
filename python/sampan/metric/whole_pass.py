"""The base class of metrics that need all the samples of a pass at once."""

import math
import warnings
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from sampan.metric.backlog import Backlog
from sampan.metric.metric import Metric
from sampan.tensor.tensor import Tensor

Array: TypeAlias = npt.NDArray[Any]

# Estimates at sizes that grow by this factor cost about ten times the final value in all.
_GROWTH = 1.1


def as_array(value: Any) -> Array:
    """Return a tensor's or a list's values on the host."""
    return value.numpy() if isinstance(value, Tensor) else np.asarray(value)


class WholePassMetric(Metric):
    """Keeps each batch's arrays on the host, and joins them when the value is asked for."""

    def reset(self) -> None:
        self._batches: list[list[Array]] = []
        self._backlog = Backlog()
        self._shapes: list[list[int]] = []
        self._samples = 0
        self._estimated_at = 0
        self._estimate: Any = math.nan

    def _keep(self, *values: Any) -> None:
        whole = [list(x.shape if isinstance(x, Tensor) else np.shape(x)) or [1] for x in values]
        shapes = [shape[1:] for shape in whole]
        if (first := self._shapes) and shapes != first:
            raise ValueError(
                f"{self.name()}: the batches cannot be joined, since samples of shapes {shapes} "
                f"follow samples of shapes {first}"
            )
        self._shapes = shapes
        self._samples += whole[0][0]
        if self._backlog.add(*values):
            self._batches += self._backlog.take()

    def _joined(self) -> list[Array]:
        self._batches += self._backlog.take()
        if len(self._batches) > 1:
            self._batches = [[np.concatenate(parts) for parts in zip(*self._batches, strict=True)]]
        return self._batches[0] if self._batches else []

    def estimate(self) -> Any:
        if self._samples >= self._estimated_at * _GROWTH:
            self._estimated_at = self._samples
            # Part of a pass may lack a class. A fault that remains is raised at the end.
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._estimate = self.accumulate()
            except (ValueError, ZeroDivisionError):
                self._estimate = math.nan
        return self._estimate

    def state_dict(self) -> dict[str, Any]:
        self._joined()
        return super().state_dict()

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self._backlog = Backlog()
        super().set_state_dict(state)
