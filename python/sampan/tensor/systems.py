"""Linear systems, inverses, determinants and functions of batches of matrices."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import count_to, full, zeros_like
from sampan.tensor.decompositions import nothing, row_orders
from sampan.tensor.diagonals import diagonal, tril
from sampan.tensor.host import back, identity, pair_to_host, to_host, turned
from sampan.tensor.manipulation import stack

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None) -> Tensor:
    """Return z with x @ z = y, or without `left` z @ x = y. A singular x raises.

    y holds vectors if it has one axis, or the shape of x without its last; otherwise matrices.
    """
    if x.ndim > 1 and (y.ndim == 1 or y.shape == x.shape[:-1]):
        a, b = pair_to_host("solve", turned(x, not left), y.unsqueeze(-1))
        return back(_engine.solve(a, b).squeeze(-1), x)
    a, b = pair_to_host("solve", turned(x, not left), turned(y, not left))
    return back(turned(_engine.solve(a, b), not left), x)


def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return z with T @ z = y, for the upper or lower triangle T of x, or for its transpose.

    `unitriangular` takes the diagonal as ones. A zero on it gives infinities or NaN.
    """
    a, b = pair_to_host("triangular_solve", x, y)
    return back(
        _engine.triangular_solve(turned(a, transpose), b, upper != transpose, unitriangular), x
    )


def _cholesky_solve(op: str, factor: Tensor, right: Tensor, upper: bool) -> Tensor:
    a, b = pair_to_host(op, factor, right)
    halfway = _engine.triangular_solve(turned(a, upper), b, False, False)
    return back(_engine.triangular_solve(turned(a, not upper), halfway, True, False), factor)


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return z with A @ z = x, where y is `cholesky(A, upper)`."""
    return _cholesky_solve("cholesky_solve", y, x, upper)


def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return the inverse of A, where x is `cholesky(A, upper)`."""
    return _cholesky_solve("cholesky_inverse", x, identity(x, x.shape[-1] if x.ndim else 0), upper)


def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """Return z with A @ z = b, from the results of `lu(A)`. `trans` 'T' or 'C' transposes A."""
    if trans not in ("N", "T", "C"):
        raise op_error("lu_solve", f"trans must be 'N', 'T' or 'C', not {trans!r}", b=b, lu=lu)
    a, z = pair_to_host("lu_solve", lu, b)
    plain = trans == "N"
    order = row_orders("lu_solve", lu, pivots)[not plain].unsqueeze(-1).broadcast_to(z.shape)
    a, z = (a, z.take_along_axis(order, -2)) if plain else (turned(a), z)
    z = _engine.triangular_solve(a, _engine.triangular_solve(a, z, False, plain), True, not plain)
    return back(z if plain else z.take_along_axis(order, -2), b)


def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of square matrices. A singular one raises."""
    return back(_engine.inverse(to_host("inverse", x, True)), x)


def det(x: Tensor, name: str | None = None) -> Tensor:
    """Return the determinants."""
    return back(_engine.det(to_host("det", x, True)), x)


def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """Return the determinants' signs and the logarithms of their sizes, stacked as [2, ...]."""
    factors, swaps = _engine.lu(to_host("slogdet", x, True))
    pivots = diagonal(factors, 0, -2, -1)
    flips = ((swaps != count_to(x.shape[-1], swaps) + 1) != (pivots < 0)).sum(-1)
    logarithm = pivots.abs().log().sum(-1)
    sign = _engine.where(
        logarithm.isnan(), logarithm.detach(), (1 - 2 * (flips % 2)).astype(DType.float64)
    )
    return back(stack([_engine.where((pivots == 0).any(-1), 0, sign), logarithm]), x)


def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Multiply n copies of square matrices, or -n of their inverses."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise op_error("matrix_power", "the last two axes must hold square matrices", x=x)
    if operator.index(n) == 0:
        return _engine.where(zeros_like(x, "bool"), x, identity(x, x.shape[-1]))
    base = result = x if n > 0 else inverse(x)
    with _engine.AutoCastScope(None):
        for bit in bin(abs(n))[3:]:
            result = result @ result @ base if bit == "1" else result @ result
    return result.clone() if result is x else result


