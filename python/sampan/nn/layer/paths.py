"""The methods that reach a layer's parts by a dotted path, such as `stem.conv.weight`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sampan.nn.layer.layers import Layer
    from sampan.nn.parameter import Parameter
    from sampan.tensor.tensor import Tensor


def _find(layer: Layer, target: str, table: str, kind: str) -> Any:
    path, _, name = target.rpartition(".")
    if (found := vars(get_sublayer(layer, path))[table].get(name)) is None:
        raise AttributeError(f"{type(layer).__name__} has no {kind} {target!r}")
    return found


def get_sublayer(layer: Layer, target: str) -> Layer:
    """Return the layer at a path. The empty path is this layer."""
    return _find(layer, target, "_sub_layers", "sublayer") if target else layer


def get_parameter(layer: Layer, target: str) -> Parameter:
    """Return the parameter at a path."""
    parameter: Parameter = _find(layer, target, "_parameters", "parameter")
    return parameter


def get_buffer(layer: Layer, target: str) -> Tensor:
    """Return the buffer at a path."""
    buffer: Tensor = _find(layer, target, "_buffers", "buffer")
    return buffer


def set_sublayer(root: Layer, target: str, layer: Layer, strict: bool = False) -> None:
    """Put a layer at a path whose parent exists. With `strict`, it must replace one."""
    if strict:
        get_sublayer(root, target)
    path, _, name = target.rpartition(".")
    get_sublayer(root, path).add_sublayer(name, layer)
