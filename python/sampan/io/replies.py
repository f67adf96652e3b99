"""How a batch or an error gets from a worker to the loader.

Its tensors go through a slot: memory in a nameless file, which both processes map and use again
and again. That needs no /dev/shm, and nothing can be left behind.
"""

import io
import math
import mmap
import os
import pickle
import struct
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sampan
from sampan.framework.dtype import DType
from sampan.io.collate import Output
from sampan.io.reader import Result
from sampan.tensor.tensor import Tensor

# Before each reply: the number of its pass, and its length. Pass 0 says that the worker is up.
HEADER = struct.Struct("qq")
# A worker's status file has the position being read, then the pass that is still wanted, and from
# here on whatever stacks it has printed.
STATUS_BYTES = 16
_ALIGNMENT = 64


class Slot:
    """The memory for one batch. It grows as needed."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory: Any = b""

    def view(self, offset: int, shape: Sequence[int], dtype: Any) -> NDArray[Any]:
        """An array over the bytes from `offset`."""
        end = offset + math.prod(shape) * np.dtype(dtype).itemsize
        if end > len(self._memory):
            if end > os.fstat(self.descriptor).st_size:
                os.ftruncate(self.descriptor, end + end // 2)
            self._memory = mmap.mmap(self.descriptor, 0)
        return np.ndarray(shape, dtype, self._memory, offset)

    def unmap(self) -> None:
        """Let go of the memory."""
        self._memory = b""


class _Call:
    """Pickles as a call of a method of the unpickler."""

    def __init__(self, method: Any, *arguments: Any) -> None:
        self._reduced = method, arguments

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return self._reduced


def _is_plain(tensor: Tensor) -> bool:
    return type(tensor) is Tensor and tensor.stop_gradient and tensor.dtype is not DType.bfloat16


class SlotOutput(Output):
    """Writes the tensors of one batch to a slot, and stands a note of its place in for each."""

    def __init__(self, slot: Slot) -> None:
        super().__init__()
        self._slot = slot
        self._end = 0

    def _reserve(self, shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[NDArray[Any], _Call]:
        offset = self._end
        view = self._slot.view(offset, shape, dtype)
        self._end += view.nbytes + -view.nbytes % _ALIGNMENT
        return view, _Call(_Unpickler.tensor_at, offset, shape, dtype.str)

    def tensor(self, value: NDArray[Any] | Tensor) -> Any:
        if isinstance(value, Tensor):
            if not _is_plain(value):
                return value
            value = value.numpy()
        if value.size == 0 or value.dtype.kind not in "biuf":
            return super().tensor(value)
        view, note = self._reserve(value.shape, value.dtype)
        view[...] = value
        return note

    def stack_arrays(self, rows: Sequence[NDArray[Any]]) -> Any:
        view, note = self._reserve((len(rows), *rows[0].shape), rows[0].dtype)
        np.stack(rows, out=view)
        return note

    def stack_tensors(self, rows: Sequence[Tensor]) -> Any:
        first = rows[0]
        if first.size < 4096 or not all(
            _is_plain(row) and row.dtype is first.dtype for row in rows
        ):
            return super().stack_tensors(rows)
        view, note = self._reserve((len(rows), *first.shape), first.numpy().dtype)
        for place, row in zip(view, rows, strict=True):
            place[...] = row.numpy()
        return note


class _Pickler(pickle.Pickler):
    """A class that came by value goes back as a number, to become the loader's own class again."""

    classes: Sequence[type]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value in self.classes:
            return _Unpickler.class_number, (self.classes.index(value),)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    slot: Slot
    classes: Sequence[type]

    def tensor_at(self, offset: int, shape: Sequence[int], dtype: str) -> Tensor:
        return sampan.to_tensor(self.slot.view(offset, shape, dtype))

    def class_number(self, number: int) -> type:
        return self.classes[number]

    def find_class(self, module: str, name: str) -> Any:
        if module == __name__ and name.startswith("_Unpickler."):
            return getattr(self, name.partition(".")[2])
        return super().find_class(module, name)


def encode(value: object, classes: Sequence[type]) -> bytes:
    """A reply that carries `value`."""
    file = io.BytesIO()
    pickler = _Pickler(file, pickle.HIGHEST_PROTOCOL)
    pickler.classes = classes
    pickler.dump(value)
    return file.getvalue()


def encode_error(error: Exception, classes: Sequence[type]) -> bytes:
    """A reply that raises `error`. Not every exception survives pickling, so its text goes too."""
    text = "".join(traceback.format_exception(error))
    try:
        return encode([encode(error, classes), text], ())
    except Exception:
        return encode([b"", text], ())


def _load(reply: bytes, slot: Slot, classes: Sequence[type]) -> Any:
    unpickler = _Unpickler(io.BytesIO(reply))
    unpickler.slot, unpickler.classes = slot, classes
    try:
        return unpickler.load()
    finally:
        # The memo holds bound methods, and that cycle would keep the batch until a collection.
        unpickler.memo.clear()


def decode(reply: bytes, slot: Slot, classes: Sequence[type]) -> Result | Exception:
    """What a reply carries. It is a copy, so the slot is free again."""
    value = _load(reply, slot, classes)
    if isinstance(value, Result):
        return value
    pickled, text = value
    in_worker = RuntimeError(f"DataLoader: in a worker process:\n{text}")
    try:
        error: Exception = _load(pickled, slot, classes)
    except Exception:
        return in_worker
    error.__cause__ = in_worker
    return error
