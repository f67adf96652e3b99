"""From the user's data to the tensors of a step."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from sampan.io import DataLoader, Dataset, Subset
from sampan.nn import Layer
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

Split: TypeAlias = Callable[[Any], tuple[list[Any], list[Any]]]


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


def _class_names(data: Any) -> list[Any] | None:
    while not hasattr(data, "classes") and isinstance(data, DataLoader | Subset):
        data = data.dataset
    return data.classes if isinstance(getattr(data, "classes", None), list) else None


def require_same_classes(train_data: Any, eval_data: Any) -> None:
    """Each folder numbers its own classes, so a missing one would shift the labels after it."""
    trained, evaluated = _class_names(train_data), _class_names(eval_data)
    if trained and evaluated and trained[: len(evaluated)] != evaluated:
        raise ValueError(
            f"the labels would not mean the same: training has the classes {trained} but "
            f"evaluation has {evaluated}; give both the same class folders, even if some are empty"
        )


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


def _count_arguments(function: Callable[..., Any]) -> tuple[int, int]:
    """Return the fewest and the most items that a function or a layer takes."""
    called = function.forward if isinstance(function, Layer) else function
    parameters = inspect.signature(called).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    takes_any = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return sum(p.default is p.empty for p in named), sys.maxsize if takes_any else len(named)


class Splitter:
    """Splits batches into the network's inputs and the labels."""

    def __init__(self, network: Layer, inputs: int | None, labels: int | None) -> None:
        """`inputs` and `labels` are the numbers of specs, if the user gave any."""
        self._network = network
        self._input_specs = inputs
        self._label_specs = labels
        self._inputs_with_labels: int | None = None

    def for_loss(self, loss: Callable[..., Any] | None) -> Split:
        """Optional arguments of `forward` get the items that the labels do not need."""
        labels = self._label_specs
        if labels is None:
            labels = 0 if loss is not None and _count_arguments(loss)[1] == 1 else 1
        fewest, most = self._range()

        def split(batch: Any) -> tuple[list[Any], list[Any]]:
            items = flatten(batch)
            count = self._inputs_with_labels = max(fewest, 1, min(len(items) - labels, most))
            return items[:count], items[count:]

        return split

    def for_prediction(self) -> Split:
        """An item that training took for a label never fills an optional argument."""
        count = self._inputs_with_labels or self._range()[1]
        return lambda batch: (flatten(batch)[:count], [])

    def _range(self) -> tuple[int, int]:
        specs = self._input_specs
        return (specs, specs) if specs else _count_arguments(self._network)


def count_samples(items: list[Any]) -> int:
    """Return the size of a batch: the first axis of its first tensor."""
    for item in items:
        if isinstance(item, Tensor) and (shape := item.shape):
            return shape[0]
        if isinstance(item, Mapping):
            return count_samples(flatten(list(item.values())))
    return 1
