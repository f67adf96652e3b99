"""Paddle's process-wide settings. Sampan has one value for each, and refuses any other."""

from collections.abc import Mapping, Sequence
from typing import Any

from sampan.device import set_device
from sampan.device.places import PlaceLike

_FLAGS: dict[str, bool | str | float] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_check_nan_inf": False,
    "FLAGS_cudnn_deterministic": True,
    "FLAGS_cudnn_exhaustive_search": False,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_embedding_deterministic": 1,
    "FLAGS_use_stride_kernel": True,
}


def get_flags(flags: str | Sequence[str]) -> dict[str, bool | str | float]:
    """Return the value of each flag that describes how Sampan works."""
    names = [flags] if isinstance(flags, str) else flags
    for name in names:
        if name not in _FLAGS:
            raise ValueError(f"there is no flag {name!r}; Sampan has {', '.join(_FLAGS)}")
    return {name: _FLAGS[name] for name in names}


def set_flags(flags: Mapping[str, Any]) -> None:
    """Raise unless each flag has the value that is asked for. `sampan.runtime` has the settings."""
    for name, value in get_flags(list(flags)).items():
        if flags[name] != value:
            raise ValueError(f"{name} is always {value!r}, and cannot be {flags[name]!r}")


def in_dynamic_mode() -> bool:
    """Return True: there is no other mode."""
    return True


def disable_static(place: PlaceLike | None = None) -> None:
    """Stay in dynamic mode, and choose the device if one is given."""
    if place is not None:
        set_device(place)


def enable_static() -> None:
    """Raise: there is no static mode."""
    raise NotImplementedError(
        "Sampan has only dynamic mode; sampan.step() and Model.fit run dynamic code as fused plans"
    )


def disable_signal_handler() -> None:
    """Leave crashes to Python and other libraries, as Sampan always does."""
