"""Reductions. `axis` is one axis or several, or None for all; `keepdim` keeps them at size one."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DTypeLike, as_dtype
from sampan.tensor.arguments import (
    Integers,
    axes_of,
    index_type,
    into,
    narrowed,
    op_error,
    resolve_axis,
    widened,
)
from sampan.tensor.cumulative import cumprod
from sampan.tensor.manipulation import regroup

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from sampan.tensor.tensor import Tensor


def _checked_axes(op: str, x: Tensor, axis: Integers | None) -> list[int]:
    axes = sorted(resolve_axis(op, x, each) for each in axes_of(x, axis))
    if len(set(axes)) < len(axes):
        raise op_error(op, f"{axis} names an axis twice", x=x)
    return axes


class Lines:
    """For a reduction with no kernel: `values` is a matrix with the elements of each result."""

    def __init__(self, op: str, x: Tensor, axis: Integers | None, keepdim: bool) -> None:
        axes, shape = _checked_axes(op, x, axis), x.shape
        others = [each for each in range(x.ndim) if each not in axes]
        sizes = [math.prod(shape[each] for each in group) for group in (others, axes)]
        self.values = regroup(x.transpose(others + axes), sizes)
        kept = range(x.ndim) if keepdim else others
        self._shape = [1 if each in axes else shape[each] for each in kept]

    def restore(self, results: Tensor, leading: Sequence[int] = ()) -> Tensor:
        """Give the lines' results the reduction's shape, after any leading axes."""
        return regroup(results, [*leading, *self._shape])


def sum(
    x: Tensor,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Add up the elements, after a cast to `dtype` if given. Integers and bools give int64."""
    if dtype is None:
        return _engine.sum(x, axes_of(x, axis), keepdim)
    wanted = as_dtype(dtype)
    return _engine.cast(_engine.sum(_engine.cast(x, wanted), axes_of(x, axis), keepdim), wanted)


def mean(
    x: Tensor,
    axis: Integers | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Average the elements, after a cast to `dtype` if given. Integers and bools give float32."""
    if dtype is None:
        return _engine.mean(x, axes_of(x, axis), keepdim)
    return mean(x.astype(dtype), axis, keepdim).astype(dtype)


def nansum(
    x: Tensor,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the `sum` of the elements that are not NaN."""
    return sum(_engine.where(x == x, x, False), axis, dtype, keepdim)


def nanmean(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the `mean` of the elements that are not NaN."""
    total = nansum(widened(x), axis, keepdim=keepdim)
    return narrowed(total / sum(x == x, axis, keepdim=keepdim), x)


def count_nonzero(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Count the elements that are not zero."""
    return sum(x != 0, axis, keepdim=keepdim)


def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """Sum over the axes along which `target` broadcasts to x, so as to get its shape."""
    lead = x.ndim - target.ndim
    padded = [1] * lead + target.shape
    axes = [axis for axis, size in enumerate(x.shape) if size != padded[axis]]
    if lead < 0 or builtins.any(padded[axis] != 1 for axis in axes):
        raise op_error("reduce_as", "the target does not broadcast to x", x=x, target=target)
    return _engine.squeeze(_engine.sum(x, axes, True), range(lead))


def prod(
    x: Tensor,
    axis: Integers | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Multiply the elements, after a cast to `dtype` if given."""
    lines = Lines("prod", x, axis, keepdim)
    running = cumprod(lines.values, 1, dtype)
    if running.shape[1] == 0:
        return into("prod", out, lines.restore((sum(running, 1) + 1).astype(running.dtype)))
    return into("prod", out, lines.restore(running[:, -1].clone()))


def logsumexp(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the logarithm of the sum of exp(x), without overflow."""
    x = _engine.auto_cast("log_softmax", x)
    wide, axes = widened(x), axes_of(x, axis)
    largest = (_engine.max if x.size else _engine.sum)(wide.detach(), axes, True)
    shift = _engine.where(_engine.isfinite(largest), largest, 0)
    result = _engine.log(_engine.sum(_engine.exp(wide - shift), axes, True)) + shift
    return narrowed(result if keepdim else _engine.squeeze(result, axes), x)


def max(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest values. Elements that tie share the gradient evenly."""
    return _engine.max(x, axes_of(x, axis), keepdim)


def min(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the smallest values. Elements that tie share the gradient evenly."""
    return _engine.min(x, axes_of(x, axis), keepdim)


def amax(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The same as `max`."""
    return max(x, axis, keepdim)


def amin(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The same as `min`."""
    return min(x, axis, keepdim)


def all(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return whether every element is non-zero."""
    return sum(x == 0, axis, keepdim=keepdim) == 0


def any(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return whether some element is non-zero."""
    return sum(x != 0, axis, keepdim=keepdim) != 0


def var(
    x: Tensor,
    axis: Integers | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    """Return the variance, over n - `correction`. With `unbiased=False` it is over n."""
    if unbiased is not None:
        if correction != 1:
            raise op_error("var", "give unbiased or correction, not both", x=x)
        correction = unbiased
    x = _engine.auto_cast("var", x)
    wide = widened(x)
    squares = sum(_engine.square(wide - mean(wide, axis, keepdim=True)), axis, keepdim=keepdim)
    variance = squares / builtins.max(x.size // (squares.size or 1) - correction, 0)
    return narrowed(variance, x)


def std(
    x: Tensor,
    axis: Integers | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the square root of `var`."""
    x = _engine.auto_cast("var", x)
    return narrowed(_engine.sqrt(var(widened(x), axis, unbiased, keepdim)), x)


def _position(
    find: Callable[[Tensor, int, bool], Tensor],
    x: Tensor,
    axis: int | None,
    keepdim: bool,
    dtype: DTypeLike,
) -> Tensor:
    wanted = index_type(find.__name__, x, dtype)
    if axis is None or (x.ndim == 0 and axis in (0, -1)):
        found = find(x.flatten(), 0, False).reshape([1] * x.ndim if keepdim else [])
    else:
        found = find(x, axis, keepdim)
    return _engine.cast(found, wanted)


def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the first index of the largest value along an axis, or in the flattened tensor."""
    return _position(_engine.argmax, x, axis, keepdim, dtype)


def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the first index of the smallest value along an axis, or in the flattened tensor."""
    return _position(_engine.argmin, x, axis, keepdim, dtype)
