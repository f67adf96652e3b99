"""From the user's data to the tensors of a step."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sampan.io import DataLoader, Dataset, Subset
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


def class_names(data: Any) -> list[str] | None:
    """Return the `classes` of a model, of a dataset, or of the dataset behind a loader."""
    while not hasattr(data, "classes") and isinstance(data, DataLoader | Subset):
        data = data.dataset
    classes = getattr(data, "classes", None)
    return list(map(str, classes)) if isinstance(classes, list) else None


def require_same_classes(train_data: Any, eval_data: Any) -> None:
    """Each folder numbers its own classes, so a missing one would shift the labels after it."""
    trained, evaluated = class_names(train_data), class_names(eval_data)
    if trained and evaluated and trained[: len(evaluated)] != evaluated:
        raise ValueError(
            f"the labels would not mean the same: training has the classes {trained} but "
            f"evaluation has {evaluated}; make it with the classes of training, as in "
            "DatasetFolder(root, classes=train.classes)"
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


def count_samples(items: list[Any]) -> int:
    """Return the size of a batch: the first axis of its first tensor."""
    for item in items:
        if isinstance(item, Tensor) and (shape := item.shape):
            return shape[0]
        if isinstance(item, Mapping):
            return count_samples(flatten(list(item.values())))
    return 1
