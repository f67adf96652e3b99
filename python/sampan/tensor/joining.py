"""Further ways to join and cut tensors, beside `concat`, `stack` and `split`. Pieces are views."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.tensor.arguments import integers, op_error, resolve_axis
from sampan.tensor.manipulation import (
    concat,
    even_sizes,
    split,
    with_rank,
)

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the second axis, or vectors along their only one."""
    parts = [with_rank(part, 1) for part in x]
    return concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the first axis. A vector counts as one row."""
    return concat([with_rank(part, 2) for part in x])


def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the third axis, after `atleast_3d`."""
    return concat([with_rank(part, 3) for part in x], 2)


def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along the second axis. A vector counts as one column."""
    return concat([part if part.ndim > 1 else part.reshape([-1, 1]) for part in x], 1)


def chunk(x: Tensor, chunks: int, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Cut into a number of pieces, which must be equal."""
    return split(x, chunks, axis)


def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Return each slice along an axis, without that axis."""
    return _engine.unbind(input, axis)


def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Undo `stack`. `num`, if given, must be the size of the axis."""
    if num not in (None, x.shape[resolve_axis("unstack", x, axis)]):
        raise op_error("unstack", f"axis {axis} does not have {num} slices", x=x)
    return _engine.unbind(x, axis)


def tensor_split(
    x: Tensor, num_or_indices: int | Sequence[int], axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """Cut into a number of pieces whose sizes differ by one at most, or before given indices."""
    size = x.shape[resolve_axis("tensor_split", x, axis)]
    if isinstance(num_or_indices, Sequence):
        cuts = [0, *integers(num_or_indices), size]
        if cuts != sorted(cuts):
            return [_engine.slice(x, axis, *bounds, 1) for bounds in itertools.pairwise(cuts)]
        return _engine.split(x, axis, [stop - start for start, stop in itertools.pairwise(cuts)])
    return _engine.split(x, axis, even_sizes("tensor_split", x, size, num_or_indices))


def hsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """Apply `tensor_split` to the second axis, or to a vector's only one."""
    return tensor_split(x, num_or_indices, 1 if x.ndim > 1 else 0)


def vsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """Apply `tensor_split` to the first axis."""
    return tensor_split(x, num_or_indices, 0)


def dsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """Apply `tensor_split` to the third axis."""
    return tensor_split(x, num_or_indices, 2)
