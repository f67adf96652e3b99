"""Saving during training."""

import copy
import os
import tempfile
from pathlib import Path
from typing import Any

from sampan.callbacks.callback import Callback


class ModelCheckpoint(Callback):
    """Saves `save_dir/<epoch>` every `save_freq` epochs, and `save_dir/final` at the end."""

    def __init__(self, save_freq: int = 1, save_dir: str | os.PathLike[str] | None = None) -> None:
        if save_freq < 1:
            raise ValueError(f"save_freq must be at least 1, not {save_freq}")
        self.save_freq = save_freq
        self.save_dir = save_dir

    def on_train_begin(self, logs: Any = None) -> None:
        # A folder that cannot be written must fail before the work, not after it.
        if self.save_dir is not None:
            folder = Path(self.save_dir).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.save_dir is not None and epoch % self.save_freq == 0:
            self.model.save(Path(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Any = None) -> None:
        if self.save_dir is not None:
            self.model.save(Path(self.save_dir, "final"))


def with_checkpoint(
    callbacks: list[Callback], save_freq: int, save_dir: str | os.PathLike[str]
) -> list[Callback]:
    """Return the callbacks with one that saves to this folder: the user's, if that names none."""
    for position, callback in enumerate(callbacks):
        if isinstance(callback, ModelCheckpoint) and callback.save_dir is None:
            placed = copy.copy(callback)
            placed.save_dir = save_dir
            return [*callbacks[:position], placed, *callbacks[position + 1 :]]
    return [*callbacks, ModelCheckpoint(save_freq, save_dir)]
