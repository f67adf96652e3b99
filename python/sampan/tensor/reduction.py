"""Reductions. `axis` is one axis or several, or None for all; `keepdim` keeps them at size one."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.tensor.arguments import Integers, axes_of, op_error, widened

if TYPE_CHECKING:
    from collections.abc import Callable

    from sampan.tensor.tensor import Tensor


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
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Average the elements. Integers and bools give float32."""
    return _engine.mean(x, axes_of(x, axis), keepdim)


def max(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest values. Every element that ties gets the whole gradient."""
    return _engine.max(x, axes_of(x, axis), keepdim)


def min(
    x: Tensor, axis: Integers | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the smallest values. Every element that ties gets the whole gradient."""
    return _engine.min(x, axes_of(x, axis), keepdim)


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
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the variance: over n - 1 if `unbiased`, and otherwise over n."""
    x = _engine.auto_cast("var", x)
    wide = widened(x)
    squares = sum(_engine.square(wide - mean(wide, axis, keepdim=True)), axis, keepdim=keepdim)
    variance = squares / builtins.max(x.size // (squares.size or 1) - unbiased, 0)
    return variance.astype(x.dtype) if x.is_floating_point() else variance


def std(
    x: Tensor,
    axis: Integers | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the square root of `var`."""
    return _engine.sqrt(var(x, axis, unbiased, keepdim))


def _position(
    find: Callable[[Tensor, int, bool], Tensor],
    x: Tensor,
    axis: int | None,
    keepdim: bool,
    dtype: DTypeLike,
) -> Tensor:
    wanted = as_dtype(dtype)
    if wanted not in (DType.int32, DType.int64):
        raise op_error(
            find.__name__, f"dtype must be int32 or int64, not {wanted.name}", TypeError, x=x
        )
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
