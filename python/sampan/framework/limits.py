"""What each element type can hold."""

from __future__ import annotations

import numpy as np

from sampan import _engine
from sampan.framework.dtype import BY_INDEX, FLOATS, DType, DTypeLike, as_dtype


def bits_of(dtype: DType) -> int:
    """Return the bits that one element takes."""
    return 16 if dtype is DType.bfloat16 else np.dtype(dtype.name).itemsize * 8


def is_floating_point(x: _engine.TensorBase) -> bool:
    """Return whether the elements are floats."""
    return BY_INDEX[_engine.dtype_index(x)] in FLOATS


def is_integer(x: _engine.TensorBase) -> bool:
    """Return whether the elements have an integer type. Bool is not one."""
    return BY_INDEX[_engine.dtype_index(x)] not in (*FLOATS, DType.bool)


def is_complex(x: _engine.TensorBase) -> bool:
    """Return whether the elements are complex, which those of no Sampan type are."""
    return BY_INDEX[_engine.dtype_index(x)].name.startswith("complex")


class _Limits:
    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"sampan.{type(self).__name__}({fields})"


class finfo(_Limits):
    """The range and precision of a float type.

    >>> sampan.finfo("bfloat16").eps
    0.0078125
    """

    def __init__(self, dtype: DTypeLike) -> None:
        kind = as_dtype(dtype)
        if kind not in FLOATS:
            raise ValueError(f"finfo: {kind.name} is not a float type; use iinfo")
        # bfloat16 is float32 with fewer digits.
        known = np.finfo(np.dtype("float32" if kind is DType.bfloat16 else kind.name))
        self.eps = 2.0**-7 if kind is DType.bfloat16 else float(known.eps)
        self.max = (2 - self.eps) * 2.0 ** (known.maxexp - 1)
        self.min = -self.max
        self.tiny = self.smallest_normal = float(known.tiny)
        self.resolution = 10.0 ** int(np.log10(self.eps))
        self.bits, self.dtype = bits_of(kind), kind.name


class iinfo(_Limits):
    """The range of an integer type."""

    def __init__(self, dtype: DTypeLike) -> None:
        kind = as_dtype(dtype)
        if kind in (*FLOATS, DType.bool):
            raise ValueError(f"iinfo: {kind.name} is not an integer type")
        known = np.iinfo(kind.name)
        self.min, self.max, self.bits, self.dtype = known.min, known.max, known.bits, kind.name
