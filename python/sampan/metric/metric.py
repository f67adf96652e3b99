"""The base class of metrics."""

import abc
import copy
from typing import Any

from sampan.framework.files import is_plain
from sampan.tensor.tensor import Tensor


class Metric(abc.ABC):
    """`Model` passes each batch's outputs and labels to `compute`, and its results to `update`."""

    # "max" if higher is better, "min" if lower is, and None if the metric does not say.
    direction: str | None = None
    # Attributes that are no state, so that a resumed run keeps them as they were given.
    _settings: tuple[str, ...] = ()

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

    def estimate(self) -> Any:
        """Return the value for a look in the middle of a pass. A costly one may lag a little."""
        return self.accumulate()

    def state_dict(self) -> dict[str, Any]:
        """Return what a pass needs to go on: by default, the attributes that hold plain data."""
        names = [name for name in vars(self) if name not in ("direction", *self._settings)]
        return copy.deepcopy({k: vars(self)[k] for k in names if is_plain(vars(self)[k])})

    def set_state_dict(self, state: dict[str, Any]) -> None:
        """Take back what `state_dict` gave."""
        for name, value in copy.deepcopy(state).items():
            current = getattr(self, name, None)
            if isinstance(current, dict) and isinstance(value, dict):
                # A Counter or a defaultdict comes out of a file as a dict.
                current.clear()
                for key, item in value.items():
                    current[key] = item
            else:
                setattr(self, name, value)
