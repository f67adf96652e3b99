"""Looking into the user's datasets and loaders without disturbing them."""

import bisect
import copy
import os
from typing import Any

from sampan.io import ConcatDataset, DataLoader, Subset


def private_copy(loader: DataLoader) -> DataLoader:
    """A loader of the same dataset, with its own position, sampler and workers."""
    twin = copy.copy(loader)
    twin.batch_sampler = copy.deepcopy(loader.batch_sampler, {id(loader.dataset): loader.dataset})
    twin._resumes = False
    return twin


def _origin(dataset: Any, index: int) -> tuple[Any, int]:
    """The dataset below any subsets and concatenations that holds a sample, and its index there."""
    while isinstance(dataset, Subset | ConcatDataset):
        index %= len(dataset)
        if isinstance(dataset, Subset):
            dataset, index = dataset.dataset, dataset.indices[index]
        else:
            part = bisect.bisect_right(dataset.cumulative_sizes, index)
            dataset, index = dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part]
    return dataset, index


def transform_of(dataset: Any, index: int) -> Any:
    """The transform that made a sample, if its dataset keeps one under a usual name."""
    while dataset is not None:
        for holder in (dataset, dataset := _origin(dataset, index)[0]):
            for name in ("transform", "transforms"):
                if callable(transform := getattr(holder, name, None)):
                    return transform
        dataset, index = getattr(dataset, "dataset", None), 0
    return None


def path_of(dataset: Any, index: int) -> str | None:
    """A sample's file, if its dataset has one for each sample in `paths`, `samples` or `data`."""
    dataset, index = _origin(dataset, index)
    for name in ("paths", "_paths", "samples", "data"):
        entries: Any = getattr(dataset, name, None)
        if hasattr(entries, "__len__") and not hasattr(entries, "keys"):
            entry = entries[index] if len(entries) == len(dataset) else None
            path = entry[0] if isinstance(entry, tuple) and entry else entry
            # `samples` and `data` may hold sentences.
            if isinstance(path, str | os.PathLike) and ("paths" in name or os.path.isfile(path)):
                return os.fspath(path)
    return None
