"""The running losses and metrics of a pass. They stay on the device until someone looks."""

from typing import Any

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.hapi.steps import Outcome
from sampan.metric import Metric
from sampan.tensor.creation import zeros
from sampan.tensor.tensor import Tensor


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def names_of(metrics: list[Metric]) -> list[str]:
    """Return the key that each value of the metrics has in logs."""
    return [name for metric in metrics for name in _as_list(metric.name())]


class Tally:
    """Each loss is a float64 sum and a weight, so that its mean does not depend on batch sizes."""

    def __init__(self, metrics: list[Metric]) -> None:
        self.steps = 0
        self._metrics = metrics
        self._samples = 0
        self._losses: list[tuple[Tensor, Tensor]] = []
        for metric in metrics:
            metric.reset()

    def add(self, outcome: Outcome) -> None:
        """Take in a batch that has succeeded."""
        for index, (loss, reduction) in enumerate(outcome.losses):
            if index == len(self._losses):
                self._losses.append((zeros([], DType.float64), zeros([], DType.float64)))
            total, total_weight = self._losses[index]
            value = _engine.detach(loss)
            value = value.sum() if value.ndim else value
            weight = outcome.samples if reduction.weight is None else reduction.weight
            total = _engine.multiply_add(value, weight if reduction.is_mean else 1, total)
            self._losses[index] = total, total_weight + weight
        for metric, values in zip(self._metrics, outcome.measures, strict=True):
            metric.record(*values)
        self.steps += 1
        self._samples = outcome.samples

    def values(self) -> dict[str, Any]:
        """Read the losses and the metrics."""
        values: dict[str, Any] = {}
        if self._losses:
            values["loss"] = [float(total) / (float(weight) or 1) for total, weight in self._losses]
        for metric in self._metrics:
            names, results = _as_list(metric.name()), metric.accumulate()
            if len(names) == 1 and len(_as_list(results)) != 1:
                results = [results]
            values.update(zip(names, _as_list(results), strict=True))
        return values

    def logs(self) -> dict[str, Any]:
        """Return the values with the last batch's position and size, or nothing before a batch."""
        if self.steps == 0:
            return {}
        return {**self.values(), "step": self.steps - 1, "batch_size": self._samples}
