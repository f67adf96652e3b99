"""Where a model's time goes."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from sampan.callbacks.callback import Callback
from sampan.display.output import in_notebook, publish
from sampan.profiling.collection import profile


class Profiler(Callback):
    """Times `fit`, `evaluate` or `predict` by layer and by op. It shows tables unless `verbose=0`.

    `report` is the last call's `sampan.runtime.profile`. `trace` names a file for the timeline of
    `trace_batches` batches, which follow `warmup` others.
    """

    # Last, so that other callbacks' work at the end of a batch is not taken for waiting.
    order = 1000

    def __init__(
        self, trace: str | os.PathLike[str] | None = None, warmup: int = 3, trace_batches: int = 5
    ) -> None:
        self.trace = None if trace is None else os.fspath(trace)
        self.report = profile(warmup, trace_batches)
        self._window = warmup, trace_batches
        self._last_hook = self._data_seconds = 0.0

    def state_dict(self) -> dict[str, Any]:
        """Return nothing, since a resumed run is timed afresh."""
        return {}

    @contextlib.contextmanager
    def around_fit(self) -> Iterator[None]:
        """Profile the call. One that is interrupted still leaves its trace."""
        self.report = profile(*self._window)
        self._data_seconds = 0.0
        try:
            with self.report:
                yield
        finally:
            if self.trace is not None and not self.params.get("dry_run"):
                self.report.save_trace(self.trace)
        if self.params["verbose"] and in_notebook():
            publish({"text/plain": self.report.text(), "text/html": self.report.html()})
        elif self.params["verbose"]:
            print(self.report)

    @contextlib.contextmanager
    def around_eval(self) -> Iterator[None]:
        """Keep an evaluation's ops apart from training's."""
        with self.around_fit() if self.report._timer is None else contextlib.nullcontext():
            self._last_hook = self.report._collect()
            self.report._is_evaluating = True
            try:
                yield
            finally:
                self.report._collect()
                self.report._is_evaluating = False

    def around_predict(self) -> contextlib.AbstractContextManager[None]:
        """Treat a prediction as an evaluation."""
        return self.around_eval()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Keep the ops since the last batch, which were not the loader's."""
        self.report._collect()

    def wants_batch(self, hook: str, step: int) -> bool:
        """Note the time here, because the hook itself would add the cost of reading the logs."""
        report = self.report
        if hook == "on_train_batch_begin":
            self._last_hook = report._collect(is_waiting=True)
        elif hook == "on_train_batch_end":
            earlier, self._data_seconds = self._data_seconds, self.model.progress.data_seconds
            report._add_wait(self._data_seconds - earlier, self._last_hook)
            report._end_batch(self._last_hook)
        elif hook.endswith("_begin"):
            self._last_hook = report._end_wait(self._last_hook)
        else:
            self._last_hook = report._end_batch(self._last_hook)
        return False
