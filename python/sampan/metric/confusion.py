"""The confusion matrix."""

from typing import Any

import numpy as np

from sampan.metric.backlog import Backlog
from sampan.metric.decisions import DecisionMetric
from sampan.metric.whole_pass import Array
from sampan.tensor.tensor import Tensor


class ConfusionMatrix(DecisionMetric):
    """Counts with a row for each label and a column for each predicted class. See `F1`."""

    def __init__(
        self,
        *,
        name: str = "confusion",
        axis: int | None = None,
        ignore_index: int | None = None,
        threshold: float = 0.5,
        from_logits: bool = False,
    ) -> None:
        super().__init__(name, axis, ignore_index, threshold, from_logits)

    def reset(self) -> None:
        super().reset()
        self._matrix: Array = np.zeros((0, 0), np.int64)
        self._backlog = Backlog()

    def _count(self, predicted: Tensor, actual: Tensor) -> None:
        if not self._matrix.size:
            self._matrix = np.zeros((self._classes, self._classes), np.int64)
        if self._backlog.add(actual * self._classes + predicted):
            self._catch_up()

    def _catch_up(self) -> None:
        for (cells,) in self._backlog.take():
            counts = np.bincount(cells[cells >= 0], minlength=self._matrix.size)
            self._matrix += counts.reshape(self._matrix.shape)

    def state_dict(self) -> dict[str, Any]:
        self._catch_up()
        return super().state_dict()

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self._backlog = Backlog()
        super().set_state_dict(state)

    def accumulate(self) -> Array:
        self._catch_up()
        return np.full(self._matrix.shape, np.nan) if self._has_nan() else self._matrix.copy()
