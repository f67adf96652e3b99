"""Callbacks, which follow and steer `Model.fit`, `evaluate` and `predict`."""

from sampan.callbacks.callback import Callback
from sampan.callbacks.checkpoint import ModelCheckpoint
from sampan.callbacks.history import History
from sampan.callbacks.progress import ProgBarLogger

__all__ = ["Callback", "History", "ModelCheckpoint", "ProgBarLogger"]
