"""Reading a pickle without running code from it."""

import pickle
from collections import OrderedDict
from typing import Any

import numpy as np

PLAIN_KINDS = "biufcSU"


def _plain_dtype(*arguments: Any) -> Any:
    dtype = np.dtype(*arguments)
    if dtype.kind not in PLAIN_KINDS:
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, which is not plain data")
    return dtype


def _empty_array(kind: Any, shape: Any, code: Any) -> Any:
    return np.empty(0, np.int8)


def _scalar(dtype: Any, data: bytes) -> Any:
    return np.frombuffer(data, dtype)[0] if data else dtype.type()


class PlainUnpickler(pickle.Unpickler):
    """Builds plain data and arrays of it, and refuses every other class or function."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "numpy.core.multiarray._reconstruct": _empty_array,
            "numpy.core.multiarray.scalar": _scalar,
            "numpy.ndarray": None,
            "numpy.dtype": _plain_dtype,
            "collections.OrderedDict": OrderedDict,
            "builtins.tuple": tuple,
            "builtins.bytes": lambda: b"",
            "_codecs.encode": lambda text, encoding: text.encode("latin1"),
        }
        spelling = f"{module}.{name}".replace("._core.", ".core.").replace(
            "__builtin__", "builtins"
        )
        if spelling not in allowed:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and loading runs no code")
        return allowed[spelling]
