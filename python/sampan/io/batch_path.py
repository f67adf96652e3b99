"""Reading a whole batch from a built-in dataset, with no Python per sample.

A dataset takes part by defining `_batch_reader` beside its `__getitem__`. The reader gives exactly
what collating the samples would. It is never inherited past a user's `__getitem__`, which must run.
Given a shelf, it serves one pass for the GPU, and may leave the batch's fields there.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sampan.io.shelf import Shelf

# From the indices, the epoch's seed and the samples' positions in the epoch, to the batch's fields.
BatchReader: TypeAlias = Callable[[NDArray[Any], int, NDArray[Any]], list[Any]]


def batch_reader(dataset: object, shelf: Shelf | None = None) -> BatchReader | None:
    """The dataset's reader as things stand now, or None if its samples must be read one by one."""
    owner = next((base for base in type(dataset).__mro__ if "__getitem__" in vars(base)), object)
    make = vars(owner).get("_batch_reader")
    return None if make is None else make(dataset, shelf)


def has_batch_path(dataset: object) -> bool:
    """Whether the dataset has a reader."""
    return batch_reader(dataset) is not None


def read_batch(
    dataset: object, indices: Sequence[Any], seed: int, positions: Sequence[int]
) -> list[Any] | None:
    """The collated fields of the samples at `indices`, or None if there is no batch path."""
    read = batch_reader(dataset)
    return None if read is None else read_with(read, indices, seed, positions)


def read_with(
    read: BatchReader, indices: Sequence[Any], seed: int, positions: Sequence[int]
) -> list[Any] | None:
    """What a reader gives, or None unless the indices are integers."""
    array = np.asarray(indices)
    if array.ndim != 1 or array.dtype.kind != "i":
        return None
    if isinstance(positions, range):
        return read(array, seed, np.arange(positions.start, positions.stop, positions.step))
    return read(array, seed, np.asarray(positions))
