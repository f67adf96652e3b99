"""Where tensors live. There is one device, the CPU."""

from dataclasses import dataclass

__all__ = ["CPUPlace", "get_device", "is_compiled_with_cuda", "set_device"]


@dataclass(frozen=True)
class CPUPlace:
    """The host's memory and cores."""

    def __repr__(self) -> str:
        return "Place(cpu)"


def check_place(place: object) -> None:
    """Refuse any device but the CPU. None stands for the current one."""
    if place not in (None, "cpu", CPUPlace()):
        raise ValueError(f"there is no device {place!r}: this build of Sampan runs on 'cpu' only")


def set_device(device: str | CPUPlace) -> CPUPlace:
    """Choose the device for new tensors."""
    check_place(device)
    return CPUPlace()


def get_device() -> str:
    """Return the name of the device for new tensors."""
    return "cpu"


def is_compiled_with_cuda() -> bool:
    """Return whether this build can use NVIDIA GPUs."""
    return False
