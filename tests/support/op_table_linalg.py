"""Rows for products, norms, decompositions and the kernels of detection."""

import numpy as np
import scipy.linalg
import scipy.spatial.distance

import sampan
from op_table_rows import WIDE, Finite, Fixed, Refusal, Row
from sampan import linalg
from sampan.vision import ops


def row(function, reference, *operands, **settings):
    operands = [Finite(each) if isinstance(each, str) else each for each in operands]
    return Row(function, reference, *operands, dtypes=WIDE, **settings)


def named(name, function):
    function.__name__ = name
    return function


def swapped(x):
    return x.swapaxes(-1, -2) if isinstance(x, np.ndarray) else sampan.matrix_transpose(x)


def regular(x):
    """Adds a diagonal that keeps a matrix far from singular, in rows that need swapping."""
    rows, columns = x.shape[-2:]
    diagonal = np.eye(rows, columns) * 4 * (4 + 3 * np.arange(columns))
    return x + like(np.roll(diagonal, 1, 0), x)


def definite(x):
    return (x + swapped(x)) / 2 + like(np.diag(16.0 + 16 * np.arange(x.shape[-1])), x)


def like(array, x):
    return array if isinstance(x, np.ndarray) else sampan.to_tensor(array, x.dtype)


def on(prepare, function, reference, *operands, finish=lambda *results: results, **settings):
    """A row whose first operand is prepared, and whose results lose their arbitrary signs."""

    def listed(results):
        return finish(*results) if isinstance(results, tuple) else results

    def ours(x, *more, **settings):
        return listed(function(prepare(x), *more, **settings))

    def theirs(x, *more, **settings):
        return listed(reference(prepare(x), *more, **settings))

    return row(named(function.__name__, ours), theirs, *operands, **settings)


def each(function):
    """Applies a function of single matrices to batches, which may be empty."""

    def batched(*arrays):
        one = function(*(a[0] if len(a) else regular(np.ones(a.shape[1:])) for a in arrays))
        return np.array([function(*parts) for parts in zip(*arrays, strict=True)]).reshape(
            -1, *one.shape
        )

    return batched


def einsum(equation, *operands):
    ours = named(f"einsum[{equation}]", lambda *tensors: sampan.einsum(equation, *tensors))
    return row(ours, lambda *arrays: np.einsum(equation, *arrays), *operands)


def reflections(x, tau):
    rows = x.shape[-2]
    product = np.broadcast_to(np.eye(rows), (len(x), rows, rows))
    for i in range(tau.shape[-1]):
        v = np.where(np.arange(rows) > i, x[..., i], np.arange(rows) == i)[..., None]
        product = product @ (np.eye(rows) - tau[:, i, None, None] * v @ swapped(v))
    return product


def lu_factors(x):
    return tuple(each(lambda a, i=i: scipy.linalg.lu(a)[i])(x) for i in range(3))


def renorm(x, p, axis, max_norm):
    norms = (abs(x) ** p).sum((0, 2), keepdims=True) ** (1 / p)
    return x * np.minimum(max_norm / norms, 1)


def add_product(input, x, y, beta=1, alpha=1):
    return beta * input + alpha * x @ y


def in_place(method, reference, *operands, **settings):
    ours = named(method.__name__, lambda x, *more, **options: method(x.clone(), *more, **options))
    return row(ours, reference, *operands, **settings)


def lowrank(function, reference):
    """With as many vectors as the matrix has, the estimate is exact."""
    ours = named(function.__name__, lambda x: function(x, 2))
    exact = named(
        function.__name__, lambda x: (lambda u, s, v: (u * s[:, None]) @ swapped(v))(*ours(x))
    )
    return row(exact, reference, "nh2")


# Two images, with boxes that leave them, that are smaller than a bin, and that are inside out.
BOXES = np.array([[0.6, 1.3, 4.2, 4.9], [-3.1, -2.2, 19, 3.3], [2.1, 2.2, 2.4, 2.3], [4, 4, 1, 1]])
OWNERS = 0, 0, 0, 1


def pooling(function, of_bin):
    def ours(x):
        return function(x, like(BOXES, x), sampan.to_tensor([3, 1]), (2, 3))

    def theirs(x):
        bins = [
            of_bin(x[owner], box, down, across)
            for owner, box in zip(OWNERS, BOXES, strict=True)
            for down in range(2)
            for across in range(3)
        ]
        return np.array(bins).reshape(4, 2, 3, len(bins[0])).transpose(0, 3, 1, 2)

    return row(named(function.__name__, ours), theirs, "2nhw")


def aligned_bin(image, box, down, across):
    def weights(low, high, index, bins, size):
        step = (high - low) / bins
        count = max(int(np.ceil(step)), 0)
        places = low - 0.5 + step * (index + (np.arange(count) + 0.5) / max(count, 1))
        places = places[(places >= -1) & (places <= size)]
        hats = [np.interp(places, np.arange(size), unit).sum() for unit in np.eye(size)]
        return np.array(hats) / max(count, 1)

    rows = weights(box[1], box[3], down, 2, image.shape[1])
    return rows @ image @ weights(box[0], box[2], across, 3, image.shape[2])


