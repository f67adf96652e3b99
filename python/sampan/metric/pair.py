"""The base class of metrics that compare one output with one label, as tensors."""

import abc
from typing import Any

from sampan.metric.metric import Metric
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor


def holds_one_each(first: Tensor, second: Tensor) -> bool:
    """Return whether the shapes differ only by axes of one, as [N, 1] and [N] do."""
    left, right = ([x.shape[:1], [size for size in x.shape if size != 1]] for x in (first, second))
    return left == right


class PairMetric(Metric):
    """A subclass may choose the pair among several outputs and labels in `compute`."""

    _name: str

    def name(self) -> str:
        return self._name

    @abc.abstractmethod
    def _add(self, preds: Tensor, labels: Tensor) -> None: ...

    def update(self, preds: Any = None, labels: Any = None, *args: Any) -> None:
        """Take in a batch, as tensors or arrays."""
        if labels is None or args:
            raise ValueError(
                f"{type(self).__name__} takes one output and one label, but got "
                f"{1 + (labels is not None) + len(args)} values; subclass it and return the two "
                "from `compute`"
            )
        self._add(as_tensor(preds).detach(), as_tensor(labels).detach())

    def update_from_tensors(self, *values: Any) -> Any:
        if type(self).update is PairMetric.update:
            return self.update(*values)
        return super().update_from_tensors(*values)
