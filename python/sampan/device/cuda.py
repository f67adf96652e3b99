"""The NVIDIA GPUs and their memory. Nothing here starts a GPU that is not in use yet.

A `device` is a number, a name like "gpu:0" or a place. None means this process's GPU.
"""

from typing import NamedTuple, TypeAlias

from sampan import _engine
from sampan.device.places import CUDAPlace, PlaceLike, as_place

__all__ = [
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "reset_max_memory_allocated",
    "synchronize",
]

GpuLike: TypeAlias = PlaceLike | int | None


class Properties(NamedTuple):
    """What the driver says of a GPU. `total_memory` is in bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def _number(device: GpuLike) -> int:
    given = "gpu" if device is None else device
    place = CUDAPlace(given) if isinstance(given, int) else as_place(given)
    if not isinstance(place, CUDAPlace):
        raise ValueError(f"expected a GPU but got {device!r}")
    if place.id >= (count := device_count()):
        raise ValueError(f"there is no GPU {place.id}: {count} found. See `sampan doctor`")
    return place.id


def _is_ours(device: GpuLike) -> bool:
    return device is None or _number(device) == _engine.selected_gpu()


def device_count() -> int:
    """Return the number of GPUs that the driver sees, which is 0 without a driver."""
    return _engine.count_gpus()


def get_device_properties(device: GpuLike = None) -> Properties:
    """Return a GPU's name, compute capability, memory and number of multiprocessors."""
    return Properties(*_engine.gpu_properties(_number(device)))


def get_device_name(device: GpuLike = None) -> str:
    """Return a GPU's product name."""
    return get_device_properties(device).name


def get_device_capability(device: GpuLike = None) -> tuple[int, int]:
    """Return a GPU's compute capability, such as (9, 0)."""
    return get_device_properties(device)[1:3]


def synchronize(device: GpuLike = None) -> None:
    """Wait until the GPU has done the work that it was given."""
    if _is_ours(device):
        _engine.synchronize()


def empty_cache() -> None:
    """Give back to the driver the memory that no tensor holds."""
    _engine.release_gpu_memory()


def _memory(device: GpuLike) -> tuple[int, int, int]:
    return _engine.gpu_memory() if _is_ours(device) else (0, 0, 0)


def memory_allocated(device: GpuLike = None) -> int:
    """Return the bytes that tensors hold."""
    return _memory(device)[0]


def max_memory_allocated(device: GpuLike = None) -> int:
    """Return the peak of `memory_allocated`."""
    return _memory(device)[1]


def memory_reserved(device: GpuLike = None) -> int:
    """Return the bytes that tensors hold, that are kept for reuse, and that steps work in."""
    allocated, _, spare = _memory(device)
    return allocated + spare


def reset_max_memory_allocated(device: GpuLike = None) -> None:
    """Let the peak start again from what tensors hold now."""
    if _is_ours(device):
        _engine.reset_gpu_peak()
