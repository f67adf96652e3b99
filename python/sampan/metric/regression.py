"""The errors of predicted numbers."""

import abc
import math

import numpy as np

from sampan.framework.dtype import DType
from sampan.metric.pair import PairMetric, holds_one_each
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor


class _MeanError(PairMetric):
    direction = "min"

    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def reset(self) -> None:
        self._total = as_tensor(np.zeros([], np.float64))
        self._count = 0

    @abc.abstractmethod
    def _errors(self, differences: Tensor) -> Tensor: ...

    def _add(self, preds: Tensor, labels: Tensor) -> None:
        if not holds_one_each(preds, labels):
            problem = "it needs one label for each value of the output"
            raise op_error(self._name, problem, output=preds, label=labels)
        differences = preds.astype(DType.float64) - labels.reshape(preds.shape)
        self._total = self._total + self._errors(differences).sum()
        self._count += preds.size

    def accumulate(self) -> float:
        return float(self._total) / self._count if self._count else math.nan


class MAE(_MeanError):
    """The mean of the absolute errors of all elements."""

    def __init__(self, name: str = "mae") -> None:
        super().__init__(name)

    def _errors(self, differences: Tensor) -> Tensor:
        return differences.abs()


class RMSE(_MeanError):
    """The root of the mean of the squared errors of all elements."""

    def __init__(self, name: str = "rmse") -> None:
        super().__init__(name)

    def _errors(self, differences: Tensor) -> Tensor:
        return differences.square()

    def accumulate(self) -> float:
        return math.sqrt(super().accumulate())
