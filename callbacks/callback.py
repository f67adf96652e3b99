"""The base class of callbacks."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from sampan.aliases import pair_hooks

if TYPE_CHECKING:
    from sampan.hapi.model import Model

Method = TypeVar("Method", bound=Callable[..., None])


def values_of(logs: dict[str, Any]) -> dict[str, Any]:
    """Return the losses and metrics in `logs`. Several losses become their sum and `loss_<i>`."""
    values = {name: value for name, value in logs.items() if name not in ("step", "batch_size")}
    if (losses := values.pop("loss", None)) is None:
        return values
    parts = {f"loss_{i}": loss for i, loss in enumerate(losses)} if len(losses) > 1 else {}
    return {"loss": sum(losses), **parts, **values}


def runs_ahead(on_update: Method) -> Method:
    """Mark an `on_update` that need not wait for a GPU to confirm the update."""
    vars(on_update)["runs_ahead"] = True
    return on_update


class Callback:
    """Override the hooks that you need. Epochs and steps count from zero.

    After a batch or a pass, `logs` holds `loss` (a list with each loss's mean over the samples so
    far), each named loss and metric so far, `step` and `batch_size`. Every call gets a dict of its
    own. Set `self.model.stop_training = True` to end `fit` after the current update.

    During `fit`, `self.model.history` has the rows so far, and `self.model.progress` the `epoch`
    and the numbers of `batches` and `updates` since the run began.
    """

    model: Model
    params: dict[str, Any]
    # Callbacks are called by rising order, and else as they were listed.
    order = 0

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        pair_hooks(cls)

    def set_model(self, model: Model) -> None:
        """Receive the model, before the first hook."""
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        """Receive the settings likewise.

        They are `epochs` (None outside `fit`), `steps` in a pass (None if unknown), `batch_size`,
        `verbose`, the names of the `metrics`, and their `directions` ("min", "max" or None). `fit`
        adds `save_dir`, whether it `evaluates`, whether it `resumes` and whether it is a `dry_run`,
        which must leave no files.
        """
        self.params = params

    def state_dict(self) -> dict[str, Any]:
        """Return what a resumed run needs, as data for `sampan.save`.

        Without an override, a checkpoint keeps the attributes that hold such data and that have
        changed since `fit` was called.
        """
        return {}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        """Take back what `state_dict` gave. It comes after `on_train_begin`, perhaps twice."""

    def around_fit(self) -> contextlib.AbstractContextManager[object]:
        """Return a context that encloses all of `fit`'s hooks, and is left on an error too."""
        return contextlib.nullcontext()

    def around_eval(self) -> contextlib.AbstractContextManager[object]:
        """Return a context that likewise encloses each evaluation and its hooks."""
        return contextlib.nullcontext()

    def around_predict(self) -> contextlib.AbstractContextManager[object]:
        """Return a context that likewise encloses `predict`."""
        return contextlib.nullcontext()

    def wants_batch(self, hook: str, step: int) -> bool:
        """Return whether to call a batch hook now. Logs that nobody wants are never read."""
        method = getattr(self, hook)
        return getattr(method, "__func__", None) is not getattr(Callback, hook)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Called before an epoch, and again if a run resumes in the middle of it."""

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

    def on_update(self, updates: int) -> None:
        """Called after each update of the weights, with their number so far in the run."""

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


pair_hooks(Callback)
