"""A run's folder of checkpoints, and when the next one is due.

Each is one file, `checkpoints/<updates>.safetensors`, so it appears whole or not at all. The last
one of a run that has ended is renamed to `<updates>-finished.safetensors`.
"""

import contextlib
import datetime
import numbers
import os
import re
import secrets
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from sampan.framework.files import load, save

Interval: TypeAlias = int | datetime.timedelta | None

_VERSION = 1
_KEPT = 2
_DEFAULT_INTERVAL = datetime.timedelta(minutes=5)
_NAME = re.compile(r"(\d+)(-finished)?\.safetensors")


def _updates_of(path: Path) -> int:
    return int(path.stem.removesuffix("-finished"))


class Checkpoints:
    """Use it inside `locked`. `every` is a number of updates or a time."""

    def __init__(self, save_dir: str | os.PathLike[str], every: Interval) -> None:
        every = _DEFAULT_INTERVAL if every is None else every
        is_count = isinstance(every, numbers.Integral) and int(every) >= 1
        if not is_count and not isinstance(every, datetime.timedelta):
            raise ValueError(
                "checkpoint_every must be a number of updates or a datetime.timedelta, "
                f"not {every!r}"
            )
        self.save_dir = Path(save_dir).expanduser().absolute()
        self.folder = self.save_dir / "checkpoints"
        self._every = every
        self.count_from(0)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. A folder that cannot be written fails here, before any work."""
        import filelock

        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise RuntimeError(
                f"another run is using {self.save_dir}; give each run a save_dir of its own"
            ) from None
        with held:
            for partial in self.folder.glob(".*.partial"):
                partial.unlink()
            save({}, probe := self.folder / ".probe")
            probe.unlink()
            yield

    def _files(self) -> list[Path]:
        """From the latest to the earliest."""
        files = [path for path in self.folder.iterdir() if _NAME.fullmatch(path.name)]
        return sorted(files, key=lambda path: (-_updates_of(path), "finished" in path.name))

    def latest_updates(self) -> int | None:
        """Return the number of updates in the latest checkpoint, if there is one."""
        return next(map(_updates_of, self._files()), None)

    def require_no_unfinished_run(self) -> None:
        """Raise if a fresh run would take the place of one."""
        if (files := self._files()) and "finished" not in files[0].name:
            raise FileExistsError(
                f"{self.save_dir} holds an unfinished run, at update {_updates_of(files[0])}. Pass "
                f"resume=True to continue it. To start afresh, choose another save_dir or delete "
                f"{self.folder}"
            )

    def start_fresh(self) -> None:
        """Put an earlier run's checkpoint aside."""
        if not (files := self._files()):
            return
        latest, is_finished = files[0], "finished" in files[0].name
        for path in files[1:]:
            path.unlink()
        name = "previous" if is_finished else f"unfinished-{latest.stem}-{secrets.token_hex(4)}"
        latest.replace(self.folder / f"{name}.safetensors")

    def read(self) -> dict[str, Any] | None:
        """Return the latest checkpoint that is whole, or None if there are none at all."""
        damaged: list[tuple[Path, ValueError]] = []
        for path in self._files():
            try:
                state = load(path)
                version = state["sampan_checkpoint"]
            except (ValueError, KeyError) as error:
                damaged.append((path, ValueError(f"{path} cannot be resumed from: {error}")))
                continue
            if version > _VERSION:
                raise ValueError(f"{path} has checkpoint version {version}; upgrade Sampan")
            for other, problem in damaged:
                other.replace(other.with_suffix(".damaged"))
                warnings.warn(f"{problem}. Resuming from {path.name} instead.", stacklevel=5)
            return dict(state)
        if damaged:
            raise damaged[0][1]
        return None

    def count_from(self, updates: int) -> None:
        """Start the interval."""
        self._updates, self._time = updates, time.monotonic()

    def is_due(self, updates: int) -> bool:
        """Return whether the interval has passed."""
        if isinstance(self._every, datetime.timedelta):
            return time.monotonic() - self._time >= self._every.total_seconds()
        return updates // self._every > self._updates // self._every

    def write(self, updates: int, state: dict[str, Any]) -> None:
        """Save, and only then delete all but the one before."""
        path = self.folder / f"{updates:08}.safetensors"
        save({"sampan_checkpoint": _VERSION, **state}, path)
        earlier = [other for other in self._files() if other != path]
        kept = [other for other in earlier if _updates_of(other) < updates][: _KEPT - 1]
        for other in earlier:
            if other not in kept:
                other.unlink()
        self.count_from(updates)

    def finish(self) -> None:
        """Mark the run as ended, so that a fresh one may use the folder."""
        latest, *earlier = self._files()
        latest.replace(self.folder / f"{_updates_of(latest):08}-finished.safetensors")
        for path in earlier:
            path.unlink(missing_ok=True)
