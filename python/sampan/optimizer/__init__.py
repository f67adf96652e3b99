"""Optimizers. Each but LBFGS updates all its parameters in one pass.

`multi_precision` and `use_multi_tensor` ask for what is always so: parameters and state are at
least float32, and are updated together.
"""

from sampan.optimizer import lr
from sampan.optimizer.adam import Adam, Adamax, AdamW, NAdam, RAdam
from sampan.optimizer.adaptive import Adadelta, Adagrad, RMSProp, Rprop
from sampan.optimizer.layerwise import Lamb, LarsMomentum
from sampan.optimizer.lbfgs import LBFGS
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.sgd import ASGD, SGD, Momentum

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "LarsMomentum",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
    "lr",
]
