"""The format of Paddle's .pdparams and .pdopt files.

A file is one pickle of plain data and arrays. A second pickle, which Paddle does not read, follows
it with our version, a checksum, and which (name, array) pairs are tensors.
"""

import pickle
import zlib
from typing import IO, Any

import numpy as np

from sampan.framework.dtype import DType
from sampan.framework.plain import NewerFormat, map_nested, restored_tensor, stored_array
from sampan.framework.plain_pickle import read_plain_pickle
from sampan.tensor.tensor import Tensor

_VERSION = 1
_VERSION_KEY = "sampan_format"
# In a state dict, this entry lists the keys that hold tensors.
_NAMES_KEY = "StructuredToParameterName@@"
# Before protocol 4 a pickle cannot hold 4 GiB of bytes, so a state dict has big tensors in pieces.
_PIECES_KEY = "UnpackBigParamInfor@@"
_PIECE_BYTES = 2**30 - 1


class _Elements:
    """Pickles as the array of a tensor, which is copied only at that moment."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __reduce__(self) -> Any:
        return stored_array(self.tensor).__reduce__()


class _Checksummed:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.checksum = 0

    def write(self, data: bytes) -> int:
        self.checksum = zlib.crc32(data, self.checksum)
        return self.file.write(data)


def _is_pair(value: Any) -> bool:
    """Outside a state dict, the format holds a tensor as its name and an array."""
    return (
        isinstance(value, tuple)
        and len(value) == 2
        and isinstance(value[0], str)
        and isinstance(value[1], np.ndarray)
    )


def _as_state_dict(pairs: dict[Any, Any], tensors: dict[Any, Tensor], protocol: int) -> Any:
    payload = {key: pair[1] if key in tensors else pair for key, pair in pairs.items()}
    for key, tensor in tensors.items():
        width = 2 if tensor.dtype is DType.bfloat16 else np.dtype(tensor.dtype.name).itemsize
        length = _PIECE_BYTES // width
        if protocol < 4 and tensor.size > length:
            flat, starts = tensor.detach().flatten(), range(0, tensor.size, length)
            pieces = {f"{key}@@.{i}": _Elements(flat[s : s + length]) for i, s in enumerate(starts)}
            whole = {"OriginShape": tuple(tensor.shape), "slices": list(pieces)}
            payload.setdefault(_PIECES_KEY, {})[key] = whole
            del payload[key]
            payload |= pieces
    return payload | {_NAMES_KEY: {key: pairs[key][0] for key in tensors}}


def write_paddle(value: Any, file: IO[bytes], protocol: int) -> None:
    """Write plain data, holding a copy of only one tensor at a time."""
    pairs_are_tensors: list[bool] = []

    def stored(item: Any) -> Any:
        if isinstance(item, Tensor) or _is_pair(item):
            pairs_are_tensors.append(isinstance(item, Tensor))
        if isinstance(item, Tensor):
            return getattr(item, "name", "tensor"), _Elements(item)
        return np.asarray(item) if isinstance(item, np.memmap) else item

    payload = map_nested(value, stored)
    if isinstance(value, dict):
        tensors = {key: item for key, item in value.items() if isinstance(item, Tensor)}
        if tensors and len(tensors) == sum(pairs_are_tensors):
            payload = _as_state_dict(payload, tensors, protocol)
    sink = _Checksummed(file)
    pickler = pickle.Pickler(sink, protocol)
    # The memo would keep every tensor's bytes until the end.
    pickler.fast = True
    pickler.dump(payload)
    trailer = {_VERSION_KEY: _VERSION, "crc32": sink.checksum, "tensors": pairs_are_tensors}
    pickle.dump(trailer, file, protocol)


def _read_trailer(file: IO[bytes], origin: int) -> dict[str, Any] | None:
    """Return our trailer once it has vouched for the payload, or None after one of Paddle's."""
    end = file.tell()
    is_ours = _VERSION_KEY.encode() in file.read(40)
    file.seek(end)
    if not is_ours:
        return None
    trailer: dict[str, Any] = read_plain_pickle(file)
    if trailer[_VERSION_KEY] > _VERSION:
        raise NewerFormat(trailer[_VERSION_KEY])
    after, checksum = file.tell(), 0
    file.seek(origin)
    while chunk := file.read(min(end - file.tell(), 2**20)):
        checksum = zlib.crc32(chunk, checksum)
    if checksum != trailer["crc32"]:
        raise ValueError("its checksum is wrong")
    file.seek(after)
    return trailer


def read_paddle(file: IO[bytes], return_numpy: bool) -> Any:
    """Read what `write_paddle` or Paddle wrote."""
    origin = file.tell()
    payload = read_plain_pickle(file)
    trailer = _read_trailer(file, origin)

    def tensor(array: Any, name: str | None = None) -> Any:
        restored = restored_tensor(array, array.dtype == np.uint16, return_numpy)
        if name and not return_numpy:
            restored.name = name
        return np.array(restored) if return_numpy else restored

    def writable(item: Any) -> Any:
        return np.array(item) if isinstance(item, np.ndarray) else item

    if isinstance(payload, dict):
        for key, whole in payload.pop(_PIECES_KEY, {}).items():
            pieces = [payload.pop(piece) for piece in whole["slices"]]
            payload[key] = np.concatenate(pieces).reshape(whole["OriginShape"])
    if isinstance(payload, dict) and _NAMES_KEY in payload:
        names = payload.pop(_NAMES_KEY)
        # Letting go of each array keeps the data in memory only once.
        return {
            key: tensor(payload.pop(key), names[key])
            if key in names
            else map_nested(payload[key], writable)
            for key in list(payload)
        }

    are_tensors = iter(trailer["tensors"] if trailer else [])
    pairs = 0

    def from_pair(item: Any) -> Any:
        nonlocal pairs
        pairs += _is_pair(item)
        return tensor(item[1]) if _is_pair(item) and next(are_tensors, True) else writable(item)

    def from_array(item: Any) -> Any:
        return tensor(item) if isinstance(item, np.ndarray) and item.dtype.kind in "biuf" else item

    loaded = map_nested(payload, from_pair)
    # Where its file has no pairs, Paddle takes every array for a tensor.
    return loaded if trailer or pairs else map_nested(loaded, from_array)
