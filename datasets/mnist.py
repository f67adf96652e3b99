"""MNIST, Fashion-MNIST, and the sample of Fashion-MNIST that comes with the package."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sampan.datasets.arguments import AnyPath, choice
from sampan.datasets.download import locate
from sampan.datasets.idx import read_idx
from sampan.datasets.image_datasets import ArrayImages

_FILE_PREFIXES = {"train": "train", "test": "t10k"}


class MNIST(ArrayImages):
    """Handwritten digits: 60,000 'train' and 10,000 'test' pairs of a 28 x 28 grey image and an
    int64 label of shape [1].

    A file whose path is not given comes from the cache, and is downloaded into it if `download`
    allows. `transform` receives a PIL image or, with `backend='cv2'`, a float32 array of 0 to 255;
    that backend also casts the result to the default float dtype.
    """

    _FOLDER = "mnist"
    _starts_as_floats = True

    def __init__(
        self,
        image_path: AnyPath | None = None,
        label_path: AnyPath | None = None,
        mode: str = "train",
        transform: Callable[[Any], Any] | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self.mode = choice(self, "mode", mode, _FILE_PREFIXES)
        self.image_path = locate(image_path, f"{self._FOLDER}/{self.mode}-images", download)
        self.label_path = locate(label_path, f"{self._FOLDER}/{self.mode}-labels", download)
        images, labels = read_idx(self.image_path, rank=3), read_idx(self.label_path, rank=1)
        if len(images) != len(labels):
            raise ValueError(
                f"{type(self).__name__}: expected a label for each image, but {self.image_path} "
                f"has {len(images)} images and {self.label_path} has {len(labels)} labels"
            )
        super().__init__(images, labels.astype(np.int64).reshape(-1, 1), transform, backend)

    @property
    def images(self) -> NDArray[np.float32]:
        """The pixels as float32 [N, 784], from 0 to 255. They can be edited or replaced."""
        # Bytes take a quarter of the memory, so they are kept until someone asks for floats.
        self._pixels = self._pixels.astype(np.float32, copy=False)
        return self._pixels.reshape(-1, self._pixels.shape[1] * self._pixels.shape[2])

    @images.setter
    def images(self, images: ArrayLike) -> None:
        self._pixels = np.ascontiguousarray(images).reshape(-1, *self._pixels.shape[1:])

    @property
    def labels(self) -> NDArray[np.int64]:
        """The labels as int64 [N, 1]. They can be edited or replaced."""
        return self._labels

    @labels.setter
    def labels(self, labels: ArrayLike) -> None:
        self._labels = np.asarray(labels, np.int64).reshape(-1, 1)


class FashionMNIST(MNIST):
    """Zalando's photos of clothing in ten classes, with the sizes and arguments of `MNIST`."""

    _FOLDER = "fashion-mnist"


class FashionMNISTSample(MNIST):
    """5,000 'train' and 1,000 'test' images of Fashion-MNIST, a tenth from each class.

    It comes with the package, for demos and tests; scores on it are not those of the full set.
    The data is copyright 2017 Zalando SE, under the MIT licence.
    """

    def __init__(
        self,
        mode: str = "train",
        transform: Callable[[Any], Any] | None = None,
        backend: str | None = None,
    ) -> None:
        folder = Path(__file__).with_name("fashion_sample")
        prefix = _FILE_PREFIXES[choice(self, "mode", mode, _FILE_PREFIXES)]
        images = folder / f"sample-{prefix}-images-idx3-ubyte.gz"
        labels = folder / f"sample-{prefix}-labels-idx1-ubyte.gz"
        super().__init__(images, labels, mode, transform, False, backend)
