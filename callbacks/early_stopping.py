"""Stopping when the evaluations no longer improve."""

from pathlib import Path
from typing import Any

from sampan.callbacks.monitor import MonitoringCallback, at_least
from sampan.nn.parameter import Parameter
from sampan.tensor.tensor import Tensor


class EarlyStopping(MonitoringCallback):
    """Stops after `patience` evaluations in a row, and at least one, without improvement.

    An improvement beats the last one, or at first the `baseline`, by more than `min_delta`. However
    `fit` ends, short of an error, the network and the loss get back the weights of `best_value`.
    `save_best_model` also keeps the network's as `best_model` in fit's `save_dir`.
    """

    # After averaging, and before callbacks that use the final weights.
    order = -40
    _STATE = ("best_value", "best_epoch", "best_weights", "wait_epoch", "stopped_epoch", "_to_beat")

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
        *,
        restore_best_weights: bool = True,
    ) -> None:
        super().__init__(monitor or "", mode)
        at_least("patience", patience, 0)
        self.patience = patience
        self.verbose = verbose
        self.min_delta = abs(min_delta)
        self.baseline = baseline
        self.save_best_model = save_best_model
        self.restore_best_weights = restore_best_weights
        self._reset()

    def _reset(self) -> None:
        self.best_value: float | None = None
        self.best_epoch: int | None = None
        self.best_weights: dict[str, Tensor] = {}
        self.wait_epoch = 0
        self.stopped_epoch: int | None = None
        self._to_beat = self.baseline

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self._reset()

    def _weights(self) -> dict[str, Tensor]:
        """The loss may learn too."""
        named = self.model._steps.parameters_by_name()
        parameters = {key: x for key, x in named.items() if isinstance(x, Parameter)}
        return {**parameters, **self.model.network.state_dict()}

    def on_value(self, value: float) -> None:
        if self.is_better(value, self.best_value):
            self.best_value, self.best_epoch = value, self.model.progress.epoch
            if self.restore_best_weights:
                self.best_weights = {key: x.detach().clone() for key, x in self._weights().items()}
            folder = self.params["save_dir"]
            if self.save_best_model and folder is not None and not self.params["dry_run"]:
                self.model.save(Path(folder, "best_model"))
        if self.is_better(value, self._to_beat, self.min_delta):
            self._to_beat, self.wait_epoch = value, 0
        else:
            self.wait_epoch += 1
        if self.wait_epoch >= max(self.patience, 1):
            self.stopped_epoch = self.model.progress.epoch
            self.model.stop_training = True

    def on_train_end(self, logs: Any = None) -> None:
        news = []
        if self.stopped_epoch is not None:
            news.append(f"Stopped early: {self.monitor} no longer improves.")
        if self.best_weights:
            weights = self._weights()
            for key, value in self.best_weights.items():
                weights[key].set_value(value)
            news.append(f"Kept the weights with the best {self.monitor}, {self.best_value:.5g}.")
        if news and self.verbose and self.params["verbose"]:
            print(*news)

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._STATE}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self._STATE})
        if self.wait_epoch >= max(self.patience, 1):
            self.model.stop_training = True
        elif self.stopped_epoch is not None:
            self.stopped_epoch, self.model.stop_training = None, False
