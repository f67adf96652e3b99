"""Short ways to a tensor of one type, and from arrays without a copy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import PlaceLike
from sampan.framework.dtype import DType, DTypeLike
from sampan.tensor.creation import to_tensor, zeros
from sampan.utils.dlpack import from_dlpack

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from sampan.tensor.tensor import Tensor


def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `to_tensor`, but a tensor keeps its history, and is copied only if it must be.

    `copy=True` always copies, and `copy=False` raises where a copy is needed.
    """
    is_tensor = isinstance(obj, _engine.TensorBase)
    tensor: Tensor = obj.to(device, dtype) if is_tensor else to_tensor(obj, dtype, device)
    if tensor is not obj and copy is False:
        raise ValueError("asarray: this needs a copy; from_numpy shares an array's memory")
    if tensor is obj and copy:
        tensor = _engine.clone(tensor)
    if requires_grad and tensor.stop_gradient:
        tensor = tensor.detach().requires_grad_()
    return tensor


def as_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `to_tensor`, which always copies, with other names for the arguments."""
    return to_tensor(data, dtype, device, not requires_grad)


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """Return a tensor on the host that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected an array but got {type(ndarray).__name__}")
    return from_dlpack(ndarray)


def tolist(x: Tensor) -> Any:
    """Return the elements as nested lists of Python numbers."""
    return x.numpy().tolist()


def type_as(x: Tensor, other: Tensor) -> Tensor:
    """Return x in the type of the other tensor."""
    return x.astype(other.dtype)


def _typed(dtype: DType, data: tuple[Any, ...]) -> Tensor:
    if len(data) == 1 and not isinstance(data[0], int):
        return to_tensor(data[0], dtype)
    return zeros(data or [0], dtype)


def BoolTensor(*data: Any) -> Tensor:
    """Copy one list or array into bool values. Integers are instead the shape of zeros."""
    return _typed(DType.bool, data)


def ByteTensor(*data: Any) -> Tensor:
    """Copy one list or array into uint8 values. Integers are instead the shape of zeros."""
    return _typed(DType.uint8, data)


def CharTensor(*data: Any) -> Tensor:
    """Copy one list or array into int8 values. Integers are instead the shape of zeros."""
    return _typed(DType.int8, data)


def ShortTensor(*data: Any) -> Tensor:
    """Copy one list or array into int16 values. Integers are instead the shape of zeros."""
    return _typed(DType.int16, data)


def IntTensor(*data: Any) -> Tensor:
    """Copy one list or array into int32 values. Integers are instead the shape of zeros."""
    return _typed(DType.int32, data)


def LongTensor(*data: Any) -> Tensor:
    """Copy one list or array into int64 values. Integers are instead the shape of zeros."""
    return _typed(DType.int64, data)


def HalfTensor(*data: Any) -> Tensor:
    """Copy one list or array into float16 values. Integers are instead the shape of zeros."""
    return _typed(DType.float16, data)


def BFloat16Tensor(*data: Any) -> Tensor:
    """Copy one list or array into bfloat16 values. Integers are instead the shape of zeros."""
    return _typed(DType.bfloat16, data)


def FloatTensor(*data: Any) -> Tensor:
    """Copy one list or array into float32 values. Integers are instead the shape of zeros."""
    return _typed(DType.float32, data)


def DoubleTensor(*data: Any) -> Tensor:
    """Copy one list or array into float64 values. Integers are instead the shape of zeros."""
    return _typed(DType.float64, data)


def to_bool(x: Tensor) -> Tensor:
    """Return this tensor as bool."""
    return x.astype(DType.bool)


def to_uint8(x: Tensor) -> Tensor:
    """Return this tensor as uint8."""
    return x.astype(DType.uint8)


def to_int8(x: Tensor) -> Tensor:
    """Return this tensor as int8."""
    return x.astype(DType.int8)


def to_int16(x: Tensor) -> Tensor:
    """Return this tensor as int16."""
    return x.astype(DType.int16)


def to_int32(x: Tensor) -> Tensor:
    """Return this tensor as int32."""
    return x.astype(DType.int32)


def to_int64(x: Tensor) -> Tensor:
    """Return this tensor as int64."""
    return x.astype(DType.int64)


def to_float16(x: Tensor) -> Tensor:
    """Return this tensor as float16."""
    return x.astype(DType.float16)


def to_bfloat16(x: Tensor) -> Tensor:
    """Return this tensor as bfloat16."""
    return x.astype(DType.bfloat16)


def to_float32(x: Tensor) -> Tensor:
    """Return this tensor as float32."""
    return x.astype(DType.float32)


def to_float64(x: Tensor) -> Tensor:
    """Return this tensor as float64."""
    return x.astype(DType.float64)
