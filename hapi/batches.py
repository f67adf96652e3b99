"""From the user's data to the tensors of a step."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sampan.io import DataLoader, Dataset
from sampan.nn import Layer
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor


def as_batches(data: Any, **options: Any) -> Iterable[Any]:
    """Put a dataset in a DataLoader. Anything else is taken to yield batches already."""
    if isinstance(data, np.ndarray | Tensor | Mapping | str) or data is None:
        raise TypeError(
            f"expected a Dataset, a DataLoader or a list of batches but got {type(data).__name__}; "
            "put arrays in a TensorDataset"
        )
    if isinstance(data, Dataset) or not isinstance(data, Iterable):
        return DataLoader(data, **options)
    return data


def count_batches(batches: Any, limit: int | None) -> int | None:
    """Return how many batches a pass will have, if that is known."""
    if not hasattr(batches, "__len__"):
        return limit
    return len(batches) if limit is None else min(len(batches), limit)


def flatten(value: Any) -> list[Any]:
    """Return the items of nested lists and tuples, with arrays as tensors. None has no items."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, np.ndarray):
        return [to_tensor(value)]
    if isinstance(value, list | tuple) and not (value and isinstance(value[0], str)):
        return [item for part in value for item in flatten(part)]
    return [] if value is None else [value]


def count_inputs(network: Layer) -> tuple[int, int | None]:
    """Return the fewest and the most items that `forward` takes."""
    parameters = inspect.signature(network.forward).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    takes_any = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return sum(p.default is p.empty for p in named), None if takes_any else len(named)


def count_samples(items: list[Any]) -> int:
    """Return the size of a batch: the first axis of its first tensor."""
    for item in items:
        if isinstance(item, Tensor) and (shape := item.shape):
            return shape[0]
        if isinstance(item, Mapping):
            return count_samples(flatten(list(item.values())))
    return 1
