"""Lengths and beams of sequences."""

import operator

from sampan.framework.dtype import DTypeLike
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import count_to
from sampan.tensor.manipulation import stack
from sampan.tensor.tensor import Tensor


def sequence_mask(
    x: Tensor, maxlen: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """Turn each length into a row of `maxlen` with so many ones. By default the longest fills it.

    >>> F.sequence_mask(sampan.to_tensor([1, 3])).tolist()
    [[1, 0, 0], [1, 1, 1]]
    """
    if maxlen is None:
        maxlen = max(int(x.max()), 0) if x.size else 0
    if maxlen < 0:
        raise op_error("sequence_mask", f"maxlen must be at least 0, not {maxlen}", x=x)
    return (count_to(operator.index(maxlen), x) < x.unsqueeze(-1)).astype(dtype)


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """Follow each last beam back through its `parents`, and return the ids on its way.

    Both are [time, batch, beam].
    """
    if ids.ndim != 3 or ids.shape != parents.shape:
        problem = "both inputs must be [time, batch, beam]"
        raise op_error("gather_tree", problem, ids=ids, parents=parents)
    if ids.size == 0:
        return ids.clone()
    beams = [count_to(ids.shape[2], ids).astype(parents.dtype).expand(ids.shape[1:])]
    for time in range(len(ids) - 1, 0, -1):
        beams.append(parents[time].take_along_axis(beams[-1], 1))
    return ids.take_along_axis(stack(beams[::-1]), 2)
