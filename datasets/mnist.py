"""MNIST, Fashion-MNIST, and the sample of Fashion-MNIST that comes with the package."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

import sampan
from sampan.datasets.download import fetch
from sampan.datasets.idx import read_idx
from sampan.io import Dataset
from sampan.io.batch_path import transform_batch

_FILE_NAMES = {
    "train": ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
    "test": ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
}


def _checked_mode(owner: object, mode: str) -> str:
    if not isinstance(mode, str) or mode.lower() not in _FILE_NAMES:
        raise ValueError(
            f"{type(owner).__name__}: expected mode 'train' or 'test', but got {mode!r}"
        )
    return mode.lower()


class MNIST(Dataset):
    """Handwritten digits: 60,000 'train' and 10,000 'test' pairs of a 28 x 28 grey image and an
    int64 label of shape [1].

    A file whose path is not given comes from the cache, and is downloaded into it if `download`
    allows. `transform` receives a PIL image or, with `backend='cv2'`, a float32 array of 0 to 255;
    that backend also casts the result to the default float dtype.
    """

    _FOLDER = "mnist"
    _URL = "https://dataset.bj.bcebos.com/mnist/"
    _MD5: ClassVar[dict[str, tuple[str, str]]] = {
        "train": ("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"),
        "test": ("9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
    }

    def __init__(
        self,
        image_path: str | os.PathLike[str] | None = None,
        label_path: str | os.PathLike[str] | None = None,
        mode: str = "train",
        transform: Callable[[Any], Any] | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        name = type(self).__name__
        self.mode = _checked_mode(self, mode)
        if backend not in (None, "pil", "cv2"):
            raise ValueError(f"{name}: expected backend 'pil' or 'cv2', but got {backend!r}")
        if transform is not None and not callable(transform):
            raise TypeError(
                f"{name}: expected a callable transform, such as Compose([...]), "
                f"but got {type(transform).__name__}"
            )
        self.transform = transform
        self.backend = backend or "pil"
        self.dtype = sampan.get_default_dtype()
        self.image_path = self._fetch(0, download) if image_path is None else image_path
        self.label_path = self._fetch(1, download) if label_path is None else label_path

        images, labels = read_idx(self.image_path, rank=3), read_idx(self.label_path, rank=1)
        if len(images) != len(labels):
            raise ValueError(
                f"{name}: expected a label for each image, but {self.image_path} has "
                f"{len(images)} images and {self.label_path} has {len(labels)} labels"
            )
        self._pixels: NDArray[Any] = images
        self._labels = labels.astype(np.int64).reshape(-1, 1)

    def _fetch(self, part: int, download: bool) -> Path:
        url = self._URL + _FILE_NAMES[self.mode][part]
        return fetch(url, self._MD5[self.mode][part], self._FOLDER, download)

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

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Any, NDArray[np.int64]]:
        image: Any
        if self.backend == "pil":
            from PIL import Image

            image = Image.fromarray(self._pixels[index].astype(np.uint8))
        else:
            image = self._pixels[index].astype(np.float32)
        if self.transform is not None:
            image = self.transform(image)
        if self.backend == "cv2":
            image = image.astype(self.dtype)
        return image, self._labels[index].copy()

    def _read_batch(self, indices: NDArray[Any]) -> list[Any] | None:
        dtype = np.uint8 if self.backend == "pil" else np.float32
        pixels = self._pixels.take(indices, axis=0).astype(dtype, copy=False)
        images = pixels if self.transform is None else transform_batch(self.transform, pixels)
        if images is None:
            return None
        if self.backend == "cv2":
            images = images.astype(self.dtype, copy=False)
        elif images is pixels:
            # Untransformed, these would be PIL images, which cannot be collated.
            return None
        return [images, self._labels.take(indices, axis=0)]


class FashionMNIST(MNIST):
    """Zalando's photos of clothing in ten classes, with the sizes and arguments of `MNIST`."""

    _FOLDER = "fashion-mnist"
    _URL = "https://dataset.bj.bcebos.com/fashion_mnist/"
    _MD5: ClassVar[dict[str, tuple[str, str]]] = {
        "train": ("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"),
        "test": ("bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
    }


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
        images, labels = _FILE_NAMES[_checked_mode(self, mode)]
        super().__init__(
            folder / f"sample-{images}",
            folder / f"sample-{labels}",
            mode,
            transform,
            False,
            backend,
        )
