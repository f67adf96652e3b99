"""Moving a tensor between devices. Gradients flow back across the move.

A copy to the GPU takes its turn among the GPU's work, so no op can see it unfinished. `blocking`
also makes the caller wait for it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.device.places import CUDAPlace, Place, PlaceLike, claim
from sampan.framework.dtype import DTypeLike, as_dtype

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def moved(x: Tensor, is_gpu: bool) -> Tensor:
    """Return x if it is on the device, and otherwise a copy that is."""
    return x if _engine.is_on_gpu(x) == is_gpu else _engine.to_device(x, is_gpu)


def cpu(x: Tensor) -> Tensor:
    """Return this tensor if it is on the host, and otherwise a copy that is."""
    return moved(x, False)


def cuda(x: Tensor, device_id: int | None = None, blocking: bool = False) -> Tensor:
    """Return this tensor if it is on the GPU, and otherwise a copy that is."""
    return to(x, "gpu" if device_id is None else CUDAPlace(device_id), blocking=blocking)


def _names_a_type(value: Any) -> bool:
    if isinstance(value, str):
        return not value.lower().startswith(("cpu", "gpu", "cuda"))
    return not isinstance(value, Place | None)


def to(
    x: Tensor,
    device: PlaceLike | DTypeLike | Tensor | None = None,
    dtype: DTypeLike | None = None,
    blocking: bool | None = None,
) -> Tensor:
    """Return this tensor on a device, of a type, or both. It is copied only if it must be.

    x.to("gpu"), x.to("float16"), x.to("gpu", "float16"), x.to(other_tensor)
    """
    target: Any = device
    if isinstance(target, _engine.TensorBase):
        other: Any = target
        target, dtype = other.place, other.dtype if dtype is None else dtype
    elif dtype is None and _names_a_type(target):
        target, dtype = None, target
    wanted = as_dtype(dtype, x.dtype)
    result = (x if target is None else moved(x, claim(target))).astype(wanted)
    if blocking:
        _engine.synchronize()
    return result