def largest_in_bin(image, box, down, across):
    def pixels(low, high, index, bins):
        step = max(round(high) - round(low) + 1, 1) / bins
        edges = np.floor(index * step), np.ceil((index + 1) * step)
        return slice(*(max(round(low) + int(edge), 0) for edge in edges))

    window = image[:, pixels(box[1], box[3], down, 2), pixels(box[0], box[2], across, 3)]
    return window.max((1, 2)) if all(window.shape[1:]) else np.zeros(len(image))


def nms(corners, scores):
    boxes = np.concatenate([corners, corners + 3], 1)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        shared = np.prod(np.clip(3 - abs(boxes[kept, :2] - boxes[index, :2]), 0, None), 1)
        if not (shared / (18 - shared) > 0.3).any():
            kept.append(index)
    return np.array(kept, "int64")


def solved(x, y):
    return np.linalg.solve(x, y)


def shortest(x, y, driver):
    z = np.linalg.pinv(x) @ y
    return z, ((x @ z - y) ** 2).sum(-2), np.full(len(x), 2, "int32"), np.linalg.svdvals(x)


def with_factor(x):
    return np.tril(x) @ swapped(np.tril(x))


def rebuilt(u, values, vh):
    return (u * values[:, None]) @ vh, values, u * u, vh * vh


ROWS = [
    einsum("nab,nbc->nca", "nab", "nbc"),
    einsum("...kk,gk,g...,c", "nkk", "gk", "g1", "c"),
    row(
        named("tensordot", lambda x, y: sampan.tensordot(x, y, [[2, 1], [0, 2]])),
        lambda x, y: np.tensordot(x, y, [[2, 1], [0, 2]]),
        "ncg",
        "gkc",
    ),
    row(sampan.matrix_transpose, swapped, "nch"),
    row(sampan.mm, np.matmul, "nc", "ch"),
    row(sampan.bmm, np.matmul, "nkc", "nch"),
    row(sampan.mv, np.matmul, "nc", "c"),
    row(sampan.dot, np.vecdot, "nc", "nc"),
    row(sampan.vecdot, np.vecdot, "nkc", "kc"),
    row(sampan.inner, np.inner, "nkc", "hc"),
    row(named("outer", lambda x, y: sampan.outer(x, y)), np.outer, "nk", "c"),
    row(named("kron", lambda x, y: sampan.kron(x, y)), np.kron, "nk2", "hk"),
    row(sampan.addmm, add_product, "h", "nc", "ch", beta=0.5, alpha=2),
    row(sampan.baddbmm, add_product, "k1", "nkc", "nch"),
    # With no factor, a plan takes one row as the product's bias, which may round differently.
    in_place(sampan.addmm_, add_product, "nh", "nc", "ch", alpha=2),
    in_place(sampan.baddbmm_, add_product, "nkh", "nkc", "nch", beta=0),
    row(sampan.cross, np.cross, "nck", "nck", axis=-1),
    row(sampan.trace, np.trace, "hwn", offset=1),
    row(
        named("multi_dot", lambda *x: linalg.multi_dot(x)),
        lambda a, b, c: a @ b @ c,
        "nc",
        "ch",
        "h",
    ),
    row(sampan.norm, lambda x: np.sqrt((x * x).sum()), "nch"),
    row(linalg.vector_norm, lambda x, p, axis: np.linalg.norm(x, p, axis), "nch", p=3, axis=1),
    row(linalg.matrix_norm, lambda x, p: np.linalg.svdvals(x).sum(-1), "nhk", p="nuc"),
    row(sampan.dist, lambda x, y, p: abs(x - y).sum(), "nc", "c", p=1),
    row(sampan.cdist, lambda x, y: np.linalg.norm(x[:, :, None] - y, axis=-1), "nhc", "wc"),
    row(sampan.pdist, lambda x: scipy.spatial.distance.pdist(x), "nc"),
    row(sampan.renorm, renorm, "knc", p=2, axis=1, max_norm=8),
    in_place(sampan.renorm_, renorm, "knc", p=1, axis=1, max_norm=8),
    row(linalg.cov, np.cov, "kh"),
    row(linalg.corrcoef, np.corrcoef, "hk", rowvar=False),
    on(
        regular,
        linalg.cond,
        lambda x, p: np.linalg.norm(x, p, (1, 2)) * np.linalg.norm(np.linalg.inv(x), p, (1, 2)),
        "nkk",
        p="fro",
    ),
    on(definite, linalg.cholesky, np.linalg.cholesky, "ncc"),
    on(regular, linalg.qr, np.linalg.qr, "nhk"),
    on(regular, linalg.svd, np.linalg.svd, "nkh", finish=rebuilt, full_matrices=False),
    on(regular, linalg.svdvals, np.linalg.svdvals, "nhk"),
    on(definite, linalg.eigh, np.linalg.eigh, "nkk", finish=lambda w, v: (w, v * v)),
    on(definite, linalg.eigvalsh, np.linalg.eigvalsh, "nkk", UPLO="U"),
    on(regular, named("lu", lambda x: linalg.lu_unpack(*linalg.lu(x))), lu_factors, "nhk"),
    row(
        linalg.householder_product,
        lambda x, tau: reflections(x, tau)[..., :3],
        Finite("nhk", -1, 1),
        Finite("n2", 0, 1),
    ),
    row(
        named("ormqr", lambda *x: linalg.ormqr(*x, transpose=True)),
        lambda x, tau, y: swapped(reflections(x, tau)) @ y,
        Finite("nhk", -1, 1),
        Finite("nk", 0, 1),
        "nh2",
    ),
    lowrank(linalg.svd_lowrank, lambda x: x),
    lowrank(linalg.pca_lowrank, lambda x: x - x.mean(1, keepdims=True)),
    on(regular, linalg.solve, solved, "ncc", "1ck"),
    on(
        definite,
        linalg.triangular_solve,
        lambda x, y, transpose: solved(swapped(np.triu(x)), y),
        "ncc",
        "nck",
        transpose=True,
    ),
    on(
        definite,
        named("cholesky_solve", lambda x, y: linalg.cholesky_solve(y, x)),
        lambda x, y: solved(with_factor(x), y),
        "nkk",
        "nk2",
    ),
    on(definite, linalg.cholesky_inverse, lambda x: np.linalg.inv(with_factor(x)), "nkk"),
    on(
        regular,
        named("lu_solve", lambda x, y: linalg.lu_solve(y, *linalg.lu(x), "T")),
        lambda x, y: solved(swapped(x), y),
        "ncc",
        "nc2",
    ),
    on(regular, linalg.inv, np.linalg.inv, "ncc"),
    on(regular, linalg.det, np.linalg.det, "nkk"),
    on(regular, linalg.slogdet, lambda x: np.stack(np.linalg.slogdet(x)), "ncc"),
    on(regular, linalg.matrix_power, np.linalg.matrix_power, "nkk", n=5),
    row(linalg.matrix_exp, each(scipy.linalg.expm), Finite("nkk", -1, 1)),
    on(regular, linalg.pinv, np.linalg.pinv, "nkh"),
    row(
        linalg.matrix_rank, lambda x, tol: (np.linalg.svdvals(x) > tol).sum(-1), Fixed("nhk"), tol=3
    ),
    on(regular, linalg.lstsq, shortest, "nh2", "nhk", driver="gelsd"),
    pooling(ops.roi_align, aligned_bin),
    pooling(ops.roi_pool, largest_in_bin),
    row(
        named("nms", lambda x, scores: ops.nms(sampan.concat([x, x + 3], 1), 0.3, scores)),
        nms,
        Fixed("n2"),
        Fixed("n"),
    ),
]

