"""The base class of metrics."""

import abc
from typing import Any

from sampan.tensor.tensor import Tensor


class Metric(abc.ABC):
    """`Model` passes each batch's outputs and labels to `compute`, and its results to `update`."""

    @abc.abstractmethod
    def name(self) -> str | list[str]:
        """Return the name, or a name for each value that `accumulate` returns."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    def compute(self, *args: Any) -> Any:
        """Turn a batch's tensors into those that `update` needs. It runs inside the step."""
        return args

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Take in one batch, as NumPy arrays."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """Return the value, or a list of values, over all batches since `reset`."""

    def update_from_tensors(self, *values: Any) -> Any:
        """Call `update` with the results of `compute` as arrays."""
        return self.update(*(v.numpy() if isinstance(v, Tensor) else v for v in values))

    def record(self, *values: Any) -> None:
        """Take in a batch whose own value nobody needs. A metric may do so without reading it."""
        self.update_from_tensors(*values)
