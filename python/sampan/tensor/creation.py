"""New tensors. Without a `dtype`, they have the default float type."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import PlaceLike, beside, claim, on_host
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.tensor.arguments import Integers, Operand, integers, number, op_error

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from sampan.tensor.tensor import Tensor

_WIDER = {"uint16": np.int32, "uint32": np.int64}


def _from_array(array: NDArray[Any]) -> Tensor:
    if array.dtype.kind == "u" and array.itemsize > 1:
        if array.itemsize == 8 and array.size and array.max() >= 2**63:
            raise ValueError(f"to_tensor: {array.max()} does not fit in int64")
        array = array.astype(_WIDER.get(array.dtype.name, np.int64))
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return _engine.from_numpy(array)


def _has_own_type(data: Any) -> bool:
    if not isinstance(data, list | tuple):
        return hasattr(data, "__array__")
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, _engine.TensorBase)


def to_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Copy a number, nested lists, an array or a tensor into a new tensor without history.

    Arrays and tensors keep their type. Python floats, and lists of floats or of float arrays, take
    the default float type. Python integers take int64. Without a `place`, the copy is on the
    default device.
    """
    if place is not None:
        with _engine.DeviceScope(claim(place)):
            return to_tensor(data, dtype, None, stop_gradient)
    if isinstance(data, _engine.TensorBase):
        source, is_gpu = _engine.detach(data), _engine.gpu_is_default()
        stays = _engine.is_on_gpu(source) == is_gpu
        tensor = _engine.clone(source) if stays else _engine.to_device(source, is_gpu)
    else:
        array = np.asarray(data)
        if dtype is None and array.dtype.kind == "f" and not _has_own_type(data):
            dtype = as_dtype(None)
        if dtype is DType.float32 and array.dtype == np.float64:
            # The commonest conversion needs no op, and then half the bytes travel.
            with np.errstate(over="ignore"):
                array = array.astype(np.float32)
        tensor = _from_array(array)
    if dtype is not None:
        tensor = _engine.cast(tensor, as_dtype(dtype))
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


def as_tensor(data: Any) -> Tensor:
    """Return a tensor as it is, and other data on the host, to join the operands of an op."""
    if isinstance(data, _engine.TensorBase):
        return data  # type: ignore[return-value]
    with on_host():
        return to_tensor(data)


def placed(tensor: Tensor, device: PlaceLike | None, requires_grad: bool) -> Tensor:
    """Apply the keywords that the functions which make tensors share."""
    if device is not None:
        tensor = _engine.to_device(tensor, claim(device))
    if requires_grad:
        tensor.stop_gradient = False
    return tensor


def full(
    shape: Integers,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor with one value everywhere."""
    wanted = as_dtype(dtype, DType.bool if isinstance(fill_value, bool) else None)
    return placed(_engine.full(integers(shape), fill_value, wanted), device, requires_grad)


def zeros(
    shape: Integers,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor of zeros."""
    return placed(_engine.full(integers(shape), 0, as_dtype(dtype)), device, requires_grad)


def ones(
    shape: Integers,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor of ones."""
    return placed(_engine.full(integers(shape), 1, as_dtype(dtype)), device, requires_grad)


def empty(
    shape: Integers,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor to be filled later. It holds zeros, so that runs repeat."""
    return zeros(shape, dtype, device=device, requires_grad=requires_grad)


def full_like(
    x: Tensor,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return one value in the shape of x and, by default, on its device and of its type."""
    return new_full(x, x.shape, fill_value, dtype=dtype, device=device, requires_grad=requires_grad)


def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return zeros in the shape of x and, by default, its type."""
    return new_full(x, x.shape, 0, dtype=dtype, device=device, requires_grad=requires_grad)


def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return ones in the shape of x and, by default, its type."""
    return new_full(x, x.shape, 1, dtype=dtype, device=device, requires_grad=requires_grad)


def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor to be filled later in the shape of x and, by default, its type."""
    return new_full(x, x.shape, 0, dtype=dtype, device=device, requires_grad=requires_grad)


def new_full(
    x: Tensor,
    size: Integers,
    fill_value: Operand,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return one value in a new shape, by default with the type and device of x."""
    with beside(x):
        tensor = _engine.full(integers(size), fill_value, as_dtype(dtype, x.dtype))
    return placed(tensor, device, requires_grad)


def new_zeros(
    x: Tensor,
    size: Integers,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return zeros, by default with the type and device of x."""
    return new_full(x, size, 0, dtype=dtype, device=device, requires_grad=requires_grad)


def new_ones(
    x: Tensor,
    size: Integers,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return ones, by default with the type and device of x."""
    return new_full(x, size, 1, dtype=dtype, device=device, requires_grad=requires_grad)


def new_empty(
    x: Tensor,
    size: Integers,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor to be filled later, by default with the type and device of x."""
    return new_full(x, size, 0, dtype=dtype, device=device, requires_grad=requires_grad)


def count_to(count: int, x: Tensor) -> Tensor:
    """Return 0, 1, ..., count - 1 on the device of x."""
    with beside(x):
        return _engine.iota(count)


def arange(
    start: float | Tensor = 0,
    end: float | Tensor | None = None,
    step: float | Tensor = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Count from `start` up to, but not including, `end`. Whole numbers give int64."""
    first, last, stride = map(number, (0, start, step) if end is None else (start, end, step))
    if stride == 0:
        raise op_error("arange", "the step cannot be zero")
    is_whole = isinstance(first + last + stride, int)
    count = -((first - last) // stride) if is_whole else (last - first) / stride
    if not count < 2**62:
        raise op_error("arange", f"there are too many steps from {first} to {last}")
    values = _engine.iota(math.ceil(max(count, 0)))
    if not is_whole:
        values = _engine.cast(values, DType.float64)
    if (first, stride) != (0, 1):
        values = _engine.multiply_add(values, stride, first)
    values = values.astype(as_dtype(dtype, DType.int64 if is_whole else None))
    return placed(values, device, requires_grad)
