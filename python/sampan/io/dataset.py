"""The dataset interface, and datasets made from tensors or from other datasets."""

import bisect
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sampan import _engine
from sampan.framework.checks import checked_count
from sampan.io.batch_path import BatchReader, batch_reader
from sampan.io.shelf import Shelf
from sampan.io.worker_info import own_share
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor


class Indexable(Protocol):
    """All that a loader needs of a dataset, so that a list of samples serves too."""

    def __getitem__(self, index: int, /) -> Any: ...

    def __len__(self) -> int: ...


class Dataset:
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class IterableDataset(Dataset):
    """A stream of samples. A subclass defines `__iter__`; `get_worker_info` lets it use workers."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __getitem__(self, index: int) -> Any:
        raise TypeError(f"{type(self).__name__} is an IterableDataset, which cannot be indexed")

    def __len__(self) -> int:
        # `list` and progress bars ask for the length, and only a TypeError lets them go on.
        raise TypeError(f"{type(self).__name__} is an IterableDataset, which has no length")


def check_indexable(owner: str, dataset: object) -> None:
    """Raise unless `dataset` gives its samples by index."""
    if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__"):
        kind = "the IterableDataset " if isinstance(dataset, IterableDataset) else ""
        raise TypeError(
            f"{owner}: expected a dataset with __getitem__ and __len__, "
            f"but got {kind}{type(dataset).__name__}"
        )


class TensorDataset(Dataset):
    """Sample i is the tuple of row i of each tensor or array: `TensorDataset([inputs, labels])`."""

    def __init__(self, tensors: Sequence[Tensor | NDArray[Any]]) -> None:
        if not isinstance(tensors, list | tuple):
            raise TypeError(
                "TensorDataset: expected one list of tensors, such as [inputs, labels], "
                f"but got {type(tensors).__name__}"
            )
        for position, tensor in enumerate(tensors):
            if not isinstance(tensor, Tensor | np.ndarray):
                raise TypeError(
                    "TensorDataset: expected tensors or NumPy arrays, "
                    f"but item {position} is {type(tensor).__name__}"
                )
        shapes = [list(tensor.shape) for tensor in tensors]
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
            raise ValueError(
                "TensorDataset: expected one or more tensors with the same number of rows, "
                f"but got shapes {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])

    def _batch_reader(self, shelf: Shelf | None) -> BatchReader | None:
        tensors = self.tensors
        if any(isinstance(part, np.ndarray) and part.dtype.kind not in "biuf" for part in tensors):
            return None
        if shelf is not None and (held := shelf.hold(tensors)):
            return lambda indices, seed, positions: _engine.batch_rows(held, indices)
        return lambda indices, seed, positions: [
            part[as_tensor(indices) if isinstance(part, Tensor) else indices] for part in tensors
        ]


class Subset(Dataset):
    """The samples of `dataset` at `indices`, in that order."""

    def __init__(self, dataset: Indexable, indices: Sequence[int] | NDArray[Any] | Tensor) -> None:
        check_indexable("Subset", dataset)
        if isinstance(indices, Tensor):
            indices = indices.numpy()
        if isinstance(indices, np.ndarray) and (
            indices.ndim != 1 or indices.dtype.kind not in "iu"
        ):
            raise TypeError(
                "Subset: expected integer indices of shape [N], "
                f"but got {indices.dtype} of shape {list(indices.shape)}"
            )
        if len(indices) and isinstance(indices[0], bool | np.bool_):
            raise TypeError("Subset: expected integer indices but got a mask; use np.flatnonzero")
        self.dataset = dataset
        self.indices = indices

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "transform" and type(self) is Subset:
            raise AttributeError(
                "Subset: the transform is its dataset's; give each part its own with "
                "random_split(..., transforms=[...]), or take Subset(second, subset.indices)"
            )
        super().__setattr__(name, value)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)

    def _batch_reader(self, shelf: Shelf | None) -> BatchReader | None:
        read = batch_reader(self.dataset, shelf)
        if read is None:
            return None
        if shelf is not None and (every := np.asarray(self.indices)).dtype.kind in "iu":
            every = every.astype(np.int64)
            return lambda indices, seed, positions: read(every[indices], seed, positions)

        def read_chosen(indices: NDArray[Any], seed: int, positions: NDArray[Any]) -> list[Any]:
            chosen = [operator.index(self.indices[index]) for index in indices.tolist()]
            return read(np.array(chosen), seed, positions)

        return read_chosen


def _listed(owner: str, datasets: Iterable[Any]) -> list[Any]:
    if isinstance(datasets, Dataset):
        raise TypeError(f"{owner}: expected a list of datasets, but got {type(datasets).__name__}")
    if not (listed := list(datasets)):
        raise ValueError(f"{owner}: expected at least one dataset, but got none")
    return listed


class ComposeDataset(Dataset):
    """Sample i is one flat tuple of the fields of sample i of each of `datasets`."""

    def __init__(self, datasets: Iterable[Indexable]) -> None:
        self.datasets = _listed("ComposeDataset", datasets)
        for dataset in self.datasets:
            check_indexable("ComposeDataset", dataset)
        lengths = [len(dataset) for dataset in self.datasets]
        if len(set(lengths)) != 1:
            raise ValueError(f"ComposeDataset: expected datasets of one length, but got {lengths}")

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        fields: list[Any] = []
        for dataset in self.datasets:
            sample = dataset[index]
            fields.extend(sample if isinstance(sample, list | tuple) else [sample])
        return tuple(fields)

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset):
    """The samples of each of `datasets` in turn, by index."""

    def __init__(self, datasets: Iterable[Indexable]) -> None:
        self.datasets = _listed("ConcatDataset", datasets)
        for dataset in self.datasets:
            check_indexable("ConcatDataset", dataset)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))
        named = [part for part in map(classes_of, self.datasets) if part]
        if named:
            self.classes = max(named, key=len)
            if other := next((part for part in named if part != self.classes[: len(part)]), None):
                raise ValueError(
                    "ConcatDataset: the labels would not mean the same, as one dataset has the "
                    f"classes {self.classes} and another has {other}"
                )

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"ConcatDataset: index {index} is outside its {len(self)} samples")
        index %= len(self)
        part = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset):
    """The samples of each of the streams `datasets` in turn."""

    def __init__(self, datasets: Iterable[IterableDataset]) -> None:
        self.datasets = _listed("ChainDataset", datasets)
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise TypeError(
                    f"ChainDataset: expected IterableDatasets, but got {type(dataset).__name__}; "
                    "ConcatDataset joins datasets that have an index"
                )

    def __iter__(self) -> Iterator[Any]:
        for dataset in self.datasets:
            yield from own_share(dataset)


def classes_of(dataset: Any) -> list[Any] | None:
    """The names that the labels of a dataset, or of a subset of it, stand for, if it has any."""
    while not hasattr(dataset, "classes") and isinstance(dataset, Subset):
        dataset = dataset.dataset
    return dataset.classes if isinstance(getattr(dataset, "classes", None), list) else None


def batch(
    reader: Callable[[], Iterable[Any]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    """Turn a function that yields samples into one that yields lists of them.

    >>> list(sampan.batch(lambda: range(5), 2)())
    [[0, 1], [2, 3], [4]]
    """
    size = checked_count("batch_size", batch_size)

    def batches() -> Iterator[list[Any]]:
        samples = iter(reader())
        while len(taken := list(itertools.islice(samples, size))) >= (size if drop_last else 1):
            yield taken

    return batches
