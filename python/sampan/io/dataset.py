"""The dataset interface, and datasets made from tensors or from other datasets."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import sampan
from sampan.io.batch_path import read_batch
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

    def _read_batch(self, indices: NDArray[Any]) -> list[Any] | None:
        fields: list[Any] = []
        for tensor in self.tensors:
            if isinstance(tensor, Tensor):
                fields.append(tensor[sampan.to_tensor(indices)])
            elif tensor.dtype.kind in "biuf":
                fields.append(tensor[indices])
            else:
                return None
        return fields


class Subset(Dataset):
    """The samples of `dataset` at `indices`, in that order."""

    def __init__(self, dataset: Indexable, indices: Sequence[int] | NDArray[Any] | Tensor) -> None:
        if isinstance(indices, Tensor):
            indices = indices.numpy()
        if isinstance(indices, np.ndarray) and (
            indices.ndim != 1 or indices.dtype.kind not in "iu"
        ):
            raise TypeError(
                "Subset: expected integer indices of shape [N], "
                f"but got {indices.dtype} of shape {list(indices.shape)}"
            )
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: int) -> Any:
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)

    def _read_batch(self, indices: NDArray[Any]) -> list[Any] | None:
        return read_batch(self.dataset, list(map(self.indices.__getitem__, indices.tolist())))
