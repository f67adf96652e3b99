"""From the user's data to the tensors of a step."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from sampan import _engine
from sampan.device.moving import moved
from sampan.device.places import place_of
from sampan.framework.dtype import DType
from sampan.hapi.placement import is_on_gpu
from sampan.io import (
    ComposeDataset,
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
)
from sampan.io.dataset import classes_of
from sampan.nn import Layer
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

_ARRAYS = (np.ndarray, Tensor)


def _is_arrays(data: Any) -> bool:
    return isinstance(data, tuple) and any(hasattr(part, "__array__") for part in data)


def is_batched(data: Any) -> bool:
    """Return whether the data yields batches, and not samples."""
    return isinstance(data, Iterable) and not isinstance(data, Dataset) and not _is_arrays(data)


def as_batches(data: Any, network: Layer, **options: Any) -> Iterable[Any]:
    """Put a dataset, or a tuple of arrays, in a DataLoader. Anything else yields batches."""
    if isinstance(data, (*_ARRAYS, Mapping, str)) or data is None or hasattr(data, "iloc"):
        raise TypeError(
            "expected a Dataset such as a TensorDataset, a DataLoader, a list of batches or one "
            f"tuple of arrays such as (x, y), but got {type(data).__name__}"
        )
    options["places"] = place_of(is_on_gpu(network))
    if _is_arrays(data):
        data = TensorDataset(_columns(data, network))
    if isinstance(data, IterableDataset):
        # `fit` asks for shuffling by default, but a stream has only its own order.
        return DataLoader(data, **{**options, "shuffle": False})
    if not is_batched(data):
        return DataLoader(data, **options)
    if not isinstance(data, DataLoader):
        _require_batches(data, options)
    batches: Iterable[Any] = data
    return batches


def _columns(data: tuple[Any, ...], network: Layer) -> list[Any]:
    """NumPy's default float64 is narrowed for a network that has no such weights."""
    floats = {parameter.dtype for parameter in network.parameters()}
    narrows = DType.float32 in floats and DType.float64 not in floats
    columns = []
    for part in data:
        is_nested = isinstance(part, list | tuple) and part and getattr(part[0], "ndim", 0) > 0
        if is_nested and isinstance(part, list):
            raise TypeError(
                "a list of arrays beside an array could be samples or several inputs; "
                "stack the samples into one array, or pass the inputs as (x1, x2, y)"
            )
        for column in part if is_nested else [part]:
            if not isinstance(column, Tensor):
                column = np.asarray(column)
                if column.dtype.kind not in "biuf":
                    raise TypeError(f"expected arrays of numbers, but got one of {column.dtype}")
                if narrows and column.dtype == np.float64:
                    column = column.astype(np.float32)
            columns.append(column)
    return columns


def _require_batches(data: Iterable[Any], options: dict[str, Any]) -> None:
    advice = "for samples, pass a Dataset, a DataLoader, or a tuple of arrays such as (x, y)"
    for name, default in (("batch_size", 1), ("drop_last", False), ("num_workers", 0)):
        if options.get(name, default) != default:
            raise ValueError(
                f"a {type(data).__name__} is taken to yield whole batches, so "
                f"{name}={options[name]} cannot apply; {advice}"
            )
    is_of_arrays = isinstance(data, list) and all(isinstance(part, _ARRAYS) for part in data)
    if is_of_arrays and len({part.ndim for part in data}) > 1:
        shapes = [list(part.shape) for part in data][:4]
        raise ValueError(f"a list is taken to hold batches, but has the shapes {shapes}; {advice}")


@contextlib.contextmanager
def stopping_workers(*sources: Any) -> Iterator[None]:
    """Afterwards, stop the workers of each loader among `sources` that are not persistent."""
    with contextlib.ExitStack() as stack:
        for source in sources:
            if isinstance(source, DataLoader) and not source.persistent_workers:
                stack.enter_context(source._closing())
        yield


def class_names(data: Any) -> list[str] | None:
    """Return the `classes` of a model, of a dataset, or of the dataset behind a loader."""
    classes = classes_of(data.dataset if isinstance(data, DataLoader) else data)
    return None if classes is None else list(map(str, classes))


def require_same_classes(train_data: Any, eval_data: Any) -> None:
    """Each folder numbers its own classes, so a missing one would shift the labels after it."""
    trained, evaluated = class_names(train_data), class_names(eval_data)
    if trained and evaluated and trained[: len(evaluated)] != evaluated:
        raise ValueError(
            f"the labels would not mean the same: training has the classes {trained} but "
            f"evaluation has {evaluated}; make it with the classes of training, as in "
            "DatasetFolder(root, classes=train.classes)"
        )


def count_batches(batches: Any, limit: int | None) -> int | None:
    """Return how many batches a pass will have, if that is known."""
    is_stream = isinstance(batches, DataLoader) and isinstance(batches.dataset, IterableDataset)
    if is_stream or not hasattr(batches, "__len__"):
        return limit
    return len(batches) if limit is None else min(len(batches), limit)


def flatten(value: Any) -> list[Any]:
    """Return the items of nested lists and tuples, with arrays as tensors. None has no items."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, np.ndarray):
        return [to_tensor(value)]
    if isinstance(value, list | tuple) and not (value and isinstance(value[0], str)):
        return [item for part in value for item in flatten(part)]
    return [] if value is None else [value]


def flatten_onto_device(value: Any) -> list[Any]:
    """Return what `flatten` does, with the tensors on the default device."""
    is_gpu = _engine.gpu_is_default()
    return [moved(item, is_gpu) if isinstance(item, Tensor) else item for item in flatten(value)]


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or tuple, nothing for None, and else the value alone."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _first_axis(value: Any) -> int | None:
    if isinstance(value, _ARRAYS):
        return shape[0] if (shape := value.shape) else None
    if isinstance(value, list | tuple | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            if (size := _first_axis(part)) is not None:
                return size
    return None


def count_samples(batch: Any) -> int:
    """Return the size of a batch: the first axis of its first tensor."""
    size = _first_axis(batch)
    return 1 if size is None else size


def describe_data(batches: Any) -> dict[str, Any]:
    """Return what a run must find again in order to resume."""
    if not isinstance(batches, DataLoader):
        return {"number of batches": count_batches(batches, None)}
    sampler = batches.batch_sampler
    return {
        **batches._layout(),
        "number of batches": count_batches(batches, None),
        "sampler": type(getattr(sampler, "sampler", sampler)).__name__,
        "classes": class_names(batches),
        "checksum of the data": _checksum(batches.dataset),
    }


def identify_samples(batches: Any) -> list[int | None] | None:
    """Return a loader's number of samples and their checksum, which batching does not change."""
    if not isinstance(batches, DataLoader):
        return None
    return [batches._layout()["number of samples"], _checksum(batches.dataset)]


def _checksum(dataset: Any) -> int:
    """Of what can be had without reading samples: a split's indices, labels and some rows."""
    parts: list[Any] = []
    if isinstance(dataset, Subset):
        parts = [dataset.indices, _checksum(dataset.dataset)]
    elif isinstance(dataset, ConcatDataset | ComposeDataset):
        parts = [_checksum(part) for part in dataset.datasets]
    elif isinstance(dataset, TensorDataset):
        parts = [column[:: len(dataset) // 64 + 1] for column in dataset.tensors]
    elif isinstance(targets := getattr(dataset, "targets", None), np.ndarray):
        parts = [targets]
    arrays = (np.asarray(part) for part in parts)
    return zlib.crc32(b"".join(array.tobytes() for array in arrays if array.dtype.kind != "O"))
