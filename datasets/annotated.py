"""What the datasets with masks or boxes share."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.arguments import require_callable
from sampan.datasets.packed import PackedPaths
from sampan.io import Dataset

Box = tuple[float, float, float, float]


def transform_steps(transform: Any) -> list[Any]:
    """The transforms inside nested `Compose`s."""
    if not isinstance(getattr(transform, "transforms", None), list):
        return [transform]
    return [step for part in transform.transforms for step in transform_steps(part)]


def require_key(owner: object, transform: Any, key: str) -> None:
    """Refuse a transform that would move the image and leave what `key` names where it was."""
    for step in transform_steps(transform):
        if getattr(step, "moves_pixels", False) and tuple(step.keys[:2]) != ("image", key):
            raise ValueError(
                f"{type(owner).__name__}: {type(step).__name__} would move the image without its "
                f"{key}; give it keys=('image', {key!r})"
            )


@contextlib.contextmanager
def naming_sample(owner: object, index: int, path: str) -> Iterator[None]:
    """Add the sample's index and path to an error."""
    where = f"{type(owner).__name__}: sample {index} is the file {path!r}"
    try:
        yield
    except (IndexError, StopIteration) as error:
        # `for sample in dataset` would take either of these for the end of the data.
        raise RuntimeError(f"{where}: {error!r}") from error
    except Exception as error:
        error.add_note(where)
        raise


class Scene(NamedTuple):
    """An image's path, its width and height as annotated (0 if unknown), and what is in it."""

    path: str
    size: tuple[int, int]
    boxes: list[Box]
    labels: list[int]


class Detection(Dataset):
    """Items of an RGB image, float32 boxes [n, 4] as x1, y1, x2, y2 in pixels, and labels [n].

    `transform` gets and returns all three as a tuple. Boxes without area are left out, and counted
    in `dropped`.
    """

    def __init__(
        self, scenes: Sequence[Scene], classes: list[str], transform: Callable[[Any], Any] | None
    ) -> None:
        require_callable(self, transform=transform)
        self.transform = transform
        self.classes = classes
        self.class_to_idx = {name: index for index, name in enumerate(classes)}
        self._paths = PackedPaths(scene.path for scene in scenes)
        self._sizes = np.array([scene.size for scene in scenes], np.int64)
        boxes = np.array([box for scene in scenes for box in scene.boxes], np.float32)
        boxes = boxes.reshape(-1, 4)
        labels = np.array([label for scene in scenes for label in scene.labels], np.int64)
        owners = np.repeat(np.arange(len(scenes)), [len(scene.boxes) for scene in scenes])
        broken = ~np.isfinite(boxes).all(axis=1) | (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
        if broken.any():
            raise ValueError(
                f"{type(self).__name__}: expected finite boxes with x1 <= x2 and y1 <= y2, but "
                f"{scenes[owners[broken][0]].path!r} has {boxes[broken][0].tolist()}"
            )
        kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        self.dropped = int((~kept).sum())
        if self.dropped:
            warnings.warn(
                f"{type(self).__name__}: left out boxes without area: {self.dropped}, the first in "
                f"{scenes[owners[~kept][0]].path!r}",
                stacklevel=3,
            )
        self._boxes, self._labels = boxes[kept], labels[kept]
        self._starts = np.searchsorted(owners[kept], np.arange(len(scenes) + 1))

    @property
    def transform(self) -> Callable[[Any], Any] | None:
        """What is applied to each (image, boxes, labels)."""
        return self._transform

    @transform.setter
    def transform(self, transform: Callable[[Any], Any] | None) -> None:
        require_key(self, transform, "boxes")
        self._transform = transform

    @property
    def paths(self) -> Sequence[str]:
        """The path of each image."""
        return self._paths

    def annotations(self, index: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """A sample's boxes and labels before any transform, without reading its image."""
        row = range(len(self))[index]
        span = slice(self._starts[row], self._starts[row + 1])
        return self._boxes[span].copy(), self._labels[span].copy()

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Any:
        path = self._paths[index]
        with naming_sample(self, index, path):
            item = _as_annotated(path, tuple(self._sizes[index].tolist())), *self.annotations(index)
            return item if self.transform is None else self.transform(item)


def _as_annotated(path: str, size: tuple[int, ...]) -> Any:
    """Some annotation tools obey EXIF orientation and some do not. The size tells which."""
    from sampan.vision.image import load_image

    image = load_image(path)
    if all(size) and image.size != size:
        image = load_image(path, upright=False)
        if image.size != size:
            raise ValueError(
                f"the boxes were drawn on an image of width and height {size}, "
                f"but the file has {image.size}"
            )
    return image
