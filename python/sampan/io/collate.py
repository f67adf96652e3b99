"""Joining samples into a batch."""

import copy
import numbers
from collections import UserDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sampan
from sampan import _engine
from sampan.device.moving import moved
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor

_NUMERIC = (np.ndarray, int, float, np.generic, numbers.Number)
_SEQUENCES = (list, tuple)
_STRINGS = (str, bytes)
# From this size of a row, saving one copy is worth more than NumPy's quicker loop over rows.
_LARGE_ROW_BYTES = 16384


class Output:
    """Makes the tensors of a batch. A worker has a subclass that sends them instead."""

    def __init__(self, is_gpu: bool = False) -> None:
        self.is_gpu = is_gpu

    def tensor(self, value: NDArray[Any] | Tensor) -> Any:
        """A tensor of the values, on the batch's device."""
        return moved(value, self.is_gpu) if isinstance(value, Tensor) else self._from_array(value)

    def _from_array(self, array: NDArray[Any]) -> Tensor:
        with _engine.DeviceScope(self.is_gpu):
            return sampan.to_tensor(array)

    def stack_arrays(self, rows: Sequence[NDArray[Any]]) -> Any:
        """A tensor of large arrays that have one shape and dtype."""
        first = rows[0]
        dtype = as_tensor(np.empty(0, first.dtype)).dtype
        return _engine.from_rows(dtype, [len(rows), *first.shape], rows)

    def stack_tensors(self, rows: Sequence[Tensor]) -> Any:
        """A tensor of tensors that have one shape."""
        return sampan.stack(list(rows))

    def finish(self, batch: Any) -> Any:
        """`batch` with each numeric array made a tensor, and each plain tuple a list."""
        if isinstance(batch, _SEQUENCES):
            fields = [field if type(field) is str else self.finish(field) for field in batch]
            return batch._make(fields) if hasattr(batch, "_make") else fields
        if isinstance(batch, np.ndarray):
            return batch if batch.dtype.kind in "OSU" else self.tensor(batch)
        if isinstance(batch, Tensor):
            return self.tensor(batch)
        if isinstance(batch, Mapping):
            finished = copy.copy(batch) if isinstance(batch, dict | UserDict) else {}
            for key, field in batch.items():
                finished[key] = self.finish(field)
            return finished
        return batch


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Join samples field by field, through any nesting of tuples, lists and dicts.

    Tensors are stacked into a tensor, and arrays and numbers into an array. Strings stay a list,
    and tuples become lists.
    """
    return collate(batch, None)


def collate(batch: Sequence[Any], output: Output | None) -> Any:
    """The default collation, with large fields written straight to `output` if there is one."""
    if len(batch) == 0:
        raise ValueError("collate: expected at least one sample, but the batch is empty")
    return _collate(batch, "sample", output)


def _are_large_and_alike(values: Sequence[Any]) -> bool:
    first = values[0]
    return (
        getattr(first, "nbytes", 0) >= _LARGE_ROW_BYTES
        and first.dtype.char in "?bBhilefd"
        and first.dtype.isnative
        and all(
            type(value) is np.ndarray and (value.shape, value.dtype) == (first.shape, first.dtype)
            for value in values
        )
    )


def _collate(values: Sequence[Any], field: str, output: Output | None) -> Any:
    first = values[0]
    # The common types come first, as asking an abstract class costs more than a small field.
    if isinstance(first, _SEQUENCES):
        return _collate_sequences(values, field, output)
    if isinstance(first, _STRINGS):
        _check_kind(values, field, _STRINGS)
        return list(values)
    is_tensor = isinstance(first, Tensor)
    if is_tensor or isinstance(first, _NUMERIC):
        _check_kind(values, field, Tensor if is_tensor else _NUMERIC)
        try:
            if is_tensor:
                return (output or Output()).stack_tensors(values)
            if output is not None and _are_large_and_alike(values):
                return output.stack_arrays(values)
            return np.array(values)
        except ValueError as error:
            failure = error
        _check_alike(values, field, "shape", lambda value: list(getattr(value, "shape", ())))
        raise failure
    if isinstance(first, Mapping):
        _check_kind(values, field, Mapping)
        _check_alike(values, field, "keys", set)
        return {
            key: _collate([value[key] for value in values], f"{field}[{key!r}]", output)
            for key in first
        }
    if isinstance(first, Sequence):
        return _collate_sequences(values, field, output)
    hint = "; ToTensor() converts an image" if type(first).__module__.startswith("PIL.") else ""
    raise TypeError(
        f"collate: expected {field} to be a tensor, array, number, string, tuple, list or dict, "
        f"but got {type(first).__name__}{hint}"
    )


def _collate_sequences(values: Sequence[Any], field: str, output: Output | None) -> list[Any]:
    _check_kind(values, field, (*_SEQUENCES, type(values[0])))
    _check_alike(values, field, "length", len)
    columns = enumerate(zip(*values, strict=True))
    return [_collate(column, f"{field}[{number}]", output) for number, column in columns]


def _check_kind(values: Sequence[Any], field: str, kind: type | tuple[type, ...]) -> None:
    if len(values) == 1 or len(set(map(type, values))) == 1:
        return
    for row, value in enumerate(values):
        if not isinstance(value, kind):
            raise TypeError(
                f"collate: expected one type for {field}, but row 0 of the batch has "
                f"{type(values[0]).__name__} and row {row} has {type(value).__name__}"
            )


def _check_alike(
    values: Sequence[Any], field: str, what: str, describe: Callable[[Any], object]
) -> None:
    found = list(map(describe, values))
    if found.count(found[0]) != len(found):
        row = next(row for row, other in enumerate(found) if other != found[0])
        raise ValueError(
            f"collate: expected the same {what} for {field} throughout, but row 0 of the "
            f"batch has {found[0]} and row {row} has {found[row]}"
        )
