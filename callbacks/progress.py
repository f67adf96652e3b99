"""The display of progress."""

import contextlib
import numbers
import time
from collections.abc import Iterator
from typing import Any

from sampan.callbacks.callback import Callback, values_of
from sampan.display.output import as_number, format_number
from sampan.display.screens import Pass, Run, Screen, open_screen


class _Timing:
    """Where the time of a pass goes. Training counts its own waits, in its `progress`."""

    def __init__(self, progress: Any) -> None:
        self.samples = 0
        self._progress = progress
        self._waited_before = 0 if progress is None else progress.data_seconds
        self._between_batches, self._mark = 0.0, time.perf_counter()

    def mark(self, is_begin: bool) -> None:
        """Note the beginning or the end of a batch."""
        earlier, self._mark = self._mark, time.perf_counter()
        self._between_batches += is_begin * (self._mark - earlier)

    def values(self, current: Pass) -> dict[str, str]:
        steps, seconds = max(1, current.done - current.first), current.seconds
        waited = self._between_batches
        if self._progress is not None:
            waited = self._progress.data_seconds - self._waited_before
        return {
            "avg_reader_cost": f"{waited / steps:.5f} sec",
            "avg_batch_cost": f"{seconds / steps:.5f} sec",
            "ips": f"{self.samples / seconds:.1f} samples/sec",
        }


class ProgBarLogger(Callback):
    """Shows a bar with a table and a plot in a notebook, a bar in a terminal, and lines in a file.

    `verbose=0` shows nothing. In a file, 1 gives a line for each pass, and 2 also one every 30
    seconds, or every `log_freq` steps. 3 adds each batch's wait for data, its time in all, and the
    samples per second.
    """

    _screen: Screen | None = None

    def __init__(self, log_freq: int | None = None, verbose: int = 2) -> None:
        if log_freq is not None and not (isinstance(log_freq, numbers.Integral) and log_freq >= 1):
            raise ValueError(f"log_freq must be a whole number of at least 1, not {log_freq!r}")
        if verbose not in (0, 1, 2, 3):
            raise ValueError(f"verbose must be 0, 1, 2 or 3, not {verbose!r}")
        self.log_freq = log_freq
        self.verbose = verbose
        self._timings: list[_Timing] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_screen": None, "_timings": []}

    @contextlib.contextmanager
    def _showing(self, run: Run | None) -> Iterator[None]:
        if not self.verbose:
            yield
            return
        screen = self._screen = open_screen(run)
        try:
            yield
        except BaseException as error:
            if screen.passes:
                # They were read some steps ago.
                screen.passes[-1].values = {}
            screen.close(error)
            raise
        else:
            screen.close(None)
        finally:
            self._screen, self._timings = None, []

    @contextlib.contextmanager
    def _sharing(self, screen: Screen) -> Iterator[None]:
        """An evaluation inside `fit` uses its screen, and is given up if a signal comes."""
        depth = len(screen.passes)
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                del screen.passes[depth:], self._timings[depth:]
            raise

    def around_fit(self) -> contextlib.AbstractContextManager[object]:
        return self._showing(Run(self.model, self.params["epochs"]))

    def around_eval(self) -> contextlib.AbstractContextManager[object]:
        return self._showing(None) if self._screen is None else self._sharing(self._screen)

    around_predict = around_eval

    def wants_batch(self, hook: str, step: int) -> bool:
        is_end = hook.endswith("_end")
        if self._screen is not None:
            self._screen.passes[-1].done = step + is_end
        if self.verbose == 3:
            self._timings[-1].mark(not is_end)
        if getattr(type(self), hook) is not ProgBarLogger._on_batch_end:
            return super().wants_batch(hook, step)
        return self.verbose == 3 or self._is_due()

    def _is_due(self) -> bool:
        if (screen := self._screen) is None or not (screen.redraws or self.verbose > 1):
            return False
        if screen.redraws or self.log_freq is None:
            return time.perf_counter() >= screen.next_draw and self._has_more(screen)
        return screen.passes[-1].done % self.log_freq == 0 and self._has_more(screen)

    @staticmethod
    def _has_more(screen: Screen) -> bool:
        return screen.passes[-1].done != screen.passes[-1].steps

    def _begin(self, title: str, steps: int | None, epoch: int | None = None) -> None:
        if (screen := self._screen) is None:
            return
        progress = None if epoch is None else self.model.progress
        first = 0 if progress is None else progress.step
        screen.passes.append(Pass(title, steps, epoch, first, first))
        self._timings.append(_Timing(progress))
        if screen.redraws and self._is_due():
            screen.draw()

    def _read(self, current: Pass, logs: dict[str, Any]) -> None:
        pairs = ((name, as_number(value)) for name, value in values_of(logs).items())
        current.values = {name: format_number(value) for name, value in pairs if value is not None}
        if self.verbose == 3:
            current.values |= self._timings[-1].values(current)

    def _on_batch_end(self, step: int, logs: Any = None) -> None:
        if self._screen is None:
            return
        self._timings[-1].samples += logs["batch_size"]
        if self._is_due():
            self._read(self._screen.passes[-1], logs)
            self._screen.draw()

    def _on_end(self, logs: Any = None) -> None:
        if (screen := self._screen) is None:
            return
        current = screen.passes[-1]
        self._read(current, logs)
        self._timings.pop()
        screen.end_pass()
        for outer in screen.passes:
            outer.start += current.seconds

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"], epoch)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._on_end(logs)

    def on_eval_begin(self, logs: Any = None) -> None:
        self._begin("Eval", logs["steps"])

    def on_predict_begin(self, logs: Any = None) -> None:
        self._begin("Predict", logs["steps"])

    on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _on_batch_end
    on_eval_end = on_predict_end = _on_end
