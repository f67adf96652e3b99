"""Vectors for ids."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.tensor.arguments import (
    op_error,
    widened,
)
from sampan.tensor.creation import new_full
from sampan.tensor.gathering import checked_ids
from sampan.tensor.manipulation import (
    flatten,
)
from sampan.tensor.norms import vector_norm

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def one_hot(x: Tensor, num_classes: int = -1, name: str | None = None) -> Tensor:
    """Add a last axis with a one at each id, in float32. -1 means the largest id plus one."""
    count = operator.index(num_classes)
    if count == -1 and x.size:
        count = int(_engine.to_numpy(x.max(), True)) + 1
    if count < 0:
        raise op_error("one_hot", f"cannot have {count} classes", x=x)
    result = new_full(x, [*x.shape, count], 0, dtype=DType.float32)
    _engine.scatter_into(result, checked_ids(x, count)[..., None], 1, -1, "assign")
    return result


def padding_row(padding_idx: int, count: int) -> int:
    """Return a row that may count from the end as an index."""
    if not -count <= padding_idx < count:
        raise op_error("embedding", f"padding_idx {padding_idx} is not one of {count} rows")
    return padding_idx % count


def _limit_norms(weight: Tensor, ids: Tensor, max_norm: float, norm_type: float) -> None:
    if isinstance(max_norm, bool):
        # Paddle 2 has `sparse` in this place.
        problem = f"max_norm must be a number, not {max_norm}; give `sparse` as a keyword"
        raise op_error("embedding", problem, TypeError, weight=weight)
    if not (max_norm > 0 and norm_type > 0):
        raise op_error("embedding", "max_norm and norm_type must be positive", weight=weight)
    rows = _engine.take(weight, ids, 0, wraps=False)
    norms = vector_norm(widened(rows), norm_type, 1, True)
    scaled = rows * _engine.where(norms > max_norm, max_norm / norms, 1)
    _engine.scatter_into(weight, ids[:, None], scaled, 0, "assign")


def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the row of `weight` for each id. An id that is negative or too large raises.

    `padding_idx` gives zeros whatever its row holds. Rows that are looked up with a norm above
    `max_norm` are first scaled down, in `weight` itself. `scale_grad_by_freq` divides a row's
    gradient by its count in x. With `sparse`, the gradient holds only the rows that were looked up.
    """
    if weight.ndim != 2:
        raise op_error("embedding", "the weight must be a matrix", x=x, weight=weight)
    if max_norm is not None:
        _limit_norms(weight.detach(), flatten(x), max_norm, norm_type)
    if sparse:
        # Optimizers look for this.
        vars(weight)["_is_sparse"] = True
    rows = (
        _engine.take_rows_sparsely(weight, x) if sparse else _engine.take(weight, x, 0, wraps=False)
    )
    if scale_grad_by_freq and not rows.stop_gradient:
        counts = _engine.scatter(
            new_full(weight, weight.shape[:1], 0, dtype=DType.int64), flatten(x), 1, 0, "add"
        )
        fixed = rows.detach()
        rows = fixed + (rows - fixed) / _engine.take(counts, x, 0)[..., None]
    if padding_idx is None:
        return rows
    return _engine.where((x == padding_row(padding_idx, weight.shape[0]))[..., None], 0, rows)
