"""Diagonals and triangles. An offset above zero lies above the main diagonal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.device.places import PlaceLike
from sampan.framework.dtype import DTypeLike
from sampan.tensor.arguments import op_error, resolve_axis
from sampan.tensor.creation import count_to, new_full, placed, to_tensor, zeros
from sampan.tensor.manipulation import (
    concat,
    flatten,
    with_rank,
)
from sampan.tensor.slicing import without_repeats

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _diagonal_view(x: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    rows, columns = (resolve_axis("diagonal", x, axis) for axis in (axis1, axis2))
    if rows == columns:
        raise op_error("diagonal", f"axis {rows} is named twice", x=x)
    shape, strides = x.shape, x.strides
    down, right = max(-offset, 0), max(offset, 0)
    length = max(min(shape[rows] - down, shape[columns] - right), 0)
    others = [axis for axis in range(x.ndim) if axis not in (rows, columns)]
    return _engine.restride(
        x,
        [*(shape[axis] for axis in others), length],
        [*(strides[axis] for axis in others), strides[rows] + strides[columns]],
        down * strides[rows] + right * strides[columns] if length else 0,
    )


def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a view of the diagonal of two axes, as a new last axis in their place."""
    return _diagonal_view(without_repeats(x), offset, axis1, axis2)


def _embedded(x: Tensor, offset: int, dim1: int, dim2: int, padding: float) -> Tensor:
    rank = x.ndim + 1
    if x.ndim == 0 or not all(-rank <= dim < rank for dim in (dim1, dim2)):
        raise op_error("diag_embed", f"the result has no axes {dim1} and {dim2}", x=x)
    *shape, length = x.shape
    for axis in sorted((dim1 % rank, dim2 % rank)):
        shape.insert(axis, length + abs(offset))
    return fill_diagonal_tensor_(new_full(x, shape, padding), x, offset, dim1, dim2)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Turn the last axis into the diagonal of two new axes, among zeros."""
    return _embedded(input, offset, dim1, dim2, 0)


def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """Return the matrix that has a vector as its diagonal, or a copy of a matrix's diagonal."""
    if x.ndim > 2:
        raise op_error("diag", "expected a vector or a matrix", x=x)
    if x.ndim == 2:
        return _engine.clone(diagonal(x, offset))
    return _embedded(flatten(x), offset, 0, 1, padding_value)


def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """Return the matrix that has all the elements of x as its diagonal."""
    return diag_embed(flatten(x), offset)


def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy with y as the diagonal of two axes."""
    return fill_diagonal_tensor_(_engine.clone(x), y, offset, axis1, axis2)


def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy with y as the diagonal of two axes."""
    return diagonal_scatter(x, y, offset, dim1, dim2)


def fill_diagonal_tensor_(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """Write y into the diagonal of two axes."""
    _engine.assign(_diagonal_view(x, offset, dim1, dim2), y)
    return x


def fill_diagonal_(
    x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """Fill the diagonal of a matrix, or of a cube of any rank.

    With `wrap`, the diagonal of a tall matrix starts again after a gap of one row.
    """
    shape = x.shape
    if x.ndim == 2:
        for top in range(0, shape[0], shape[1] + 1) if wrap and x.size else [0]:
            block = x[top : top + shape[1]] if wrap else x
            _engine.assign(_diagonal_view(block, offset, 0, 1), value)
    elif x.ndim > 2 and len(set(shape)) == 1 and offset == 0:
        _engine.assign(_engine.restride(x, shape[:1], [sum(x.strides)], 0), value)
    else:
        raise op_error("fill_diagonal_", "expected a matrix, or a cube and no offset", x=x)
    return x


def _triangle(op: str, x: Tensor, diagonal: int) -> Tensor:
    if x.ndim < 2:
        raise op_error(op, "expected at least 2 axes", x=x)
    rows, columns = x.shape[-2:]
    # Whether to keep an element depends only on its column less its row, so one line serves all.
    compare = _engine.less_equal if op == "tril" else _engine.greater_equal
    line = compare(count_to(rows + columns, x), max(-rows, min(diagonal, columns)) + rows)
    return _engine.where(_engine.restride(line, [rows, columns], [-1, 1], rows), x, False)


def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero what lies above a diagonal of the last two axes."""
    return _triangle("tril", x, diagonal)


def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero what lies below a diagonal of the last two axes."""
    return _triangle("triu", x, diagonal)


def tril_(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Apply `tril` in place."""
    _engine.assign(x, tril(x, diagonal))
    return x


def triu_(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Apply `triu` in place."""
    _engine.assign(x, triu(x, diagonal))
    return x


def _coordinates(op: str, row: int, col: int | None, offset: int, dtype: DTypeLike) -> Tensor:
    col = row if col is None else col
    if min(row, col) < 0:
        raise op_error(op, f"there is no matrix of {row} by {col}")
    find = np.tril_indices if op == "tril_indices" else np.triu_indices
    return to_tensor(np.stack(find(row, max(-row, min(offset, col)), col)), dtype)


def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """Return the rows and the columns, [2, n], of the elements that `tril` keeps."""
    return _coordinates("tril_indices", row, col, offset, dtype)


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the rows and the columns, [2, n], of the elements that `triu` keeps."""
    return _coordinates("triu_indices", row, col, offset, dtype)


def eye(
    num_rows: int,
    num_columns: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return ones on the diagonal and zeros elsewhere."""
    matrix = zeros([num_rows, num_rows if num_columns is None else num_columns], dtype)
    return placed(fill_diagonal_(matrix, 1), device, requires_grad)


def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Place matrices corner to corner among zeros. A vector counts as one row."""
    blocks = [with_rank(block, 2) for block in inputs]
    width = sum(block.shape[1] for block in blocks)
    bands, left = [], 0
    for block in blocks:
        if block.ndim > 2:
            raise op_error("block_diag", "a block may have at most 2 axes", block=block)
        right = width - left - block.shape[1]
        bands.append(_engine.pad(block, [0, left], [0, right], "constant", 0))
        left += block.shape[1]
    return concat(bands)
