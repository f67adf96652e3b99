"""Element types."""

import enum
from typing import Any, TypeAlias

import numpy as np


class DType(enum.Enum):
    """The type of a tensor's elements. Wherever one is expected, its name or NumPy's also works."""

    # The values are the engine's.
    bool = 0
    uint8 = 1
    int8 = 2
    int16 = 3
    int32 = 4
    int64 = 5
    float16 = 6
    bfloat16 = 7
    float32 = 8
    float64 = 9

    def __repr__(self) -> str:
        return f"sampan.{self.name}"

    __str__ = __repr__


DTypeLike: TypeAlias = DType | str | np.dtype[Any] | type

BY_INDEX = tuple(DType)
FLOATS = (DType.float32, DType.float64, DType.float16, DType.bfloat16)

_default = DType.float32


def as_dtype(dtype: Any, default: DType | None = None) -> DType:
    """Return the DType that `dtype` names. None gives `default`, or else the default float type."""
    if dtype is None:
        return default or _default
    if isinstance(dtype, DType):
        return dtype
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    if name not in DType.__members__:
        raise TypeError(f"there is no dtype {name!r}; choose from {', '.join(DType.__members__)}")
    return DType[name]


def get_default_dtype() -> str:
    """Return the name of the type that Python floats and new parameters take."""
    return _default.name


def set_default_dtype(d: DTypeLike) -> None:
    """Choose the float type that Python floats and new parameters take."""
    global _default
    dtype = as_dtype(d)
    if dtype not in FLOATS:
        raise TypeError(f"the default dtype must be a float type, not {dtype.name}")
    _default = dtype
