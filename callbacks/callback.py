"""The base class of callbacks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sampan.hapi.model import Model


class Callback:
    """Override the hooks that you need. Epochs and steps count from zero.

    After a batch or a pass, `logs` holds `loss` (a list with each loss's mean over the samples so
    far), each metric's value so far, `step` and `batch_size`. Every call gets a dict of its own.
    Set `self.model.stop_training = True` to end `fit` after the current batch.
    """

    model: Model
    params: dict[str, Any]

    def set_model(self, model: Model) -> None:
        """Receive the model, before the first hook."""
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        """Receive `epochs`, `steps`, `batch_size`, `verbose` and `metrics` likewise."""
        self.params = params

    def wants_batch(self, hook: str, step: int) -> bool:
        """Return whether to call a batch hook now. Logs that nobody wants are never read."""
        method = getattr(self, hook)
        return getattr(method, "__func__", None) is not getattr(Callback, hook)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Called before an epoch."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Called after an epoch's last batch, before its evaluation."""

    def on_train_begin(self, logs: Any = None) -> None:
        """Called at the start of `fit`."""

    def on_train_end(self, logs: Any = None) -> None:
        """Called at the end of `fit`."""

    def on_train_batch_begin(self, step: int, logs: Any = None) -> None:
        """Called before each training batch."""

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        """Called after each training batch."""

    def on_eval_begin(self, logs: Any = None) -> None:
        """Called at the start of an evaluation."""

    def on_eval_end(self, logs: Any = None) -> None:
        """Called at the end of an evaluation."""

    def on_eval_batch_begin(self, step: int, logs: Any = None) -> None:
        """Called before each evaluation batch."""

    def on_eval_batch_end(self, step: int, logs: Any = None) -> None:
        """Called after each evaluation batch."""

    def on_predict_begin(self, logs: Any = None) -> None:
        """Called at the start of `predict`."""

    def on_predict_end(self, logs: Any = None) -> None:
        """Called at the end of `predict`."""

    def on_predict_batch_begin(self, step: int, logs: Any = None) -> None:
        """Called before each prediction batch."""

    def on_predict_batch_end(self, step: int, logs: Any = None) -> None:
        """Called after each prediction batch."""
