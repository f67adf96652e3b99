"""What the callbacks that send numbers to a dashboard share."""

import abc
import contextlib
import importlib
import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sampan.callbacks.callback import Callback, values_of
from sampan.callbacks.monitor import at_least
from sampan.metric.whole_pass import as_array


def _scalars(group: str, values: dict[str, Any]) -> dict[str, float]:
    scalars = {}
    for name, value in values.items():
        array = as_array(value)
        if array.dtype.kind in "biuf" and array.ndim == 0:
            scalars[f"{group}/{name}"] = float(array)
        elif array.dtype.kind in "biuf" and array.ndim == 1:
            scalars.update({f"{group}/{name}/{i}": float(x) for i, x in enumerate(array)})
    return scalars


class ScalarLogger(Callback, abc.ABC):
    """Logs `train/<name>` every `log_freq` updates, `epoch/<name>` and `eval/<name>`.

    The step is the number of updates. A vector becomes `<name>/<i>`, and a matrix is left out.
    """

    order = 30
    _package: str

    def __init__(self, log_freq: int) -> None:
        at_least("log_freq", log_freq, 1)
        self.log_freq = log_freq
        self._resources: contextlib.ExitStack | None = None
        self._sink: Any = None
        self._last_steps: dict[str, int] = {}

    @abc.abstractmethod
    def _open(self, resources: contextlib.ExitStack) -> Any:
        """Return the sink. This comes after a resumed run's `set_state_dict`."""

    @abc.abstractmethod
    def _send(self, scalars: dict[str, float], step: int) -> None: ...

    @contextlib.contextmanager
    def around_fit(self) -> Iterator[None]:
        try:
            importlib.import_module(self._package)
        except ImportError as error:
            error.add_note(f"{type(self).__name__} needs a package: pip install {self._package}")
            raise
        self._last_steps = {}
        try:
            with contextlib.ExitStack() as resources:
                self._resources = None if self.params["dry_run"] else resources
                yield
        finally:
            self._resources = self._sink = None

    def _is_ready(self) -> bool:
        if self._resources is not None and self._sink is None:
            self._sink = self._open(self._resources)
        return self._sink is not None

    def _log(self, group: str, values: dict[str, Any]) -> None:
        if self._is_ready() and (step := self.model.progress.updates) != self._last_steps.get(
            group
        ):
            self._send(_scalars(group, values), step)
            self._last_steps[group] = step

    def _is_due(self) -> bool:
        return self.model.progress.updates >= self._last_steps.get("train", 0) + self.log_freq

    def wants_batch(self, hook: str, step: int) -> bool:
        is_ours = type(self).on_train_batch_end is ScalarLogger.on_train_batch_end
        if hook == "on_train_batch_end" and is_ours:
            return self._is_due()
        return super().wants_batch(hook, step)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._is_ready()

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        if self._is_due():
            optimizers = self.model.optimizers
            rates = {
                "lr" if len(optimizers) == 1 else f"lr_{name}": optimizer.get_lr()
                for name, optimizer in optimizers.items()
            }
            self._log("train", values_of(logs) | rates)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._log("epoch", {"epoch": epoch, **values_of(logs)})

    def on_eval_end(self, logs: Any = None) -> None:
        self._log("eval", values_of(logs))

    def state_dict(self) -> dict[str, Any]:
        return {"last_steps": dict(self._last_steps)}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self._last_steps = dict(state["last_steps"])


class ScalarFileLogger(ScalarLogger):
    """Appends to one file for each run, which a resumed run cuts back to its checkpoint."""

    # The file's name, with a place for the time.
    _pattern: str

    def __init__(self, log_dir: str | os.PathLike[str] | None = None, log_freq: int = 10) -> None:
        super().__init__(log_freq)
        self.log_dir = log_dir
        self._folder = Path()
        self._started: int | None = None
        self._size = 0

    def on_train_begin(self, logs: Any = None) -> None:
        if self.log_dir is None and self.params["save_dir"] is None:
            name = type(self).__name__
            raise ValueError(f"{name} has nowhere to write; pass it a log_dir or fit a save_dir")
        folder = Path(self.params["save_dir"], "logs") if self.log_dir is None else self.log_dir
        self._folder = Path(folder).expanduser().absolute()
        self._started, self._size = None, 0

    @property
    def _path(self) -> Path:
        return self._folder / self._pattern.format(f"{self._started:d}")

    def _prepare_file(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._started is None:
            self._started = int(time.time())
        elif self._path.exists():
            os.truncate(self._path, min(self._size, self._path.stat().st_size))
            return self._path
        # Dashboards take all files in one folder for one run.
        for file in list(self._folder.glob(self._pattern.format("*"))):
            places = (self._folder / f"earlier_{number}" for number in itertools.count(1))
            taken = self._pattern.format("*")
            place = next(place for place in places if not any(place.glob(taken)))
            place.mkdir(exist_ok=True)
            file.rename(place / file.name)
        return self._path

    def state_dict(self) -> dict[str, Any]:
        if self._sink is not None:
            self._sink.flush()
            with self._path.open("ab") as file:
                os.fsync(file.fileno())
                self._size = file.tell()
        return {**super().state_dict(), "started": self._started, "size": self._size}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        super().set_state_dict(state)
        self._started, self._size = state["started"], state["size"]