def matrix_exp(x: Tensor, name: str | None = None) -> Tensor:
    """Return the exponential of square matrices: the sum of x^k / k!."""
    return x.exp() if x.ndim == 0 else back(_engine.matrix_exp(to_host("matrix_exp", x, True)), x)


def _per_matrix(value: float | Tensor, a: Tensor) -> Tensor:
    """Return a tolerance, or one for each matrix, as [..., 1] beside a."""
    if isinstance(value, _engine.TensorBase):
        return back(value.detach(), a).unsqueeze(-1)
    with beside(a):
        return full([1], value, a.dtype)


def _pinv(a: Tensor, rcond: float | Tensor) -> Tensor:
    return _engine.pinv(a, _per_matrix(rcond, a).unsqueeze(-1).broadcast_to([*a.shape[:-2], 1, 1]))


def _as_read(op: str, x: Tensor, hermitian: bool) -> Tensor:
    a = to_host(op, x, hermitian)
    return tril(a) + turned(tril(a, -1)) if hermitian else a


def pinv(
    x: Tensor, rcond: float | Tensor = 1e-15, hermitian: bool = False, name: str | None = None
) -> Tensor:
    """Return the pseudo-inverse. Singular values up to `rcond` times the largest count as zero.

    With `hermitian`, x is symmetric and only its lower triangle is read.
    """
    return back(_pinv(_as_read("pinv", x, hermitian), rcond), x)


def _rounding(x: Tensor) -> float:
    """Return how far rounding may move a singular value, as a share of the largest."""
    return float(np.finfo(x.dtype.name).eps) * max(x.shape[-2:])


def matrix_rank(
    x: Tensor,
    tol: float | Tensor | None = None,
    hermitian: bool = False,
    atol: float | Tensor | None = None,
    rtol: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Count the singular values above both `atol` (or `tol`) and `rtol` times the largest.

    Without any of them, the bound is what rounding could explain.
    """
    a = _as_read("matrix_rank", x, hermitian).detach()
    if tol is not None and (atol is not None or rtol is not None):
        raise op_error("matrix_rank", "pass tol, or else atol and rtol", x=x)
    values = _engine.svd(a, False, False)[1]
    atol = tol if atol is None else atol
    floor = _per_matrix(0.0 if atol is None else atol, a)
    share = (
        _per_matrix(rtol, a) if rtol is not None else (floor <= 0) * _per_matrix(_rounding(x), a)
    )
    if tol is not None:
        share = share * 0
    return back((values > floor.maximum(share * values[..., :1])).sum(-1), x, DType.int64)


def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the shortest z that minimises |x @ z - y|, the residuals, rank and singular values.

    z always comes from `pinv`, with `rcond` by default what rounding could explain. `driver` says
    which other results are not empty: 'gelsy', the default, gives the rank; 'gels' the sums of
    squared residuals, if x is tall; 'gelsd' and 'gelss' all three.
    """
    if driver not in (None, "gels", "gelsy", "gelsd", "gelss"):
        raise op_error("lstsq", f"there is no driver {driver!r}", x=x, y=y)
    a, b = pair_to_host("lstsq", x, y, False)
    rcond = _rounding(x) if rcond is None else rcond
    z = _pinv(a, rcond) @ b
    residuals, rank, values = nothing(x), nothing(x, DType.int64), nothing(x)
    if driver not in (None, "gelsy") and a.shape[-2] > a.shape[-1]:
        residuals = back((a @ z - b).square().sum(-2), x)
    if driver != "gels":
        found = _engine.svd(a, False, False)[1]
        rank = back((found > rcond * found[..., :1]).sum(-1), x, DType.int32)
        values = back(found, x) if driver in ("gelsd", "gelss") else values
    return back(z, x), residuals, rank, values
