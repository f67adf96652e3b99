"""Saving during training."""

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
            os.makedirs(self.save_dir, exist_ok=True)
            tempfile.TemporaryFile(dir=self.save_dir).close()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.save_dir is not None and epoch % self.save_freq == 0:
            self.model.save(Path(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Any = None) -> None:
        if self.save_dir is not None:
            self.model.save(Path(self.save_dir, "final"))
