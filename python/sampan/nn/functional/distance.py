"""How far apart vectors are."""

from sampan.tensor.arguments import op_error, resolve_axis, widened
from sampan.tensor.norms import vector_norm
from sampan.tensor.tensor import Tensor


def _check_broadcast(op: str, x: Tensor, y: Tensor) -> None:
    if any(a != b and 1 not in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False)):
        raise op_error(op, "the shapes do not broadcast", x=x, y=y)


def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the dot product along an axis over the product of the lengths, which is at least eps.

    The inputs broadcast.
    """
    _check_broadcast("cosine_similarity", x1, x2)
    first, second = widened(x1), widened(x2)
    products = first * second
    # Counted from the end, the axis is the same one in operands of any rank.
    axis = resolve_axis("cosine_similarity", products, axis) - products.ndim

    def length(x: Tensor) -> Tensor:
        has_axis = x.ndim >= -axis and x.shape[axis] == products.shape[axis]
        return vector_norm(x if has_axis else x.expand(products.shape), 2, axis)

    result = products.sum(axis) / (length(first) * length(second)).clip(min=eps)
    return result.astype(x1.dtype) if x1.is_floating_point() and x1.dtype is x2.dtype else result


def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-6,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the p-norm of x - y + epsilon along the last axis."""
    _check_broadcast("pairwise_distance", x, y)
    return vector_norm(x - y + epsilon, p, -1, keepdim)
