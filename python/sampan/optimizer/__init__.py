"""Optimizers. Each updates all its parameters in one pass."""

from sampan.optimizer import lr
from sampan.optimizer.adam import Adam, AdamW
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.sgd import SGD, Momentum

__all__ = ["SGD", "Adam", "AdamW", "Momentum", "Optimizer", "lr"]
