"""Reading a pickle without running code from it."""

import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np

from sampan.framework.plain import PLAIN_KINDS, map_nested


class _DType:
    """Stands for a dtype, whose own `__setstate__` would let a file declare Python objects."""

    def __init__(self, code: str, align: bool = False, copy: bool = False) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in PLAIN_KINDS:
            raise pickle.UnpicklingError(f"it holds an array of {code}, which is not plain data")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands for an array, which a pickle makes empty and then fills."""

    def __init__(self, kind: Any, shape: Any, code: Any) -> None:
        self.array: Any = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, element, is_column_major, data = state
        flat = np.frombuffer(_as_bytes(data), element.dtype)
        self.array = flat.reshape(shape, order="F" if is_column_major else "C")


def _as_bytes(data: str | bytes, encoding: str = "latin1") -> bytes:
    """Python 2 and protocol 2 hold bytes as text."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"it refers to the codec {encoding}, and loading runs no code")
    return data if isinstance(data, bytes) else data.encode("latin1")


def _scalar(element: _DType, data: bytes) -> Any:
    return np.frombuffer(_as_bytes(data), element.dtype)[0] if data else element.dtype.type()


def _look_up_data(text: Any, names: Any = None) -> Any:
    """Paddle pickles a static-graph tensor as `eval("data", {"data": array})`."""
    if text != "data" or not isinstance(names, dict) or not isinstance(names.get("data"), _Array):
        raise pickle.UnpicklingError("it refers to builtins.eval, and loading runs no code")
    return names["data"]


_ALLOWED = {
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.dtype": _DType,
    "collections.OrderedDict": OrderedDict,
    "builtins.tuple": tuple,
    "builtins.bytes": lambda: b"",
    "builtins.eval": _look_up_data,
    "_codecs.encode": _as_bytes,
    "paddle.framework.io_utils._reconstruct_dense_tensor_data": lambda array: array,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        spelling = f"{module}.{name}".replace("._core.", ".core.").replace(
            "__builtin__", "builtins"
        )
        if spelling == "numpy.ndarray":
            return None
        if spelling not in _ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and loading runs no code")
        # A pickle can set attributes on what it is given, so it never gets the original.
        return lambda *arguments: _ALLOWED[spelling](*arguments)  # type: ignore[operator]


def _resolved(value: Any) -> Any:
    if isinstance(value, _Array):
        return value.array
    return value.dtype if isinstance(value, _DType) else value


def read_plain_pickle(file: IO[bytes]) -> Any:
    """Build plain data and read-only arrays of it, and refuse every other class or function."""
    return map_nested(_PlainUnpickler(file, encoding="latin1").load(), _resolved)
