"""Joining samples into a batch."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import sampan
from sampan.tensor.tensor import Tensor

_NUMERIC = (np.ndarray, int, float, np.generic, numbers.Number)


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Join samples field by field, through any nesting of tuples, lists and dicts.

    Tensors are stacked into a tensor, and arrays and numbers into an array. Strings stay a list,
    and tuples become lists.
    """
    if len(batch) == 0:
        raise ValueError("collate: expected at least one sample, but the batch is empty")
    return _collate(batch, "sample")


def to_tensors(batch: Any) -> Any:
    """`batch` with each numeric array made a tensor, and each tuple a list."""
    if isinstance(batch, np.ndarray):
        return batch if batch.dtype.kind in "OSU" else sampan.to_tensor(batch)
    if isinstance(batch, list | tuple):
        return [to_tensors(field) for field in batch]
    if isinstance(batch, Mapping):
        return {key: to_tensors(field) for key, field in batch.items()}
    return batch


def _collate(values: Sequence[Any], field: str) -> Any:
    first = values[0]
    if isinstance(first, str | bytes):
        _check_kind(values, field, (str, bytes))
        return list(values)
    if isinstance(first, Tensor):
        _check_kind(values, field, Tensor)
        _check_alike(values, field, "shape", lambda value: value.shape)
        return sampan.stack(list(values))
    if isinstance(first, _NUMERIC):
        _check_kind(values, field, _NUMERIC)
        _check_alike(values, field, "shape", lambda value: list(getattr(value, "shape", ())))
        return np.array(values)
    if isinstance(first, Mapping):
        _check_kind(values, field, Mapping)
        _check_alike(values, field, "keys", set)
        return {
            key: _collate([value[key] for value in values], f"{field}[{key!r}]") for key in first
        }
    if isinstance(first, Sequence):
        _check_kind(values, field, (tuple, list, type(first)))
        _check_alike(values, field, "length", len)
        columns = zip(*values, strict=True)
        return [_collate(column, f"{field}[{number}]") for number, column in enumerate(columns)]
    hint = "; ToTensor() converts an image" if type(first).__module__.startswith("PIL.") else ""
    raise TypeError(
        f"collate: expected {field} to be a tensor, array, number, string, tuple, list or dict, "
        f"but got {type(first).__name__}{hint}"
    )


def _check_kind(values: Sequence[Any], field: str, kind: type | tuple[type, ...]) -> None:
    for row, value in enumerate(values):
        if not isinstance(value, kind):
            raise TypeError(
                f"collate: expected one type for {field}, but row 0 of the batch has "
                f"{type(values[0]).__name__} and row {row} has {type(value).__name__}"
            )


def _check_alike(
    values: Sequence[Any], field: str, what: str, describe: Callable[[Any], object]
) -> None:
    expected = describe(values[0])
    for row, found in enumerate(map(describe, values)):
        if found != expected:
            raise ValueError(
                f"collate: expected the same {what} for {field} throughout, but row 0 of the "
                f"batch has {expected} and row {row} has {found}"
            )
