"""A look at the samples that a network will get."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sampan.display.sources import private_copy, transform_of
from sampan.display.tiles import Tile, as_pixels, class_name, draw_tiles, is_image
from sampan.io import DataLoader, IterableDataset
from sampan.io.dataset import classes_of
from sampan.io.randomness import Randomness
from sampan.io.sampler import check_count
from sampan.tensor.tensor import Tensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_IMAGE_KEYS = ("image", "images", "img", "pixel_values", "x", "input", "inputs")
_LABEL_KEYS = ("label", "labels", "y", "target", "targets")


def _fields(value: Any) -> list[Any]:
    """The arrays and lists of strings in a sample or a batch. A dict's image and label go first."""
    if isinstance(value, Mapping):
        keys = sorted(value, key=lambda key: (key not in _IMAGE_KEYS, key not in _LABEL_KEYS))
        value = [value[key] for key in keys]
        return [field for part in value for field in _fields(part)]
    if isinstance(value, list | tuple) and not all(isinstance(part, str) for part in value):
        return [field for part in value for field in _fields(part)]
    return [value.numpy() if isinstance(value, Tensor) else np.asarray(value)]


def _is_one_sample(fields: list[Any]) -> bool:
    """Three grey images and three labels are a batch, but a colour image and its label are not."""
    if not fields or not is_image(shape := fields[0].shape):
        return False
    if len(fields) == 1:
        return len(shape) == 3 and 3 in (shape[0], shape[2])
    return bool(fields[1].shape[:1] != shape[:1])


def _rows(batch: Any, count: int) -> list[list[Any]]:
    if _is_one_sample(everything := _fields(batch)):
        return [everything]
    if not (fields := [field for field in everything if field.ndim]):
        raise TypeError(
            f"show_batch: expected a Dataset, a DataLoader or a batch, but got {batch!r:.80}"
        )
    size = len(next((field for field in fields if field.ndim > 2), fields[0]))
    fields = [field for field in fields if len(field) == size]
    return [[np.asarray(field[row]) for field in fields] for row in range(min(size, count))]


def _read(dataset: Any, count: int) -> tuple[list[list[Any]], list[int]]:
    """Samples are not collated, so they may be PIL images and differ in size."""
    samples: list[Any] = []

    def keep(batch: list[Any]) -> int:
        samples.extend(batch)
        return 0

    indices = [0] * count
    options: dict[str, Any] = {"batch_size": count}
    if not isinstance(dataset, IterableDataset):
        indices = random.sample(range(len(dataset)), min(count, len(dataset)))
        options = {"batch_sampler": [indices] * bool(indices)}
    next(iter(DataLoader(dataset, collate_fn=keep, **options)), None)
    return list(map(_fields, samples)), indices


def _first_batch(loader: DataLoader, count: int) -> list[list[Any]]:
    loader = private_copy(loader)
    loader.num_workers = 0
    rows: list[list[Any]] = []
    for batch in loader:
        rows += _rows(batch, count - len(rows)) if loader._is_batched else [_fields(batch)]
        if len(rows) == count:
            break
    return rows


def _caption(label: NDArray[Any], classes: Sequence[Any] | None) -> str:
    if label.size == 1:
        value = label.item()
        if isinstance(value, float) and not (classes and value.is_integer()):
            return f"{value:.4g}"
        return value if isinstance(value, str) else class_name(classes, int(value))
    if label.dtype.kind == "U" or not 0 <= label.min() <= label.max() <= 1:
        return " ".join(f"{n:.3g}" if isinstance(n, float) else str(n) for n in label.tolist())
    # One-hot, mixed or several labels.
    chosen = [n for n in np.argsort(-label.astype(float), kind="stable")[:3] if label[n] >= 0.05]
    return "\n".join(
        class_name(classes, n) + f" {label[n]:.0%}" * int(label[n] < 0.995) for n in chosen
    )


def _tile(fields: list[Any], classes: Sequence[Any] | None, transform: Any) -> Tile:
    images = [field for field in fields if is_image(field.shape)]
    if not images:
        raise ValueError(
            "show_batch: expected each sample to have an image of shape [C, H, W], [H, W, C] or "
            f"[H, W] with 1, 3 or 4 channels, but got {[list(field.shape) for field in fields]}"
        )
    tile = Tile(as_pixels(images[0], transform))
    others = [field for field in fields if field is not images[0] and field.dtype.kind in "biufU"]
    for field, following in zip(others, [*others[1:], None], strict=False):
        if field.squeeze().shape == tile.pixels.shape[:2] and (field == field // 1).all():
            tile.mask = field.squeeze().astype(np.int64)
        elif following is not None and field.shape == (*following.shape, 4) and following.ndim:
            tile.boxes = list(zip(map(int, following), field.tolist(), strict=True))
            return tile
    labels = [field for field in others if field.ndim <= 1 and field.size]
    if label := sorted(labels, key=lambda field: field.dtype.kind == "U")[:1]:
        tile.caption = _caption(label[0], classes)
    return tile


def show_batch(
    data: Any,
    count: int = 12,
    columns: int = 6,
    *,
    classes: Sequence[Any] | None = None,
    transform: Any = None,
    seed: int | None = None,
) -> Figure:
    """Draw `count` images with their class names, masks or boxes, and return the figure.

    `data` is a Dataset, which gives random samples, a DataLoader, which gives the start of a fresh
    epoch, or a batch. `classes` and the `transform` whose normalisation is undone default to the
    dataset's. Each call draws anew unless there is a `seed`. Training's random state and the
    loader's position stay as they were.
    """
    check_count("show_batch", "count", count)
    check_count("show_batch", "columns", columns)
    dataset, indices = None, [0] * count
    is_listed = isinstance(data, list) and all(isinstance(s, list | tuple | Mapping) for s in data)
    with Randomness(random.SystemRandom().getrandbits(63) if seed is None else seed, 0):
        if isinstance(data, DataLoader):
            dataset, rows = data.dataset, _first_batch(data, count)
        elif is_listed and data and any(field.ndim == 4 for field in _fields(data[0])):
            rows = _rows(data[0], count)
        elif isinstance(data, Tensor | np.ndarray | Mapping | str) or (
            not is_listed and (isinstance(data, list | tuple) or not hasattr(data, "__getitem__"))
        ):
            rows = _rows(data, count)
        else:
            dataset, (rows, indices) = data, _read(data, count)
    if not rows:
        raise ValueError("show_batch: the data has no samples")
    classes = classes_of(dataset) if classes is None else list(classes)
    tiles = [
        _tile(fields, classes, transform_of(dataset, index) if transform is None else transform)
        for fields, index in zip(rows, indices, strict=False)
    ]
    return draw_tiles(tiles, classes, columns)
