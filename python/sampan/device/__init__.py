"""Where tensors live: on the host, or on the one NVIDIA GPU that a process may use."""

from sampan import _engine
from sampan.device import cuda
from sampan.device.discovery import warn_of_unused_gpu, wheel_folders, why_no_gpu
from sampan.device.places import (
    CPUPlace,
    CUDAPlace,
    Place,
    PlaceLike,
    as_place,
    claim,
    name_of,
    place_of,
)

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "cuda",
    "get_device",
    "is_compiled_with_cuda",
    "set_device",
    "synchronize",
]

_engine.set_library_folders(wheel_folders())
_engine.on_falling_to_cpu(warn_of_unused_gpu)


def set_device(device: PlaceLike) -> Place:
    """Choose the device for new tensors: "cpu", "gpu", a name like "gpu:1", or a place.

    Until then it is what SAMPAN_DEVICE says, or else the GPU if there is a usable one.
    """
    place = as_place(device)
    _engine.set_default_device(claim(place))
    return place


def get_device() -> str:
    """Return the name of the device for new tensors, such as "cpu" or "gpu:0"."""
    return name_of(place_of(_engine.gpu_is_default()))


def is_compiled_with_cuda() -> bool:
    """Return whether `set_device("gpu")` would work. One build serves every machine."""
    return why_no_gpu() is None


def synchronize(device: PlaceLike | None = None) -> None:
    """Wait until a device has done the work that it was given. None means every device in use."""
    if device is None or as_place(device).is_gpu_place():
        cuda.synchronize(device)
