"""Callbacks, which follow and steer `Model.fit`, `evaluate` and `predict`."""

from sampan.callbacks.averaging import WeightAveraging
from sampan.callbacks.callback import Callback
from sampan.callbacks.checkpoint import ModelCheckpoint
from sampan.callbacks.csv_logger import CSVLogger
from sampan.callbacks.early_stopping import EarlyStopping
from sampan.callbacks.history import History
from sampan.callbacks.plateau import ReduceLROnPlateau
from sampan.callbacks.profiler import Profiler
from sampan.callbacks.progress import ProgBarLogger
from sampan.callbacks.schedule import LRScheduler
from sampan.callbacks.tensorboard import TensorBoard
from sampan.callbacks.visualdl import VisualDL
from sampan.callbacks.wandb import WandbCallback

__all__ = [
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "History",
    "LRScheduler",
    "ModelCheckpoint",
    "Profiler",
    "ProgBarLogger",
    "ReduceLROnPlateau",
    "TensorBoard",
    "VisualDL",
    "WandbCallback",
    "WeightAveraging",
]
