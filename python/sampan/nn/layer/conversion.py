"""The methods that move a layer to another device or float type, in place."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from sampan import _engine
from sampan.device.places import PlaceLike, claim, place_of
from sampan.framework.dtype import FLOATS, DType, DTypeLike, as_dtype
from sampan.tensor.creation import to_tensor

if TYPE_CHECKING:
    from sampan.nn.layer.layers import Layer

AnyLayer = TypeVar("AnyLayer", bound="Layer")
Kinds: TypeAlias = builtins.type | Sequence[builtins.type] | None


def _convert(layers: list[Layer], device: PlaceLike | None, dtype: DTypeLike | None) -> None:
    wanted = None if dtype is None else as_dtype(dtype)
    if wanted is not None and wanted not in FLOATS:
        raise TypeError(f"a layer's parameters need a float type, not {wanted.name}")
    place = None if device is None else place_of(claim(device))
    tensors = {
        id(tensor): tensor
        for layer in layers
        for tensor in (*layer.parameters(False), *layer.buffers(False))
    }
    # All are copied before any changes, so that running out of memory changes nothing.
    copies = []
    for tensor in tensors.values():
        kind = wanted if wanted is not None and tensor.is_floating_point() else tensor.dtype
        if kind is not tensor.dtype or place not in (None, tensor.place):
            twin = to_tensor(tensor, kind, place or tensor.place, tensor.stop_gradient)
            if kind is tensor.dtype:
                twin.grad = tensor.grad
            copies.append((tensor, twin))
    for tensor, twin in copies:
        _engine.rebind(tensor, twin)
    if wanted is not None:
        for layer in layers:
            layer._dtype = wanted


def to(
    layer: AnyLayer,
    device: PlaceLike | None = None,
    dtype: DTypeLike | None = None,
    blocking: bool | None = None,
    non_blocking: bool | None = None,
) -> AnyLayer:
    """Move the parameters and buffers, and convert those that are floats, in place.

    Gradients and an optimizer's state follow to the device. A new type drops the gradients.
    """
    _convert(layer.sublayers(include_self=True), device, dtype)
    if blocking or non_blocking is False:
        _engine.synchronize()
    return layer


def astype(layer: AnyLayer, dtype: DTypeLike | None = None) -> AnyLayer:
    """The same as `to(dtype=dtype)`."""
    return to(layer, dtype=dtype)


def cpu(layer: AnyLayer) -> AnyLayer:
    """Move the layer to the CPU."""
    return to(layer, "cpu")


def cuda(layer: AnyLayer, device: int | PlaceLike | None = None) -> AnyLayer:
    """Move the layer to the GPU, which may be given by its number."""
    return to(layer, f"gpu:{device}" if isinstance(device, int) else device or "gpu")


def _convert_others(layer: AnyLayer, dtype: DType, excluded: Kinds) -> AnyLayer:
    layers = layer.sublayers(include_self=True)
    if excluded is None:
        kept = [each for each in layers if each._stays_wide and dtype is not DType.float32]
    else:
        kinds = tuple(excluded) if isinstance(excluded, Sequence) else excluded
        kept = [each for each in layers if isinstance(each, kinds)]
    _convert([each for each in layers if each not in kept], None, dtype)
    return layer


def float(layer: AnyLayer, excluded_layers: Kinds = None) -> AnyLayer:
    """Convert to float32, but for layers of the excluded classes."""
    return _convert_others(layer, DType.float32, excluded_layers)


def float16(layer: AnyLayer, excluded_layers: Kinds = None) -> AnyLayer:
    """Convert to float16, but for layers of the excluded classes: by default, batch norms."""
    return _convert_others(layer, DType.float16, excluded_layers)


def bfloat16(layer: AnyLayer, excluded_layers: Kinds = None) -> AnyLayer:
    """Convert to bfloat16, but for layers of the excluded classes: by default, batch norms."""
    return _convert_others(layer, DType.bfloat16, excluded_layers)


def half(layer: AnyLayer) -> AnyLayer:
    """Convert every layer to float16."""
    return astype(layer, DType.float16)


def double(layer: AnyLayer) -> AnyLayer:
    """Convert every layer to float64."""
    return astype(layer, DType.float64)
