"""CIFAR-10 and CIFAR-100."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sampan.datasets.archives import read_members
from sampan.datasets.arguments import AnyPath, choice
from sampan.datasets.download import locate
from sampan.datasets.image_datasets import ArrayImages
from sampan.datasets.samples import Pairs, class_indices
from sampan.framework.plain_pickle import read_plain_pickle

_PLANES = (3, 32, 32)


class Cifar10(ArrayImages):
    """50,000 'train' and 10,000 'test' pairs of a 32 x 32 RGB image and a 0-D int64 label.

    `data_file` is the archive of the Python version, and the other arguments are those of `MNIST`.
    `classes` has the names of the labels.
    """

    _SOURCE = "cifar/10"
    _TRAIN, _TEST, _META = r"data_batch_\d+", "test_batch", r"batches\.meta"
    _LABELS, _NAMES = "labels", "label_names"

    def __init__(
        self,
        data_file: AnyPath | None = None,
        mode: str = "train",
        transform: Callable[[Any], Any] | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self.mode = choice(self, "mode", mode, ("train", "test"))
        self.data_file = locate(data_file, self._SOURCE, download)
        pattern = self._TRAIN if self.mode == "train" else self._TEST
        self.classes: list[str] = []
        batches = []
        for name, content in sorted(read_members(self.data_file, f"{pattern}|{self._META}")):
            try:
                record = _unpickle(content)
                if name.endswith("meta"):
                    self.classes = [_as_text(label) for label in record[self._NAMES]]
                else:
                    pixels = _interleave(record["data"])
                    batches.append((pixels, class_indices(record[self._LABELS], len(pixels))))
            except Exception as error:
                # A damaged pickle can raise nearly any type.
                raise ValueError(f"{self.data_file}: cannot read {name}: {error!r}") from error
        if not batches:
            raise ValueError(
                f"{self.data_file}: expected the Python version of {type(self).__name__}, "
                f"but no member's name matches {pattern}"
            )
        images, labels = map(np.concatenate, zip(*batches, strict=True))
        super().__init__(images, labels, transform, backend)

    @property
    def data(self) -> Sequence[tuple[NDArray[np.uint8], int]]:
        """Pairs of 3,072 bytes, channels first, and a label. It can be replaced, but not edited."""
        pixels = self._pixels

        def planes(index: int) -> NDArray[np.uint8]:
            return np.frombuffer(pixels[index].transpose(2, 0, 1).tobytes(), np.uint8)

        return Pairs(planes, self._labels)

    @data.setter
    def data(self, data: Iterable[tuple[ArrayLike, int]]) -> None:
        pairs = list(data)
        labels = class_indices([label for _, label in pairs], len(pairs))
        self._pixels, self._labels = _interleave([image for image, _ in pairs]), labels


class Cifar100(Cifar10):
    """Images in 100 classes, with the sizes and arguments of `Cifar10`."""

    _SOURCE = "cifar/100"
    _TRAIN, _TEST, _META = "train", "test", "meta"
    _LABELS, _NAMES = "fine_labels", "fine_label_names"


def _unpickle(content: bytes) -> dict[str, Any]:
    record = read_plain_pickle(io.BytesIO(content))
    return {_as_text(key): value for key, value in record.items()}


def _as_text(name: str | bytes) -> str:
    return name.decode("latin1") if isinstance(name, bytes) else name


def _interleave(rows: Any) -> NDArray[Any]:
    return np.ascontiguousarray(np.reshape(rows, (len(rows), *_PLANES)).transpose(0, 2, 3, 1))
