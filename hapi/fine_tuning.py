"""The schedule of `Model.fine_tune`: the head alone, and then the whole network."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sampan.callbacks import Callback
from sampan.callbacks.callback import runs_ahead
from sampan.nn import Layer

if TYPE_CHECKING:
    from sampan.hapi.model import Model

_RISE = 0.25


def _cycle(done: float) -> float:
    """Rise from a tenth to one, and fall along a cosine, as `done` goes from zero to one."""
    if done < _RISE:
        return 0.1 + 0.9 * done / _RISE
    return (1 + math.cos(math.pi * (done - _RISE) / (1 - _RISE))) / 2


def _find_head(network: Layer, head: Layer | None) -> Layer:
    layers = network.sublayers(include_self=True)
    if head is None:
        owners = [layer for layer in layers if layer.parameters(include_sublayers=False)]
        named = getattr(network, "head", None)
        head = named if isinstance(named, Layer) else owners[-1] if owners else None
    if head is None or not head.parameters() or not any(layer is head for layer in layers):
        raise ValueError("fine_tune: the head must be a layer of the network that has parameters")
    return head


class FineTuning(Callback):
    """All that it does follows from the run's position, and is taken back when `fit` ends."""

    def __init__(
        self, model: Model, head: Layer | None, head_epochs: int, epochs: int, body_rate: float
    ) -> None:
        if min(head_epochs, epochs) < 0 or not body_rate > 0:
            raise ValueError(
                "fine_tune: head_epochs and epochs must be at least 0 and body_rate above 0, not "
                f"{head_epochs}, {epochs} and {body_rate}"
            )
        self._head = _find_head(model.network, head)
        self._head_epochs, self._epochs, self._body_rate = head_epochs, epochs, body_rate

    @contextlib.contextmanager
    def around_fit(self) -> Iterator[None]:
        if self.params["steps"] is None:
            raise ValueError("fine_tune: its schedule needs data with a length; use fit")
        network = self.model.network
        head = {id(part) for part in [*self._head.sublayers(True), *self._head.parameters()]}
        # What the user has frozen stays so, and an optimizer with a schedule keeps it.
        self._layers = [
            x for x in network.sublayers(True) if id(x) not in head and not x._is_frozen
        ]
        self._body = [
            (parameter, parameter.optimize_attr["learning_rate"])
            for parameter in network.parameters()
            if id(parameter) not in head and parameter.trainable
        ]
        optimizers = self.model.optimizers.values()
        self._scales = [(each, each.lr_scale) for each in optimizers if each.scheduler is None]
        self.model._steps.adopt([name for name, p in network.named_parameters() if p.trainable])
        try:
            yield
        finally:
            self._set_body(False, 1)
            for optimizer, scale in self._scales:
                optimizer.lr_scale = scale

    def _set_body(self, frozen: bool, factor: float) -> None:
        for layer in self._layers:
            layer._set_own_frozen(frozen)
        for parameter, own in self._body:
            parameter.trainable = not frozen
            parameter.optimize_attr["learning_rate"] = own * factor

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._set_body(epoch < self._head_epochs, self._body_rate)
        self._set_rate()

    @runs_ahead
    def on_update(self, updates: int) -> None:
        self._set_rate()

    def _set_rate(self) -> None:
        progress = self.model.progress
        first, count = self._head_epochs, self._epochs
        if progress.epoch < self._head_epochs:
            first, count = 0, self._head_epochs
        done = (progress.epoch - first + progress.step / self.params["steps"]) / (count or 1)
        for optimizer, scale in self._scales:
            optimizer.lr_scale = scale * _cycle(done)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self.on_epoch_begin(self.model.progress.epoch)
