"""`save` and `load`, in the format of Paddle's .pdparams and .pdopt files.

A file is one pickle of plain data and arrays. A second pickle, which Paddle does not read, follows
it with our version and with which (name, array) pairs are tensors. Loading calls nothing but a
fixed list of constructors.
"""

import io
import os
import pickle
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from sampan.framework.dtype import DType
from sampan.framework.plain_pickle import PLAIN_KINDS, PlainUnpickler
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

Place: TypeAlias = str | os.PathLike[str] | IO[bytes]

_VERSION = 1
_VERSION_KEY = "sampan_format"
# In a state dict, this entry lists the keys that hold tensors.
_NAMES_KEY = "StructuredToParameterName@@"
_PLAIN = (type(None), bool, int, float, str, bytes)


def _map(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` from the outside in. It returns its argument to go deeper."""
    converted = convert(value)
    if converted is not value:
        return converted
    if isinstance(value, dict):
        return {_map(key, convert): _map(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map(item, convert) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _as_array(tensor: Tensor) -> Any:
    """The format holds bfloat16 as the upper half of float32, in uint16."""
    array = tensor.numpy()
    if tensor.dtype is not DType.bfloat16:
        return array
    return np.asarray(array.view(np.uint32) >> 16, np.uint16)


def _as_tensor(array: Any) -> Tensor:
    if array.dtype != np.uint16:
        return to_tensor(array)
    return to_tensor(np.asarray(array.astype(np.uint32) << 16).view(np.float32), DType.bfloat16)


def _is_pair(value: Any) -> bool:
    """Outside a flat state dict, the format holds a tensor as its name and an array."""
    return isinstance(value, tuple) and [type(item) for item in value] == [str, np.ndarray]


def _stored(value: Any, pairs_are_tensors: list[bool]) -> Any:
    if isinstance(value, Tensor) or _is_pair(value):
        pairs_are_tensors.append(isinstance(value, Tensor))
    if isinstance(value, Tensor):
        return getattr(value, "name", "tensor"), _as_array(value)
    is_array = type(value) is np.ndarray or isinstance(value, np.generic)
    if (
        type(value) in _PLAIN
        or isinstance(value, dict | list | tuple)
        or (is_array and value.dtype.kind in PLAIN_KINDS)
    ):
        return value
    raise TypeError(
        f"save: a {type(value).__name__} could not be loaded again without running code; save "
        "tensors, arrays, numbers, strings, lists and dicts, such as a layer's state_dict()"
    )


def _write(obj: Any, file: IO[bytes], protocol: int) -> None:
    pairs_are_tensors: list[bool] = []
    payload = _map(obj, lambda value: _stored(value, pairs_are_tensors))
    if isinstance(obj, dict) and obj and all(isinstance(value, Tensor) for value in obj.values()):
        names = {key: name for key, (name, _) in payload.items()}
        payload = {key: array for key, (_, array) in payload.items()} | {_NAMES_KEY: names}
    pickle.dump(payload, file, protocol)
    pickle.dump({_VERSION_KEY: _VERSION, "pairs_are_tensors": pairs_are_tensors}, file, protocol)


def save(obj: Any, path: Place, protocol: int = 4) -> None:
    """Write tensors, alone or in dicts and lists with other plain data.

    An existing file is replaced only once the new one is complete.
    """
    if protocol not in (2, 3, 4):
        raise ValueError(f"save: protocol must be 2, 3 or 4, not {protocol}")
    if not isinstance(path, str | os.PathLike):
        _write(obj, path, protocol)
        return
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        # A pipe or a device must not be replaced.
        with target.open("wb") as file:
            _write(obj, file, protocol)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            _write(obj, file, protocol)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _read(file: IO[bytes]) -> tuple[Any, dict[str, Any]]:
    """Return the payload and our trailer, which is empty for Paddle's files."""
    payload = PlainUnpickler(file, encoding="latin1").load()
    trailer = PlainUnpickler(file).load() if file.read(1) and file.seek(-1, io.SEEK_CUR) else {}
    return payload, dict(trailer)


def load(path: Place, *, return_numpy: bool = False) -> Any:
    """Read what `save` or Paddle wrote. With `return_numpy`, tensors come back as arrays."""
    if isinstance(path, str | os.PathLike):
        with open(os.path.expanduser(path), "rb") as file:
            return load(file, return_numpy=return_numpy)
    name = getattr(path, "name", "the data")
    try:
        payload, trailer = _read(path)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"load: {name} is not a whole file of saved tensors: {error}") from error
    if (version := trailer.get(_VERSION_KEY, 0)) > _VERSION:
        raise ValueError(f"load: {name} has format version {version}; upgrade Sampan to read it")

    def restored(array: Any) -> Any:
        tensor = _as_tensor(array)
        return tensor.numpy() if return_numpy else tensor

    if isinstance(payload, dict) and _NAMES_KEY in payload:
        names = payload.pop(_NAMES_KEY)
        return {key: restored(value) if key in names else value for key, value in payload.items()}

    are_tensors = iter(trailer.get("pairs_are_tensors", []))

    def from_pair(value: Any) -> Any:
        return restored(value[1]) if _is_pair(value) and next(are_tensors, True) else value

    return _map(payload, from_pair)
