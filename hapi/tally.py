"""The running losses and metrics of a pass. They stay on the device until someone looks."""

from collections.abc import Callable
from typing import Any

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.hapi.batches import as_list
from sampan.hapi.objective import RESERVED, Loss, Measure, names_of
from sampan.hapi.steps import Outcome
from sampan.tensor.creation import zeros
from sampan.tensor.tensor import Tensor


class Tally:
    """Each loss is a float64 sum and a weight, so that its mean does not depend on batch sizes."""

    def __init__(
        self,
        measures: list[Measure],
        before_read: Callable[[], None] = lambda: None,
        extras: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        self._extras = extras
        self._before_read = before_read
        self.steps = 0
        self._measures = measures
        self._is_measured = False
        self._samples = 0
        # The sum, the weight, and whether it is part of the total.
        self._losses: dict[str | int, tuple[Tensor, Tensor, bool]] = {}
        for measure in measures:
            measure.metric.reset()

    def add(self, outcome: Outcome) -> None:
        """Take in a batch that has succeeded."""
        for loss in outcome.losses:
            name, value, reduction, counts = loss
            total, total_weight, _ = self._losses.get(name) or self._start(loss)
            value = _engine.detach(value)
            value = value.sum() if value.ndim else value
            weight = outcome.samples if reduction.weight is None else reduction.weight
            total = _engine.multiply_add(value, weight if reduction.is_mean else 1, total)
            self._losses[name] = total, total_weight + weight, counts
        for measure, values in zip(self._measures, outcome.measures, strict=False):
            measure.metric.record(*values)
            self._is_measured = True
        self.steps += 1
        self._samples = outcome.samples

    def _start(self, loss: Loss) -> tuple[Tensor, Tensor, bool]:
        if loss.name != "loss" and loss.name in (*RESERVED, *names_of(self._measures)):
            raise ValueError(f"a loss needs a name of its own, but {loss.name!r} is taken")
        with beside(loss.value):
            return zeros([], DType.float64), zeros([], DType.float64), loss.counts

    def loss_names(self) -> list[str]:
        """Return the names that the losses so far have in logs."""
        return [name if isinstance(name, str) else f"loss_{name}" for name in self._losses]

    def sums(self) -> list[tuple[Tensor, Tensor]]:
        """Return the sum and the weight of each loss that is part of the total."""
        return [(total, weight) for total, weight, counts in self._losses.values() if counts]

    def values(self, exact: bool = True) -> dict[str, Any]:
        """Read the losses and the metrics. Without `exact`, a costly metric may lag."""
        self._before_read()
        values: dict[str, Any] = {}
        means = {name: float(t) / (float(w) or 1) for name, (t, w, _) in self._losses.items()}
        counted = [means[name] for name, (_, _, counts) in self._losses.items() if counts]
        if means and all(isinstance(name, int) for name in means):
            values["loss"] = counted
        elif means:
            values = {"loss": None, **dict(zip(self.loss_names(), means.values(), strict=True))}
            values["loss"] = [sum(counted)]
        for measure in self._measures if self._is_measured else []:
            names, metric = measure.names(), measure.metric
            results = metric.accumulate() if exact else metric.estimate()
            if len(names) == 1 and len(as_list(results)) != 1:
                results = [results]
            values.update(zip(names, as_list(results), strict=True))
        return values | self._extras()

    def logs(self, exact: bool = True) -> dict[str, Any]:
        """Return the values with the last batch's position and size, or nothing before a batch."""
        if self.steps == 0:
            return {}
        return {**self.values(exact), "step": self.steps - 1, "batch_size": self._samples}

    def state_dict(self) -> dict[str, Any]:
        """Return what the pass needs to go on in another process."""
        return {
            "counts": (self.steps, self._samples, self._is_measured),
            "losses": dict(self._losses),
            "metrics": {" ".join(m.names()): m.metric.state_dict() for m in self._measures},
        }

    def set_state_dict(self, state: dict[str, Any]) -> None:
        """Take back what `state_dict` gave. A metric that is new starts from here."""
        self.steps, self._samples, self._is_measured = state["counts"]
        self._losses = dict(state["losses"])
        for measure in self._measures:
            if (name := " ".join(measure.names())) in state["metrics"]:
                measure.metric.set_state_dict(state["metrics"][name])
