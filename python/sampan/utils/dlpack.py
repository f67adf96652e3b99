"""Sharing a tensor's memory with NumPy, PyTorch and others, on the host or the GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.device.moving import moved
from sampan.device.places import PlaceLike, claim

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

__all__ = ["from_dlpack", "to_dlpack"]

# The protocol's numbers.
_CPU, _CUDA = 1, 2
_LEGACY_STREAM = 1
_VERSION = (1, 0)


def device_of(x: Tensor) -> tuple[int, int]:
    """Return DLPack's type and number for the device of x."""
    return (_CUDA, _engine.selected_gpu()) if _engine.is_on_gpu(x) else (_CPU, 0)


def lend(
    x: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Return a DLPack capsule. On the GPU, the borrower's `stream` waits for the values."""
    if not x.stop_gradient:
        raise BufferError("a tensor that needs a gradient cannot be shared; share x.detach()")
    wanted = device_of(x) if dl_device is None else tuple(dl_device)
    if wanted not in ((_CPU, 0), (_CUDA, _engine.selected_gpu())):
        raise BufferError(f"__dlpack__: this process has no device {wanted}")
    is_gpu = wanted[0] == _CUDA
    if stream is not None and not (is_gpu and (stream == -1 or stream > 0)):
        allowed = "None, -1 or a stream's number above 0" if is_gpu else "None on the host"
        raise ValueError(f"__dlpack__: expected {allowed} as the stream, but got {stream}")
    shared = _placed(x, is_gpu, copy)
    is_versioned = max_version is not None and max_version[0] >= _VERSION[0]
    return _engine.to_dlpack(shared, stream or _LEGACY_STREAM, is_versioned, shared is not x)


def _placed(x: Tensor, is_gpu: bool, copy: bool | None) -> Tensor:
    if _engine.is_on_gpu(x) == is_gpu:
        return x.clone() if copy else x
    if copy is False:
        raise BufferError("the values are on another device, so they need a copy, but copy=False")
    return moved(x, is_gpu)


def to_dlpack(x: Tensor) -> Any:
    """Return a capsule that one other library may take. Most take the tensor itself."""
    if not isinstance(x, _engine.TensorBase):
        raise TypeError(f"to_dlpack: expected a Tensor but got {type(x).__name__}")
    return lend(x)


def _borrow(source: Any) -> tuple[Tensor, bool]:
    if isinstance(source, _engine.TensorBase):
        return _engine.detach(source), True
    if not hasattr(source, "__dlpack__"):
        return _engine.from_dlpack(source, True)
    kind, number = source.__dlpack_device__()
    options = {}
    if kind == _CUDA:
        claim(f"gpu:{number}")
        options["stream"] = _engine.gpu_stream()
    try:
        capsule = source.__dlpack__(max_version=_VERSION, **options)
    except TypeError:
        # This is how the protocol finds a library that knows no versions.
        capsule = source.__dlpack__(**options)
    return _engine.from_dlpack(capsule, False)


def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """Return a tensor over the memory of another library's array, or of a capsule.

    It is a copy only if `copy` is set, if `device` is another one, or if the array is read-only.
    `copy=False` raises instead.
    """
    tensor, is_writable = _borrow(dlpack)
    if copy is False and not is_writable:
        raise BufferError("from_dlpack: a read-only array needs a copy, but copy=False")
    is_gpu = _engine.is_on_gpu(tensor) if device is None else claim(device)
    return _placed(tensor, is_gpu, copy if is_writable else True)