REFUSALS = [
    Refusal(lambda *x: sampan.einsum("ab,bc", *x), [2, 3], [4, 5], says="einsum: sizes 3 and 4"),
    Refusal(lambda x: sampan.einsum("aa", x), [2, 1], says="einsum: sizes 2 and 1"),
    Refusal(lambda x: sampan.einsum("a->a", x), [2, 3], says="einsum: does not fit 2 axes"),
    Refusal(lambda x: sampan.einsum("a->aa", x), [2], says="einsum: repeats a letter"),
    Refusal(lambda x: sampan.einsum("a..", x), [2], says="einsum: must be letters"),
    Refusal(lambda x: sampan.einsum("a,a", x), [2], says="einsum: 2 terms for 1"),
    Refusal(sampan.tensordot, [2, 2], [2, 2], axes=[0, 0], says="tensordot: repeat"),
    Refusal(sampan.bmm, [1, 2, 3], [4, 3, 2], says="bmm: expected [batch, m, k]"),
    Refusal(sampan.addmm, [3, 2], [1, 2], [2, 2], says="addmm: does not broadcast"),
    Refusal(sampan.cross, [2, 4], [2, 4], says="cross: size 3"),
    Refusal(sampan.norm, [2, 2], p=3, axis=[0, 1], says="norm: for matrices"),
    Refusal(linalg.inv, [2, 3], says="inverse: square"),
    Refusal(linalg.inv, [3, 3], says="inverse: matrix 0 is singular"),
    Refusal(linalg.solve, [3, 3], [3, 2], says="solve: matrix 0 is singular"),
    Refusal(linalg.solve, [3, 3], [2, 2], says="solve: rows differ"),
    Refusal(linalg.cholesky, [3, 3], says="cholesky: not positive definite"),
    Refusal(linalg.svd, ([3, 3], "int64"), error=TypeError, says="svd: float32 or float64"),
    Refusal(linalg.qr, [3], says="qr: matrices"),
    Refusal(linalg.lu_unpack, [3, 3], ([2], "int32"), says="lu_unpack: pivots do not fit"),
    Refusal(
        ops.roi_align,
        [2, 1, 4, 4],
        [3, 4],
        ([2], "int32"),
        output_size=2,
        says="region_sum: do not add up",
    ),
]
