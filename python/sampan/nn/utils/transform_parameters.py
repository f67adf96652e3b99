"""All parameters as one vector."""

from collections.abc import Iterable

from sampan.tensor.arguments import op_error
from sampan.tensor.manipulation import concat
from sampan.tensor.tensor import Tensor


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """Return a copy of the parameters' values, flattened and joined."""
    return concat([parameter.flatten() for parameter in parameters])


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copy a vector's values into the parameters: the reverse of `parameters_to_vector`."""
    targets = list(parameters)
    sizes = [parameter.size for parameter in targets]
    if vec.shape != [sum(sizes)]:
        raise op_error("vector_to_parameters", f"the parameters hold {sum(sizes)} values", vec=vec)
    for parameter, part in zip(targets, vec.detach().split(sizes), strict=True):
        parameter.set_value(part.reshape(parameter.shape))
