"""Norms, distances and covariances."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, isnan
from typing import TYPE_CHECKING

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DTypeLike
from sampan.tensor.arguments import (
    Integers,
    axes_of,
    integers,
    narrowed,
    op_error,
    resolve_axis,
    widened,
)
from sampan.tensor.decompositions import svdvals
from sampan.tensor.diagonals import diagonal, triu_indices
from sampan.tensor.host import back, identity, to_host, turned
from sampan.tensor.inplace import _update
from sampan.tensor.reduction import amax, amin

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

_COMPUTE_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)


def _power(x: Tensor, p: float) -> Tensor:
    """Raise what is not negative to a power. Where the slope is infinite, the gradient is zero."""
    if p >= 1 or not _engine.requires_gradient(x):
        return _engine.sqrt(x) if p == 0.5 else x**p
    is_zero = x == 0
    safe = _engine.where(is_zero, 1, x)
    return _engine.where(is_zero, 0 if p > 0 else inf, _engine.sqrt(safe) if p == 0.5 else safe**p)


def _scaled_norm(sizes: Tensor, p: float, axes: list[int]) -> Tensor:
    """Take the powers in units of the size that counts most, which keeps them in range."""
    find = _engine.sum if sizes.size == 0 else _engine.max if p > 0 else _engine.min
    unit = find(sizes.detach(), axes, True)
    unit = _engine.where((unit > 0) & (unit < inf), unit, 1)
    return _power(_engine.sum(_power(sizes / unit, p), axes, True), 1 / p) * unit


def _vector_norm(op: str, x: Tensor, p: float, axes: list[int], keepdim: bool = False) -> Tensor:
    dtype = x.dtype
    if not x.is_floating_point():
        raise op_error(op, f"expected floats but got {dtype.name}", TypeError, x=x)
    if isinstance(p, str) or isnan(p):
        raise op_error(op, f"p must be a number, not {p!r}", x=x)
    wide = widened(x)
    if p == 2:
        result = _power(_engine.sum(_engine.square(wide), axes, keepdim), 0.5)
    elif p == 1 or (p == inf and x.size == 0):
        result = _engine.sum(_engine.abs(wide), axes, keepdim)
    elif p == 0:
        result = _engine.sum(x != 0, axes, keepdim)
    elif p in (inf, -inf):
        result = (amax if p > 0 else amin)(_engine.abs(wide), axes, keepdim)
    else:
        result = _scaled_norm(_engine.abs(wide), p, axes)
        result = result if keepdim else _engine.squeeze(result, axes)
    return result.astype(dtype)


def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Integers | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return sum(|x|^p)^(1/p) over the axes, by default all, after a cast to `dtype` if given.

    p 0 counts the elements that are not zero, and inf or -inf gives the extreme size. The gradient
    of a zero norm is zero.
    """
    x = x if dtype is None else x.astype(dtype)
    return _vector_norm("vector_norm", x, p, axes_of(x, axis), keepdim)


def _matrix_norm(op: str, x: Tensor, p: float | str, axis: Integers, keepdim: bool) -> Tensor:
    axes = [resolve_axis(op, x, each) for each in integers(axis)]
    if len(axes) != 2 or axes[0] == axes[1]:
        raise op_error(op, f"expected two different axes but got {axis}", x=x)
    if p == "fro":
        return _vector_norm(op, x, 2, axes, keepdim)
    if p not in ("nuc", 1, -1, 2, -2, inf, -inf):
        raise op_error(op, f"for matrices p must be 'fro', 'nuc', ±1, ±2 or ±inf, not {p!r}", x=x)
    matrices = x.transpose([*(each for each in range(x.ndim) if each not in axes), *axes])
    if p in ("nuc", 2, -2):
        sizes = svdvals(matrices)
    else:
        sizes = _vector_norm(op, matrices, 1, [-2 if p in (1, -1) else -1])
    result = _vector_norm(op, sizes, 1 if isinstance(p, str) else p * inf, [-1])
    return result.unsqueeze(sorted(axes)) if keepdim else result


def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a norm of the matrices on two axes.

    'fro' is the root of the sum of squares, and 'nuc' the sum of the singular values. 2 is the
    largest singular value, 1 the largest sum of sizes in a column, and inf in a row. Their
    negatives give the smallest.
    """
    return _matrix_norm("matrix_norm", x, p, axis, keepdim)


def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Integers | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `matrix_norm` if `axis` lists two axes or p is 'nuc', and otherwise `vector_norm`.

    By default, and with 'fro', it is the root of the sum of squares.
    """
    x = x if dtype is None else x.astype(dtype)
    axes = axes_of(x, axis)
    if p is None or p == "fro":
        return _vector_norm("norm", x, 2, axes, keepdim)
    if isinstance(p, str) or (axis is not None and len(integers(axis)) == 2):
        return _matrix_norm("norm", x, p, axes, keepdim)
    return _vector_norm("norm", x, p, axes, keepdim)


