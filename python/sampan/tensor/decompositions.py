"""Factors of batches of matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.device.moving import moved
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import zeros
from sampan.tensor.diagonals import diagonal, tril, triu
from sampan.tensor.host import back, identity, pair_to_host, to_host, turned
from sampan.tensor.random import randn

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def nothing(x: Tensor, dtype: DType | None = None) -> Tensor:
    """Return what stands for a result that was not asked for."""
    with beside(x):
        return zeros([0], dtype or x.dtype)


def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """Return the lower triangle L with x = L @ L.T, or else L.T. x is read on that side only."""
    return back(turned(_engine.cholesky(turned(to_host("cholesky", x, True), upper)), upper), x)


def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """Return Q, with orthonormal columns, and the upper triangle R, such that x = Q @ R.

    Q has min(m, n) columns in `mode` 'reduced', and m in 'complete'. 'r' returns only R.
    """
    if mode not in ("reduced", "complete", "r"):
        raise op_error("qr", f"mode must be 'reduced', 'complete' or 'r', not {mode!r}", x=x)
    q, r = _engine.qr(to_host("qr", x), mode != "r", mode == "complete")
    return back(r, x) if mode == "r" else (back(q, x), back(r, x))


def svd(
    x: Tensor, full_matrices: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return U, the descending singular values S, and VH, such that x = U @ diag(S) @ VH.

    There are min(m, n) vectors on each side, or with `full_matrices` a whole basis.
    """
    u, values, v = _engine.svd(to_host("svd", x), True, full_matrices)
    return back(u, x), back(values, x), back(turned(v), x)


def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """Return the singular values, in descending order."""
    return back(_engine.svd(to_host("svdvals", x), False, False)[1], x)


def _eigh(op: str, x: Tensor, triangle: str, with_vectors: bool) -> list[Tensor]:
    if triangle not in ("L", "U"):
        raise op_error(op, f"UPLO must be 'L' or 'U', not {triangle!r}", x=x)
    return _engine.eigh(turned(to_host(op, x, True), triangle == "U"), with_vectors, False)


def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the ascending eigenvalues of symmetric matrices, and the eigenvectors as columns.

    Only the lower triangle is read, or with `UPLO` 'U' the upper.
    """
    values, vectors = _eigh("eigh", x, UPLO, True)
    return back(values, x), back(vectors, x)


def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """Return the eigenvalues of `eigh`."""
    return back(_eigh("eigvalsh", x, UPLO, False)[0], x)


def lu(
    x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    """Return the triangles of x = P @ L @ U in one matrix, and the pivots, for `lu_unpack`.

    Pivots count from one. `get_infos` adds where each U has its first zero on the diagonal,
    counted likewise, or 0.
    """
    if not pivot:
        raise op_error("lu", "pivot=False is not supported", x=x)
    factors, pivots = _engine.lu(to_host("lu", x))
    results = back(factors, x), back(pivots, x, DType.int32)
    if not get_infos:
        return results
    is_zero = diagonal(factors, 0, -2, -1) == 0
    infos = (is_zero.astype(DType.int64).cumsum(-1) == 0).sum(-1) + 1
    return *results, back(infos * is_zero.any(-1), x, DType.int32)


def row_orders(op: str, factors: Tensor, pivots: Tensor) -> list[Tensor]:
    """Return, on the CPU, the row of x that each row of `lu(x)` stands for, and the reverse."""
    if factors.ndim < 2 or pivots.shape != [*factors.shape[:-2], min(factors.shape[-2:])]:
        raise op_error(op, "the pivots do not fit the factors", factors=factors, pivots=pivots)
    if pivots.is_floating_point():
        raise op_error(op, "the pivots must be integers", TypeError, factors=factors, pivots=pivots)
    return _engine.pivot_order(moved(pivots, False).astype(DType.int64), factors.shape[-2])


def lu_unpack(
    x: Tensor,
    y: Tensor,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return P, L and U from the factors and pivots of `lu`. Those not asked for are empty."""
    order = row_orders("lu_unpack", x, y)[1]
    rows, thin = x.shape[-2], y.shape[-1]
    swaps = _engine.take(identity(x, rows), order, 0) if unpack_pivots else nothing(x)
    if not unpack_ludata:
        return swaps, nothing(x), nothing(x)
    return swaps, tril(x[..., :thin], -1) + identity(x, rows, thin), triu(x[..., :thin, :])


def _reflect(op: str, x: Tensor, tau: Tensor, y: Tensor, transpose: bool) -> Tensor:
    """Multiply y by the reflections' product, I - V T V', where T is a small triangle."""
    vectors, target = pair_to_host(op, x, y, False)
    if tau.shape[:-1] != x.shape[:-2] or tau.ndim == 0 or tau.shape[-1] > min(x.shape[-2:]):
        raise op_error(op, "tau must have at most one number for each column", x=x, tau=tau)
    count, scales = tau.shape[-1], to_host(op, tau.unsqueeze(-1))
    vectors = tril(vectors[..., :count], -1) + identity(vectors, x.shape[-2], count)
    scaled = scales * turned(vectors)
    weights = _engine.triangular_solve(scaled @ vectors, scaled @ target, not transpose, True)
    return back(target - vectors @ weights, x)


def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """Return the first n columns of the product of reflections I - tau[i] v v', for x [..., m, n].

    Each v is column i of x, with zeros above the diagonal and a one on it.
    """
    if x.ndim < 2 or x.shape[-2] < x.shape[-1]:
        raise op_error("householder_product", "expected at least as many rows as columns", x=x)
    return _reflect("householder_product", x, tau, identity(x, *x.shape[-2:]), False)


def ormqr(
    x: Tensor,
    tau: Tensor,
    y: Tensor,
    left: bool = True,
    transpose: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply y by the square product of `householder_product`'s reflections, or its transpose."""
    if left:
        return _reflect("ormqr", x, tau, y, transpose)
    return turned(_reflect("ormqr", x, tau, turned(y), not transpose))


def _lowrank(op: str, x: Tensor, q: int | None, niter: int) -> tuple[Tensor, Tensor, Tensor]:
    """Halko, Martinsson and Tropp (2011): find the range by subspace iteration, and work in it."""
    thin = min(x.shape[-2:], default=0)
    q = min(6, thin) if q is None else q
    if x.ndim < 2 or not 0 <= q <= thin or niter < 0:
        raise op_error(op, f"expected matrices, q from 0 to {thin} and niter of at least 0", x=x)
    with beside(x), _engine.AutoCastScope(None):
        basis = qr(x @ randn([x.shape[-1], q], x.dtype))[0]
        for _ in range(niter):
            basis = qr(x @ qr(turned(x) @ basis)[0])[0]
        u, values, vh = svd(turned(basis) @ x)
        return basis @ u, values, turned(vh)


def svd_lowrank(
    x: Tensor,
    q: int | None = None,
    niter: int = 2,
    M: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate U, S and V (not VH) for the q largest singular values of x - M, by default 6.

    The estimate starts from random numbers, and each of `niter` rounds improves it.
    """
    return _lowrank("svd_lowrank", x if M is None else x - M, q, niter)


def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Do `svd_lowrank` for rows of samples, less their mean. V's columns are the principal axes."""
    return _lowrank("pca_lowrank", x - x.mean(-2, True) if center else x, q, niter)
