"""Running results, differences and integrals along an axis.

Where `axis` may be None, that means the flattened tensor.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.framework.dtype import FLOATS, DType, DTypeLike, as_dtype
from sampan.tensor.arguments import index_type, narrowed, op_error, resolve_axis, widened
from sampan.tensor.inplace import _update
from sampan.tensor.sorting import picked

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _scan(scan: Callable[[Tensor, int], Tensor], x: Tensor, axis: int | None) -> Tensor:
    if axis is None:
        return scan(_engine.flatten(x, 0, -1), 0)
    return scan(x, axis) if _engine.shape(x) else scan(x.flatten(), axis).squeeze()


def _typed(x: Tensor, dtype: DTypeLike | None, default: DType) -> Tensor:
    """Return x in `dtype`. Without one, floats stay as a sum's do and all else takes `default`."""
    if dtype is not None:
        return _engine.cast(x, as_dtype(dtype))
    x = _engine.auto_cast("sum", x)
    return x if x.dtype in FLOATS else _engine.cast(x, default)


def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running sum, after a cast to `dtype` if given. Integers and bools give int64.

    >>> sampan.cumsum(sampan.to_tensor([[1, 2], [3, 4]])).tolist()
    [1, 3, 6, 10]
    """
    return _scan(_engine.cumsum, _typed(x, dtype, DType.int64), axis)


def cumprod(
    x: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running product along `dim`, after a cast to `dtype` if given."""
    default = DType.int64 if x.dtype is DType.bool else x.dtype
    return _scan(_engine.cumprod, _typed(x, dtype, default), dim)


def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of the running sum of exp(x), without overflow."""
    return _scan(_engine.logcumsumexp, _typed(x, dtype, DType.float32), axis)


def _overwrite(
    scan: Callable[..., Tensor], x: Tensor, axis: int | None, dtype: DTypeLike | None
) -> Tensor:
    if as_dtype(dtype, x.dtype) is not x.dtype:
        raise op_error(f"{scan.__name__}_", "the type cannot change in place", TypeError, x=x)
    return _update(scan, x, axis, dtype)


def cumsum_(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Apply `cumsum` in place."""
    return _overwrite(cumsum, x, axis, dtype)


def cumprod_(
    x: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Apply `cumprod` in place."""
    return _overwrite(cumprod, x, dim, dtype)


def _extremes(
    op: str, find: Callable[[Tensor, int], Tensor], x: Tensor, axis: int | None, dtype: DTypeLike
) -> tuple[Tensor, Tensor]:
    wanted = index_type(op, x, dtype)
    if axis is None:
        x, axis = x.flatten(), 0
    elif axis not in (0, -1):
        resolve_axis(op, x, axis)
    positions = _scan(find, x, axis)
    return picked(x, positions, axis), positions.astype(wanted)


def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the largest value so far, and the last position that held it, as `dtype`."""
    return _extremes("cummax", _engine.running_argmax, x, axis, dtype)


def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the smallest value so far, and the last position that held it, as `dtype`."""
    return _extremes("cummin", _engine.running_argmin, x, axis, dtype)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    return _engine.slice(x, axis, 0, -1, 1), _engine.slice(x, axis, 1, x.shape[axis], 1)


def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Subtract from each element the one before it, n times over. Bools give where they change.

    `prepend` and `append` are first joined to x along the axis.
    """
    resolve_axis("diff", x, axis)
    if n < 1:
        raise op_error("diff", f"n must be at least 1, not {n}", x=x)
    if prepend is not None or append is not None:
        x = _engine.concat([part for part in (prepend, x, append) if part is not None], axis)
    for _ in range(min(n, x.shape[axis])):
        before, after = _neighbours(x, axis)
        x = after != before if x.dtype is DType.bool else after - before
    return x


def _integral(
    op: str,
    total: Callable[[Tensor, int], Tensor],
    y: Tensor,
    x: Tensor | None,
    dx: float | Tensor | None,
    axis: int,
) -> Tensor:
    axis = resolve_axis(op, y, axis) - y.ndim
    widths = 1.0 if dx is None else dx
    if x is not None:
        if dx is not None:
            raise op_error(op, "give x or dx, not both", y=y, x=x)
        if x.shape not in (y.shape, [y.shape[axis]]):
            raise op_error(op, "x must have the shape of y, or be 1-D along the axis", y=y, x=x)
        widths = diff(
            widened(x)[(..., *[None] * (-1 - axis))] if x.ndim == 1 else widened(x), 1, axis
        )
    elif isinstance(dx, _engine.TensorBase) and dx.size != 1:
        raise op_error(op, "dx must be one number", y=y, dx=dx)
    before, after = _neighbours(widened(y), axis)
    result = total((before + after) * (widths / 2), axis)
    return narrowed(result, y)


def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Integrate by the trapezoid rule. The samples lie at x, or `dx` apart, or one apart."""
    return _integral("trapezoid", lambda areas, axis: areas.sum(axis), y, x, dx, axis)


def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Return `trapezoid` up to each sample but the first."""
    return _integral("cumulative_trapezoid", _engine.cumsum, y, x, dx, axis)
