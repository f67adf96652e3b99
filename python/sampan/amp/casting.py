"""Choosing the type in which each op runs."""

from collections.abc import Callable, Iterable
from typing import Any

from sampan import _engine
from sampan.amp.lists import as_names, policy_for
from sampan.device import cuda, get_device
from sampan.device.places import CUDAPlace, PlaceLike, as_place
from sampan.framework.checks import check_choice
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.framework.switch import Arguments, Result, inside
from sampan.nn import Layer

LEVELS = ("O0", "O1", "O2")
HALF_TYPES = (DType.float16, DType.bfloat16)


def as_half_type(dtype: DTypeLike) -> DType:
    """Return float16 or bfloat16, whichever `dtype` names."""
    if (half := as_dtype(dtype)) not in HALF_TYPES:
        raise ValueError(f"mixed precision's dtype must be float16 or bfloat16, not {half.name}")
    return half


class auto_cast(_engine.AutoCastScope):
    """Run this thread's ops in mixed precision, in a `with` block or a decorated function.

        with sampan.amp.auto_cast(dtype="bfloat16"):
            loss = loss_function(network(images), labels)
        loss.backward()

    Convolutions and products run in `dtype`, and losses, sums and the like in float32. The custom
    lists name more ops for each. Any other op follows its operands, and gives float32 if one of
    them is that. At "O2", one that is broadcast, such as a parameter, does not count, and without
    `use_promote` none does.
    """

    def __init__(
        self,
        enable: bool = True,
        custom_white_list: Iterable[str] | None = None,
        custom_black_list: Iterable[str] | None = None,
        level: str = "O1",
        dtype: DTypeLike = "float16",
        use_promote: bool = True,
    ) -> None:
        check_choice("level", level, *LEVELS)
        white = as_names("custom_white_list", custom_white_list)
        black = as_names("custom_black_list", custom_black_list)
        policy = policy_for(level, as_half_type(dtype), white, black, bool(use_promote))
        self._policy = policy if enable and level != "O0" else None
        super().__init__(self._policy)

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        return inside(lambda: _engine.AutoCastScope(self._policy), function)


def autocast(
    device_type: str | None,
    dtype: DTypeLike = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> auto_cast:
    """Return `auto_cast(enabled, dtype=dtype)`, which acts on every device."""
    _check_device(device_type)
    if not cache_enabled:
        raise ValueError("cache_enabled cannot be False: a cast is shared only while it is current")
    return auto_cast(enabled, dtype=dtype)


def _check_device(device: PlaceLike | None) -> None:
    if device is not None:
        as_place(device)


def is_autocast_enabled(device_type: PlaceLike | None = None) -> bool:
    """Return whether this thread is in an `auto_cast` block, which acts on every device."""
    _check_device(device_type)
    return _engine.auto_cast_dtype_index() is not None


def get_autocast_dtype(device_type: PlaceLike | None = None) -> str:
    """Return the name of the type of this thread's `auto_cast` block, or else of the default."""
    _check_device(device_type)
    index = _engine.auto_cast_dtype_index()
    return (DType.float16 if index is None else DType(index)).name


def no_auto_cast() -> _engine.AutoCastScope:
    """Return a block in which ops keep their operands' types."""
    return _engine.AutoCastScope(None)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """Make networks ready for `auto_cast`, and return them, with the optimizers if given.

    The parameters are themselves the float32 master weights, so any that are in a half type become
    float32. That also gives what `master_grad` and `excluded_layers` ask for.
    """
    check_choice("level", level, *LEVELS)
    as_half_type(dtype)
    if master_weight is not None and not master_weight:
        raise ValueError("master_weight cannot be False: a half type would lose small updates")
    if as_dtype(save_dtype, DType.float32) is not DType.float32:
        raise ValueError("save_dtype must be float32; convert a copy with layer.to(dtype=...)")
    for layer in [] if excluded_layers is None else _listed(excluded_layers):
        if not issubclass(layer if isinstance(layer, type) else type(layer), Layer):
            raise TypeError(f"excluded_layers takes layers and their classes, not {layer!r}")
    if not all(isinstance(model, Layer) for model in _listed(models)):
        raise TypeError(f"models must be an nn.Layer or a list of them, not {models!r}")
    for model in [] if level == "O0" else _listed(models):
        if any(parameter.dtype in HALF_TYPES for parameter in model.parameters()):
            model.to(dtype=DType.float32)
    return models if optimizers is None else (models, optimizers)


def _capability(device: PlaceLike | None) -> tuple[int, int] | None:
    place = as_place(get_device() if device is None else device)
    return cuda.get_device_capability(place) if isinstance(place, CUDAPlace) else None


def is_float16_supported(device: PlaceLike | None = None) -> bool:
    """Return whether a device multiplies float16 in hardware. Any other is slower at it."""
    return _capability(device) is not None


def is_bfloat16_supported(device: PlaceLike | None = None) -> bool:
    """Return whether a device multiplies bfloat16 in hardware. Any other is slower at it."""
    capability = _capability(device)
    return _engine.cpu_has_bfloat16() if capability is None else capability >= (8, 0)
