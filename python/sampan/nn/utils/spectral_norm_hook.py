"""A weight whose largest singular value is one."""

from dataclasses import dataclass

from sampan.device.places import beside
from sampan.framework.checks import checked_count
from sampan.nn.functional.norm import spectral_norm_step
from sampan.nn.layer.common import Linear
from sampan.nn.layer.conv import Conv1DTranspose, Conv2DTranspose, Conv3DTranspose
from sampan.nn.layer.conversion import AnyLayer
from sampan.nn.layer.layers import Layer
from sampan.tensor.arguments import resolve_axis
from sampan.tensor.random import randn


@dataclass
class _SpectralNorm:
    name: str
    axis: int
    iterations: int
    eps: float

    def __call__(self, layer: Layer, inputs: object) -> None:
        weight, u, v = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        iterations = self.iterations if layer.training else 0
        result = spectral_norm_step(weight, u, v, self.axis, iterations, self.eps, layer.training)
        setattr(layer, self.name, result)


def spectral_norm(
    layer: AnyLayer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> AnyLayer:
    """Divide a layer's weight by its largest singular value at each call, in place.

    The parameter becomes `weight_orig`. Calls in training improve the singular vectors, the buffers
    `weight_u` and `weight_v`. `dim` is the axis of the outputs, which is found by default.
    """
    weight = layer.get_parameter(name)
    if dim is None:
        dim = int(isinstance(layer, Linear | Conv1DTranspose | Conv2DTranspose | Conv3DTranspose))
    rows = weight.shape[resolve_axis("spectral_norm", weight, dim)]
    hook = _SpectralNorm(name, dim, checked_count("n_power_iterations", n_power_iterations), eps)
    with beside(weight):
        u, v = (randn([size], weight.dtype) for size in (rows, weight.size // max(rows, 1)))
    # Random vectors would give any quotient, even a negative one, to a call in evaluation.
    first = spectral_norm_step(weight, u, v, dim, 1, eps, True)
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    layer.register_buffer(f"{name}_u", u)
    layer.register_buffer(f"{name}_v", v)
    setattr(layer, name, first)
    layer.register_forward_pre_hook(hook)
    return layer
