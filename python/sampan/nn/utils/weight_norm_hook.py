"""A weight as a length times a direction."""

from dataclasses import dataclass

from sampan.nn.layer.conversion import AnyLayer
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import parameter_like
from sampan.tensor.arguments import resolve_axis
from sampan.tensor.norms import vector_norm
from sampan.tensor.tensor import Tensor


@dataclass
class _WeightNorm:
    name: str
    axis: int | None

    def lengths(self, weight: Tensor) -> Tensor:
        """The lengths of the slices along the axis, in a shape that broadcasts to the weight."""
        others = [axis for axis in range(weight.ndim) if axis != self.axis]
        return vector_norm(weight, 2, others, True) if others else weight.abs()

    def __call__(self, layer: Layer, inputs: object) -> None:
        direction, length = (getattr(layer, f"{self.name}_{part}") for part in "vg")
        lengths = self.lengths(direction)
        # A slice of zeros has no direction, and stays zeros.
        factors = length.reshape(lengths.shape) / (lengths + (lengths == 0))
        setattr(layer, self.name, direction * factors.astype(direction.dtype))


def weight_norm(layer: AnyLayer, name: str = "weight", dim: int | None = 0) -> AnyLayer:
    """Learn a layer's weight as the lengths `weight_g` and the directions `weight_v`, in place.

    Each slice along `dim` has its own length. With None or -1, the whole weight has one.

    >>> list(nn.utils.weight_norm(nn.Linear(2, 3), dim=1).state_dict())
    ['bias', 'weight_v', 'weight_g']
    """
    weight = layer.get_parameter(name)
    axis = None if dim is None or dim == -1 else resolve_axis("weight_norm", weight, dim)
    hook = _WeightNorm(name, axis)
    lengths = hook.lengths(weight.detach()).reshape([] if axis is None else [-1])
    delattr(layer, name)
    for part, values in ("v", weight), ("g", lengths):
        layer.add_parameter(
            f"{name}_{part}", parameter_like(weight, values, f"{weight.name}_{part}")
        )
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: AnyLayer, name: str = "weight") -> AnyLayer:
    """Undo `weight_norm`: the weight becomes one parameter again, with the values that it has."""
    for handle, hook in layer._pre_hooks.items():
        if isinstance(hook, _WeightNorm) and hook.name == name:
            hook(layer, ())
            handle.remove()
            direction = layer.get_parameter(f"{name}_v")
            weight = parameter_like(direction, getattr(layer, name), direction.name[:-2])
            for part in "vg":
                delattr(layer, f"{name}_{part}")
            layer.add_parameter(name, weight)
            return layer
    raise ValueError(f"remove_weight_norm: {type(layer).__name__} has no weight norm on {name!r}")
