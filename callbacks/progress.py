"""The display of progress."""

import numbers
import shutil
import sys
import time
from typing import Any

from sampan.callbacks.callback import Callback

_SECONDS_BETWEEN_REDRAWS = 0.25


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_shown, value))
    if not isinstance(value, numbers.Real):
        return str(value)
    return f"{value:.4e}" if 0 < abs(float(value)) <= 1e-3 else f"{value:.4f}"


def _is_watched() -> bool:
    """Whether the output can redraw a line, as a terminal and a notebook can."""
    return sys.stdout.isatty() or type(sys.stdout).__module__.startswith("ipykernel")


class ProgBarLogger(Callback):
    """Shows a bar in a terminal or a notebook, and plain lines in a file.

    `verbose=0` shows nothing. In a file, 1 gives a line for each pass, and 2 also one every
    `log_freq` steps.
    """

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        if log_freq < 1:
            raise ValueError(f"log_freq must be at least 1, not {log_freq}")
        self.log_freq = log_freq
        self.verbose = verbose

    def _begin(self, title: str, steps: int | None) -> None:
        self._title = title
        self._steps = steps
        self._start = self._drawn = time.perf_counter()
        self._width = 0
        self._redraws = _is_watched()

    def wants_batch(self, hook: str, step: int) -> bool:
        if getattr(type(self), hook) is not ProgBarLogger._on_batch_end:
            return super().wants_batch(hook, step)
        return self._is_due(step)

    def _is_due(self, step: int) -> bool:
        if self.verbose == 0 or step + 1 == self._steps:
            return False
        if self._redraws:
            return step == 0 or time.perf_counter() - self._drawn >= _SECONDS_BETWEEN_REDRAWS
        return self.verbose > 1 and (step + 1) % self.log_freq == 0

    def _show(self, logs: dict[str, Any], is_last: bool) -> None:
        self._drawn = time.perf_counter()
        done, seconds = logs["step"] + 1, self._drawn - self._start
        values = [
            f"{name}: {_shown(logs[name])}" for name in self.params["metrics"] if name in logs
        ]
        if not self._redraws:
            count = f"step {done}/{self._steps}" if self._steps else f"step {done}"
            pace = f"{1000 * seconds / done:.1f}ms/step"
            print(" - ".join([self._title, count, *values, pace]), flush=True)
            return
        from tqdm import tqdm

        layout = (
            "{desc} |{bar:20}| {n}/{total} [{elapsed}<{remaining}]"
            if self._steps
            else "{desc} {n} [{elapsed}]"
        )
        plain = not (sys.stdout.encoding or "").lower().startswith("utf")
        bar = tqdm.format_meter(
            done, self._steps or 0, seconds, prefix=self._title, ascii=plain, bar_format=layout
        )
        line = " - ".join([bar, *values])
        if not is_last and sys.stdout.isatty():
            # A line that wraps cannot be redrawn.
            line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:{self._width}}", end="\n" if is_last else "", flush=True)
        self._width = len(line)

    def _on_batch_end(self, step: int, logs: Any = None) -> None:
        if self._is_due(step):
            self._show(logs, False)

    def _on_end(self, logs: Any = None) -> None:
        if self.verbose:
            self._show(logs, True)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        epochs = self.params["epochs"]
        self._begin(f"Epoch {epoch + 1}" + (f"/{epochs}" if epochs else ""), self.params["steps"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._on_end(logs)

    def on_eval_begin(self, logs: Any = None) -> None:
        self._begin("Eval", logs["steps"])

    def on_predict_begin(self, logs: Any = None) -> None:
        self._begin("Predict", logs["steps"])

    on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _on_batch_end
    on_eval_end = on_predict_end = _on_end