def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """Return the `matrix_norm` of x times that of its inverse, or inf if it has none.

    By default p is 2, for which, as for -2, x need not be square.
    """
    a = to_host("cond", x, p not in (None, 2, -2))
    if 0 in a.shape[-2:]:
        raise op_error("cond", "the matrices are empty", x=x)
    if p is None or p in (2, -2):
        values = svdvals(a)
        top, bottom = (-1, 0) if p == -2 else (0, -1)
        return back(
            _engine.where(values[..., bottom] == 0, inf, values[..., top] / values[..., bottom]), x
        )
    is_singular = (diagonal(_engine.lu(a.detach())[0], 0, -2, -1) == 0).any(-1)
    a = _engine.where(is_singular.unsqueeze([-1, -1]), identity(a, a.shape[-1]), a)
    own, other = (
        _matrix_norm("cond", each, p, (-2, -1), False) for each in (a, _engine.inverse(a))
    )
    return back(_engine.where(is_singular, inf, own * other), x)


def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """Return the `vector_norm` of x - y."""
    difference = x - y
    return _vector_norm("dist", difference, p, axes_of(difference, None))


def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """Return the distances [..., m, n] between the rows of x [..., m, k] and of y [..., n, k].

    For p 2 and more than 25 rows, a matrix product finds them, which is quick but blurs small
    distances. `compute_mode` 'use_mm_for_euclid_dist' always does that, and
    'donot_use_mm_for_euclid_dist' never. The other way holds all m * n * k differences.
    """
    if x.ndim < 2 or y.ndim < 2 or x.shape[-1] != y.shape[-1]:
        raise op_error("cdist", "expected rows of one length", x=x, y=y)
    if not p >= 0 or compute_mode not in _COMPUTE_MODES:
        raise op_error(
            "cdist", f"expected p of at least 0, and a mode among {_COMPUTE_MODES}", x=x, y=y
        )
    many = max(x.shape[-2], y.shape[-2]) > 25
    if p != 2 or not (many, True, False)[_COMPUTE_MODES.index(compute_mode)]:
        return _vector_norm("cdist", x.unsqueeze(-2) - y.unsqueeze(-3), p, [-1])
    a, b = widened(x), widened(y)
    lengths = a.square().sum(-1, keepdim=True) + b.square().sum(-1).unsqueeze(-2)
    with _engine.AutoCastScope(None):
        squares = _engine.multiply_add(a @ turned(b), -2, lengths)
    return _power(_engine.relu(squares), 0.5).astype(x.dtype)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """Return the distance from each row of a matrix to each later one, in one vector."""
    if x.ndim != 2 or not p >= 0:
        raise op_error("pdist", "expected a matrix, and p of at least 0", x=x)
    with beside(x):
        first, second = triu_indices(len(x), len(x), 1)
    return _vector_norm("pdist", _engine.take(x, first, 0) - _engine.take(x, second, 0), p, [-1])


def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice along an axis whose `vector_norm` is above `max_norm`, to have that."""
    if not (p > 0 and max_norm >= 0):
        raise op_error("renorm", "expected p above 0 and max_norm of at least 0", x=x)
    axis = resolve_axis("renorm", x, axis)
    wide = x.unsqueeze(-1)
    norms = _vector_norm(
        "renorm", wide, p, [each for each in range(wide.ndim) if each != axis], True
    )
    is_long = norms.squeeze(-1) > max_norm
    return x * _engine.where(is_long, max_norm / _engine.where(is_long, norms.squeeze(-1), 1), 1)


def renorm_(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Apply `renorm` in place."""
    return _update(renorm, x, p, axis, max_norm)


def _covariance(
    op: str, x: Tensor, rowvar: bool, ddof: bool, counts: Tensor | None, trust: Tensor | None
) -> Tensor:
    if x.ndim not in (1, 2):
        raise op_error(op, "expected one or two axes", x=x)
    rows = widened(x.unsqueeze(0) if x.ndim == 1 else turned(x, not rowvar))
    weights = rows.new_ones([rows.shape[1]])
    for given in counts, trust:
        if given is not None:
            if given.shape != weights.shape:
                raise op_error(op, "expected a weight for each observation", x=x, weights=given)
            is_valid = given >= 0 if given is trust else (given >= 0) & (given == given.floor())
            weights = weights * _engine.where(is_valid, given.astype(rows.dtype), float("nan"))
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, keepdim=True) / total
    lost = 1 if trust is None else (weights * trust.astype(rows.dtype)).sum() / total
    freedom = _engine.relu(total - ddof * lost)
    with _engine.AutoCastScope(None):
        return ((centred * weights) @ turned(centred) / freedom).squeeze()


def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the covariances of the rows of x, or without `rowvar` of its columns.

    `ddof` makes the estimate unbiased. `fweights` counts how often each observation was made, and
    `aweights` says how much it matters. A negative weight or a fractional count gives NaN.
    """
    result = _covariance("cov", x, rowvar, ddof, fweights, aweights)
    return narrowed(result, x)


def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Return Pearson's correlations of the rows of x, or without `rowvar` of its columns."""
    result = _covariance("corrcoef", x, rowvar, True, None, None)
    spreads = (diagonal(result) if result.ndim else result).sqrt()
    result = (result / spreads / (spreads.unsqueeze(1) if result.ndim else spreads)).clip(-1, 1)
    return narrowed(result, x)
