"""Paddle's `samples` and `targets`, over packed paths and an array of labels."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sampan.datasets.arguments import AnyPath
from sampan.datasets.image_datasets import FileImages


class Pairs(Sequence[Any]):
    """A read-only list of (input, label), each made when it is asked for."""

    def __init__(self, read_input: Callable[[int], Any], labels: NDArray[Any]) -> None:
        self._read_input, self._labels = read_input, labels

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return self._read_input(index), self._labels[index].item()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Pairs) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} samples, starting with {self[:3]}>"


def class_indices(labels: ArrayLike, count: int) -> NDArray[np.int64]:
    """`labels` as a new int64 [count]."""
    array = np.asarray(labels)
    if array.shape != (count,) or (count and array.dtype.kind not in "biu"):
        raise ValueError(
            f"expected a whole number as the label of each of {count} samples, "
            f"but got {array.dtype} of shape {list(array.shape)}"
        )
    return array.astype(np.int64)


class ClassifiedFiles(FileImages):
    """Image files with a class index each. Assign to `samples` to filter them."""

    _labels: NDArray[np.int64]

    def _set_classes(self, classes: list[str]) -> None:
        self.classes = classes
        self.class_to_idx = {name: index for index, name in enumerate(classes)}

    @property
    def samples(self) -> Sequence[tuple[str, int]]:
        """The path and class index of each sample. It can be replaced, but not edited."""
        return Pairs(self.paths.__getitem__, self._labels)

    @samples.setter
    def samples(self, samples: Iterable[tuple[AnyPath, int]]) -> None:
        pairs = list(samples)
        labels = class_indices([label for _, label in pairs], len(pairs))
        self._set_files([path for path, _ in pairs], labels)

    @property
    def targets(self) -> NDArray[np.int64]:
        """The class indices as int64 [N]. They can be edited or replaced."""
        return self._labels

    @targets.setter
    def targets(self, targets: ArrayLike) -> None:
        self._labels = class_indices(targets, len(self))
