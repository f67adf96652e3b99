"""The names of devices. Inside the package a device is a bool: whether it is the GPU."""

import operator
import re
from dataclasses import dataclass
from typing import TypeAlias

from sampan import _engine


class Place:
    """A device."""

    def is_cpu_place(self) -> bool:
        """Return whether this is the host."""
        return isinstance(self, CPUPlace)

    def is_gpu_place(self) -> bool:
        """Return whether this is a GPU."""
        return isinstance(self, CUDAPlace)

    def __repr__(self) -> str:
        return f"Place({name_of(self)})"


@dataclass(frozen=True, repr=False)
class CPUPlace(Place):
    """The host's memory and cores."""


@dataclass(frozen=True, repr=False)
class CUDAPlace(Place):
    """The NVIDIA GPU with this number, among those that CUDA_VISIBLE_DEVICES leaves."""

    id: int = 0

    def __post_init__(self) -> None:
        if not 0 <= operator.index(self.id) < 2**31:
            raise ValueError(f"CUDAPlace: expected the number of a GPU but got {self.id}")

    def get_device_id(self) -> int:
        """Return the GPU's number."""
        return self.id

    gpu_device_id = get_device_id


PlaceLike: TypeAlias = str | Place


def name_of(place: Place) -> str:
    """Return "cpu", or a name like "gpu:0"."""
    return f"gpu:{place.id}" if isinstance(place, CUDAPlace) else "cpu"


def place_of(is_gpu: bool) -> Place:
    """Return this process's GPU, or the CPU."""
    return CUDAPlace(_engine.selected_gpu()) if is_gpu else CPUPlace()


def as_place(place: object) -> Place:
    """Return the place that a name stands for, whether or not the machine has it."""
    if isinstance(place, Place):
        return place
    if not isinstance(place, str):
        raise TypeError(f"expected a device's name or a place but got {place!r}")
    if not (match := re.fullmatch(r"cpu|(gpu|cuda)(?::([0-9]+))?", place.lower())):
        raise ValueError(f"there is no device {place!r}; choose 'cpu', 'gpu' or 'gpu:0'")
    return place_of(bool(match[1])) if match[2] is None else CUDAPlace(int(match[2]))


def claim(place: object) -> bool:
    """Return whether a place is a GPU, which then becomes this process's. None is the default."""
    if place is None:
        return _engine.gpu_is_default()
    place = as_place(place)
    if not isinstance(place, CUDAPlace):
        return False
    if not _engine.has_gpu_context() or place.id != _engine.selected_gpu():
        try:
            _engine.select_gpu(place.id)
        except RuntimeError as error:
            problem = f"cannot use {name_of(place)}: {error}. `sampan doctor` shows what was found"
            raise ValueError(problem) from None
    return True


def on_host() -> _engine.DeviceScope:
    """Return a block in which this thread's new tensors are made on the host."""
    return _engine.DeviceScope(False)


def beside(x: _engine.TensorBase) -> _engine.DeviceScope:
    """Return a block in which this thread's new tensors are made on the device of x."""
    return _engine.DeviceScope(_engine.is_on_gpu(x))
