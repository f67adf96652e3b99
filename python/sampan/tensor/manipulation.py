"""Changes of shape and type, joins and lookups. A change of shape is a view where it can be.

After a list of sizes or axes, `name` is a keyword, so that `x.reshape(-1, 4)` cannot drop its 4.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DTypeLike, as_dtype
from sampan.tensor.arguments import Integers, axes_of, integers, op_error, resolve_axis

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """Return a copy that gradients flow through."""
    return _engine.clone(x)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Return a copy in another type. Floats become integers by dropping the fraction."""
    wanted = as_dtype(dtype)
    return _engine.clone(x) if wanted is x.dtype else _engine.cast(x, wanted)


def reshape(x: Tensor, shape: Integers, *, name: str | None = None) -> Tensor:
    """Regroup the elements. In `shape`, -1 takes what is left and 0 keeps that axis's size."""
    return _engine.reshape(x, integers(shape))


def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """Join the axes from `start_axis` to `stop_axis`, both included."""
    return _engine.flatten(x, start_axis, stop_axis)


def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Reorder the axes. `perm` lists all of them."""
    return _engine.transpose(x, perm)


def squeeze(x: Tensor, axis: Integers | None = None, *, name: str | None = None) -> Tensor:
    """Drop the axes of size one, or those among `axis`."""
    return _engine.squeeze(x, axes_of(x, axis))


def unsqueeze(x: Tensor, axis: Integers, *, name: str | None = None) -> Tensor:
    """Insert an axis of size one at each position in turn."""
    for position in integers(axis):
        x = _engine.unsqueeze(x, position)
    return x


def broadcast_to(x: Tensor, shape: Integers, *, name: str | None = None) -> Tensor:
    """Repeat along new axes and those of size one, without copying. -1 keeps an axis's size."""
    return _engine.broadcast_to(x, integers(shape))


expand = broadcast_to


def concat(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors along an existing axis."""
    return _engine.concat(list(x), axis)


def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    for part in x:
        if _engine.shape(part) != _engine.shape(x[0]):
            raise op_error("stack", "the shapes differ", first=x[0], other=part)
    return _engine.concat([_engine.unsqueeze(part, axis) for part in x], axis)


def split(
    x: Tensor, num_or_sections: int | Sequence[int], axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """Cut into a number of equal pieces, or into the listed sizes, of which one may be -1."""
    size = x.shape[resolve_axis("split", x, axis)]
    if isinstance(num_or_sections, Sequence):
        sizes = integers(num_or_sections)
        if sizes.count(-1) == 1:
            sizes[sizes.index(-1)] = size - sum(sizes) - 1
    else:
        sizes = [size // num_or_sections for _ in range(num_or_sections)]
    if not sizes or sum(sizes) != size or min(sizes) < 0:
        raise op_error("split", f"size {size} does not split into {num_or_sections}", x=x)
    bounds = itertools.accumulate(sizes, initial=0)
    return [_engine.slice(x, axis, start, stop, 1) for start, stop in itertools.pairwise(bounds)]


def gather(x: Tensor, index: Tensor, axis: int | None = None, name: str | None = None) -> Tensor:
    """Pick whole slices along an axis, the first by default. `index` is 0-D, [n] or [n, 1]."""
    if index.shape[1:] not in ([], [1]):
        raise op_error("gather", "the index must be 0-D, [n] or [n, 1]", x=x, index=index)
    return _engine.take(x, flatten(index) if index.ndim == 2 else index, axis or 0)


def take_along_axis(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Pick single elements along an axis. On the other axes, `arr` and `indices` broadcast."""
    return _engine.take_along_axis(arr, indices, axis)
