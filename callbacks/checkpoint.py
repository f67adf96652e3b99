"""Saving models during training."""

import os
import re
import secrets
import tempfile
from pathlib import Path
from typing import Any

from sampan.callbacks.monitor import MonitoringCallback, at_least
from sampan.framework.files import load, save

_SUFFIXES = (".pdparams", ".pdopt", ".pdnames")
_LEDGER_VERSION = 1


class ModelCheckpoint(MonitoringCallback):
    """Saves `<epoch>` every `save_freq` epochs and `final` at the end, in `save_dir` or fit's.

    `keep_last` keeps only that many of the epochs' files. With `monitor` or `keep_best`, it saves
    the best evaluations as `best_<monitor>_<updates>`, and epochs only if `keep_last` is given.
    """

    order = 20

    def __init__(
        self,
        save_freq: int = 1,
        save_dir: str | os.PathLike[str] | None = None,
        *,
        monitor: str | None = None,
        mode: str = "auto",
        keep_best: int | None = None,
        keep_last: int | None = None,
    ) -> None:
        ranks = monitor is not None or keep_best is not None or mode != "auto"
        super().__init__((monitor or "loss") if ranks else None, mode)
        self.save_freq = save_freq
        self.save_dir = save_dir
        self.keep_best = 1 if keep_best is None else keep_best
        self.keep_last = 0 if ranks and keep_last is None else keep_last
        at_least("save_freq", save_freq, 1)
        at_least("keep_best", self.keep_best, 1)
        at_least("keep_last", self.keep_last or 0, 0)
        if self.keep_last == 0 and save_freq != 1:
            raise ValueError("save_freq is for the epochs' files; pass keep_last to keep some")
        self._label = re.sub(r"\W", "_", self.monitor or "epochs")
        self._folder: Path | None = None
        self._reset()

    def _reset(self) -> None:
        self._run = secrets.token_hex(8)
        self._epochs: list[int] = []
        # The value at each number of updates, best first.
        self._best: list[tuple[int, float]] = []

    def _best_name(self, updates: int) -> str:
        return f"best_{self._label}_{updates:d}"

    @property
    def best_path(self) -> Path | None:
        """What to give `Model.load` for the best evaluation so far."""
        if self._folder is None or not self._best:
            return None
        return self._folder / self._best_name(self._best[0][0])

    @property
    def best_value(self) -> float | None:
        """The value of that evaluation."""
        return self._best[0][1] if self._best else None

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self._reset()
        self._folder = None
        folder = self.params["save_dir"] if self.save_dir is None else self.save_dir
        if folder is None and self.keep_last is not None:
            raise ValueError("ModelCheckpoint has nowhere to save; pass save_dir to it or to fit")
        if folder is not None and not self.params["dry_run"]:
            self._folder = Path(folder).expanduser().absolute()
            # A folder that cannot be written must fail before the work, not after it.
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
            if self.params["resumes"] and self.save_dir is None:
                # A kill during a save leaves these. No other run can be using fit's folder.
                for partial in self._folder.glob(f".{'[0-9a-f]' * 16}.partial"):
                    partial.unlink()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._folder is None or self.keep_last == 0 or epoch % self.save_freq:
            return
        self.model.save(self._folder / str(epoch))
        if self.keep_last is not None:
            epochs = sorted({*self._epochs, epoch})
            self._epochs = epochs[-self.keep_last :]
            self._drop(self._folder, epochs[: -self.keep_last], [])

    def on_value(self, value: float) -> None:
        updates, best = self.model.progress.updates, dict(self._best)
        last = self._best[-1][1] if len(best) >= self.keep_best else None
        if self._folder is None or not self.is_better(value, best.get(updates, last)):
            return
        self.model.save(self._folder / self._best_name(updates))
        best[updates] = value
        ranked = sorted(best.items(), key=lambda item: (self.cost(item[1]), item[0]))
        self._best = ranked[: self.keep_best]
        self._drop(self._folder, [], [updates for updates, _ in ranked[self.keep_best :]])

    def on_train_end(self, logs: Any = None) -> None:
        if self._folder is not None:
            self.model.save(self._folder / "final")

    def _ledger(self, folder: Path) -> Path:
        return folder / f".kept_{self._label}"

    def _drop(self, folder: Path, epochs: list[int], best: list[int]) -> None:
        """Note which files are ours and which are to go, and only then delete those."""
        kept, dropped = [self._epochs, self._best], [epochs, best]
        ledger = {"version": _LEDGER_VERSION, "run": self._run, "kept": kept, "dropped": dropped}
        save(ledger, self._ledger(folder))
        for name in [*(f"{epoch:d}" for epoch in epochs), *map(self._best_name, best)]:
            for suffix in _SUFFIXES:
                (folder / f"{name}{suffix}").unlink(missing_ok=True)

    def state_dict(self) -> dict[str, Any]:
        """Return only the run's mark. Files change after a checkpoint, so a ledger lists them."""
        return {"run": self._run}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self._run = state["run"]
        if self._folder is None or not (path := self._ledger(self._folder)).exists():
            return
        ledger = load(path)
        if ledger["version"] > _LEDGER_VERSION:
            raise ValueError(f"{path} has version {ledger['version']}; upgrade Sampan")
        if ledger["run"] == self._run:
            self._epochs, self._best = ledger["kept"]
            self._drop(self._folder, *ledger["dropped"])
