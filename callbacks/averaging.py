"""A running average of the weights."""

import contextlib
from collections.abc import Iterator
from typing import Any

from sampan import _engine
from sampan.callbacks.callback import Callback, runs_ahead
from sampan.callbacks.monitor import at_least
from sampan.framework.dtype import DType
from sampan.runtime import step
from sampan.tensor.tensor import Tensor

# Batch norm's statistics, which are parameters that change without being trainable.
_STATISTICS = ("_mean", "_variance")


class WeightAveraging(Callback):
    """Evaluates with an average of the weights, and leaves it in the network when `fit` ends.

    The average begins after `start` updates, and takes in every `every`th. It keeps the share
    `decay` of itself each time, or with `warmup` at most (n + 1) / (n + 10) after n times.
    `decay=None` gives the plain mean. Statistics and buffers are averaged too, but not frozen
    parameters.
    """

    order = -50

    def __init__(
        self, decay: float | None = 0.999, *, warmup: bool = True, start: int = 0, every: int = 1
    ) -> None:
        if decay is not None and not 0 <= decay < 1:
            raise ValueError(f"decay must be at least 0 and below 1, not {decay}")
        at_least("start", start, 0)
        at_least("every", every, 1)
        self.decay = decay
        self.warmup = warmup
        self.start = start
        self.every = every
        self._count = 0
        self._averages: dict[str, Tensor] = {}
        # Each tensor of the network, and whether it changes even when it has no gradient.
        self._tensors: dict[str, tuple[Tensor, bool]] = {}

    def on_train_begin(self, logs: Any = None) -> None:
        network = self.model.network
        parameters = {id(parameter) for parameter in network.parameters()}
        distinct = {id(tensor): (key, tensor) for key, tensor in network.state_dict().items()}
        self._tensors = {
            key: (tensor, id(tensor) not in parameters or key.rpartition(".")[2] in _STATISTICS)
            for key, tensor in distinct.values()
            if tensor.is_floating_point()
        }
        self._count, self._averages = 0, {}

    def _share_of_new(self) -> float:
        if self.decay is None:
            return 1 / (self._count + 1)
        return max(1 - self.decay, 9 / (self._count + 10) if self.warmup else 0)

    @runs_ahead
    def on_update(self, updates: int) -> None:
        if updates <= self.start or (updates - self.start) % self.every:
            return
        share = self._share_of_new()
        with step():
            for key, (tensor, is_statistic) in self._tensors.items():
                if not (is_statistic or _engine.requires_gradient(tensor)):
                    self._averages.pop(key, None)
                    continue
                value = _engine.detach(tensor)
                if (average := self._averages.get(key)) is None:
                    # Narrow types would round the small changes away.
                    wide = DType.float64 if value.dtype is DType.float64 else DType.float32
                    self._averages[key] = value.astype(wide).clone()
                    continue
                moved = _engine.multiply_add(value - average, share, average)
                # A constant buffer may hold infinities, whose difference is NaN.
                kept = _engine.where(value == average, average, moved) if is_statistic else moved
                _engine.assign(average, kept)
        self._count += 1

    def _put_in(self, values: dict[str, Tensor]) -> None:
        for key, value in values.items():
            self._tensors[key][0].set_value(value)

    @contextlib.contextmanager
    def around_eval(self) -> Iterator[None]:
        averages = {} if self.params["epochs"] is None else self._averages
        trained = {key: self._tensors[key][0].detach().clone() for key in averages}
        try:
            self._put_in(averages)
            yield
        finally:
            self._put_in(trained)

    def on_train_end(self, logs: Any = None) -> None:
        self._put_in(self._averages)

    def state_dict(self) -> dict[str, Any]:
        return {"count": self._count, "averages": dict(self._averages)}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self._count = state["count"]
        self._averages = {key: value.clone() for key, value in state["averages"].items()}
