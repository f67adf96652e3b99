"""Oxford's 102 flowers."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sampan.datasets.archives import unpack
from sampan.datasets.arguments import AnyPath, choice
from sampan.datasets.download import locate
from sampan.datasets.image_datasets import FileImages

# Paddle trains on the largest of the published splits, which is the test split.
_SPLITS = {"train": "tstid", "valid": "valid", "test": "trnid"}


class Flowers(FileImages):
    """6,149 'train', 1,020 'valid' and 1,020 'test' pairs of an image and an int64 label [1].

    As in Paddle, labels run from 1 to 102, and 'train' and 'test' are the published splits swapped.
    The other arguments are those of `MNIST`. Reading the two .mat files needs SciPy.
    """

    _ends_as_floats = True

    def __init__(
        self,
        data_file: AnyPath | None = None,
        label_file: AnyPath | None = None,
        setid_file: AnyPath | None = None,
        mode: str = "train",
        transform: Callable[[Any], Any] | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self.mode = choice(self, "mode", mode, _SPLITS)
        super().__init__([], None, transform, backend=backend)
        self.label_file = locate(label_file, "flowers/labels", download)
        self.setid_file = locate(setid_file, "flowers/splits", download)
        self._all_labels = _read_numbers(self.label_file, "labels")
        numbers = _read_numbers(self.setid_file, _SPLITS[self.mode])
        self.data_file = locate(data_file, "flowers/data", download)
        self.data_path = str(unpack(self.data_file))
        self.indexes = numbers

    @property
    def labels(self) -> NDArray[np.int64]:
        """The labels of all three splits, by an image's number less 1. They are read-only."""
        return _read_only(self._all_labels)

    @property
    def indexes(self) -> NDArray[np.int64]:
        """The numbers of this split's images, from 1. They can be replaced, but not edited."""
        return _read_only(self._numbers)

    @indexes.setter
    def indexes(self, indexes: ArrayLike) -> None:
        numbers = np.array(indexes, np.int64)
        paths = [os.path.join(self.data_path, f"jpg/image_{number:05}.jpg") for number in numbers]
        for number, path in zip(numbers, paths, strict=True):
            if not 1 <= number <= len(self._all_labels):
                raise ValueError(f"{self.label_file}: there is no label for image {number}")
            if not os.path.isfile(path):
                raise ValueError(f"{self.data_file}: there is no jpg/{os.path.basename(path)}")
        self._numbers = numbers
        self._set_files(paths, self._all_labels[numbers - 1, None])


def _read_only(array: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.broadcast_to(array, array.shape)


def _read_numbers(path: str, name: str) -> NDArray[np.int64]:
    try:
        from scipy.io import loadmat  # type: ignore[import-untyped]
    except ImportError as error:
        raise ImportError("Flowers reads its labels with SciPy: pip install scipy") from error

    with open(path, "rb") as file:
        try:
            return np.ravel(loadmat(file, variable_names=[name])[name]).astype(np.int64)
        except Exception as error:
            raise ValueError(
                f"{path}: expected a MATLAB file with the array {name!r}: {error!r}"
            ) from error
