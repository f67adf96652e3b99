"""Products of vectors and matrices."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.tensor.arguments import op_error, resolve_axis
from sampan.tensor.contraction import contract, summed
from sampan.tensor.creation import zeros_like
from sampan.tensor.diagonals import diagonal
from sampan.tensor.inplace import _update
from sampan.tensor.manipulation import regroup

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

# The value of `cross`'s axis that asks for the first of size 3.
_FIRST_OF_THREE = 9


def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """Return a view with the last two axes swapped."""
    if x.ndim < 2:
        raise op_error("matrix_transpose", "expected at least 2 axes", x=x)
    return _engine.swap_axes(x, -1, -2)


def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """Multiply matrices, as `matmul` does."""
    return _engine.matmul(input, mat2)


def _require_matrices(op: str, rank: int, x: Tensor, y: Tensor) -> None:
    left, right = x.shape, y.shape
    if not len(left) == len(right) == rank or left[:-2] != right[:-2] or left[-1] != right[-2]:
        batch = "batch, " * (rank - 2)
        raise op_error(op, f"expected [{batch}m, k] and [{batch}k, n]", x=x, y=y)


def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply [batch, m, k] by [batch, k, n]. Nothing broadcasts."""
    _require_matrices("bmm", 3, x, y)
    return _engine.matmul(x, y)


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Multiply a matrix [m, n] by a vector [n]."""
    if x.ndim != 2 or vec.shape != x.shape[1:]:
        raise op_error("mv", "expected [m, n] and [n]", x=x, vec=vec)
    return _engine.matmul(x, vec)


def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the inner product of two vectors, or of each pair of rows of two matrices."""
    shape = _engine.shape(x)
    if len(shape) not in (1, 2) or shape != _engine.shape(y):
        raise op_error("dot", "expected two vectors or matrices of one shape", x=x, y=y)
    return summed(_engine.multiply(x, y), [-1])


def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the inner products along an axis, after broadcasting."""
    return _engine.sum(_engine.multiply(x, y), [axis], False)


def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Sum products over the last axes. The result has the other axes of x, then those of y."""
    if x.ndim == 0 or y.ndim == 0:
        return x * y
    if x.shape[-1] != y.shape[-1]:
        raise op_error("inner", "the last axes differ", x=x, y=y)
    left, right = "abcdefgh"[: x.ndim - 1], "ABCDEFGH"[: y.ndim - 1]
    return contract("inner", f"{left}z,{right}z->{left}{right}", x, y)


def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the matrix of each element of x times each element of y."""
    return _engine.unsqueeze(_engine.flatten(x, 0, -1), 1) * _engine.flatten(y, 0, -1)


def _add_product(
    op: str, rank: int, input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float
) -> Tensor:
    _require_matrices(op, rank, x, y)
    shape, given = [*x.shape[:-1], y.shape[-1]], input.shape
    if len(given) > rank or any(
        a not in (1, b) for a, b in zip(given[::-1], shape[::-1], strict=False)
    ):
        raise op_error(op, "the input does not broadcast to the product", input=input, x=x, y=y)
    if given == shape[-1:] and rank == 2 and alpha == beta == 1:
        return _engine.linear(x, y, input)
    if beta != 1:
        input = input * beta if beta else _engine.where(zeros_like(input, "bool"), input, 0)
    product = _engine.matmul(x, y)
    return product + input if alpha == 1 else _engine.multiply_add(product, alpha, input)


def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return beta * input + alpha * (x @ y), for matrices. With beta 0, NaN in `input` is lost."""
    return _add_product("addmm", 2, input, x, y, beta, alpha)


def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Do `addmm` for batches of matrices."""
    return _add_product("baddbmm", 3, input, x, y, beta, alpha)


def addmm_(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Apply `addmm` in place."""
    return _update(addmm, input, x, y, beta, alpha)


def baddbmm_(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Apply `baddbmm` in place."""
    return _update(baddbmm, input, x, y, beta, alpha)


def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the Kronecker product: a block for each element of x, which is y times it."""
    pairs = list(itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1))[::-1]
    # Leaving out what has size one in both keeps the rank low.
    axes = [axis for a, b in pairs for axis in ((a, 1), (1, b)) if axis != (1, 1)]
    blocks = regroup(x, [a for a, _ in axes]) * regroup(y, [b for _, b in axes])
    return regroup(blocks, [a * b for a, b in pairs])


def cross(
    x: Tensor, y: Tensor, axis: int | None = _FIRST_OF_THREE, name: str | None = None
) -> Tensor:
    """Return the cross products along an axis of size 3, by default the first such."""
    if axis is None or axis == _FIRST_OF_THREE:
        axis = x.shape.index(3) if 3 in x.shape else 0
    if x.shape != y.shape or x.shape[resolve_axis("cross", x, axis)] != 3:
        raise op_error("cross", "expected one shape, with size 3 on the axis", x=x, y=y)
    a, b = x.split(3, axis), y.split(3, axis)
    return _engine.concat([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis)


def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Sum a diagonal of two axes. A positive `offset` is above the main one."""
    if resolve_axis("trace", x, axis1) == resolve_axis("trace", x, axis2):
        raise op_error("trace", "the two axes must differ", x=x)
    total = _engine.sum(diagonal(x, offset, axis1, axis2), [-1], False)
    # Bools and narrow integers are counted in int64, as by `sum`.
    return total.astype(x.dtype) if x.is_floating_point() or x.itemsize >= 4 else total


@functools.lru_cache(maxsize=256)
def _cheapest_cuts(sizes: tuple[int, ...]) -> dict[tuple[int, int], tuple[int, int]]:
    """Return the cost of each run of a chain of matrices, and where its last product divides it."""
    best = {(start, start + 1): (0, start) for start in range(len(sizes) - 1)}
    for length in range(2, len(sizes)):
        for start in range(len(sizes) - length):
            stop = start + length
            best[start, stop] = min(
                (
                    best[start, cut][0]
                    + best[cut, stop][0]
                    + sizes[start] * sizes[cut] * sizes[stop],
                    cut,
                )
                for cut in range(start + 1, stop)
            )
    return best


def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. The first and last may be vectors."""
    if len(x) < 2:
        raise op_error("multi_dot", f"expected at least two tensors but got {len(x)}")
    for at, (left, right) in enumerate(itertools.pairwise(x)):
        fit = left.ndim in (2, 2 - (at == 0)) and right.ndim in (2, 2 - (at == len(x) - 2))
        if not fit or left.shape[-1] != right.shape[0]:
            raise op_error(
                "multi_dot", f"tensors {at} and {at + 1} do not fit", left=left, right=right
            )
    first, last = (1 if end.ndim == 1 else end.shape[at] for end, at in ((x[0], 0), (x[-1], 1)))
    cuts = _cheapest_cuts((first, *(each.shape[0] for each in x[1:]), last))

    def product(start: int, stop: int) -> Tensor:
        cut = cuts[start, stop][1]
        return x[start] if cut == start else product(start, cut) @ product(cut, stop)

    return product(0, len(x))
