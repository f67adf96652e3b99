"""Products, linear algebra and the ops of detection against Paddle's."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

normal, uniform = (getattr(np.random.default_rng(0), name) for name in ("normal", "uniform"))


def boxes(*shape, extent=12.0):
    corner = uniform(-1, extent / 2, (*shape, 2))
    return np.concatenate([corner, corner + uniform(1, extent, (*shape, 2))], -1)


SHAPES = {
    "v": 3, "u": 4, "m": (3, 4), "n": (4, 3), "big": (30, 4), "a": (2, 3, 3), "b": (2, 3, 3),
    "tall": (2, 4, 3), "wide": (2, 3, 4), "tau": (2, 3), "image": (2, 12, 7, 8),
    "head": (2, 21, 4, 4), "kernel": (4, 6, 3, 2), "shifts": (2, 24, 4, 8), "gates": (2, 12, 4, 8),
    "changes_": (5, 5, 4), "fixed_": (2, 21, 4, 4),
    "aware_": (2, 16, 4, 5), "deltas_": (2, 12, 4, 5),
}  # fmt: skip
ARRAYS = {name: normal(size=shape) for name, shape in SHAPES.items()} | {
    "counts": np.array([1, 3, 2, 1]),
    "trust_": uniform(0.5, 2, 4),
    "rois_": boxes(5),
    "many_": boxes(2, 40).astype("float32"),
    "chances_": uniform(size=(2, 3, 40)).astype("float32"),
    "kinds": np.arange(40) % 3,
    "split": np.array([3, 2], "int32"),
    "sizes": np.array([[30, 40], [64, 50]], "int32"),
    "truth_": uniform(0.05, 0.9, (2, 24, 4)) * (np.arange(24) % 5 > 0)[:, None],
    "labels": (np.arange(48) % 7 % 2).reshape(2, 24).astype("int32"),
    "mixed_": uniform(0.2, 1, (2, 24)),
    "anchors_": boxes(4, 5, 3, extent=40).astype("float32"),
}
# A box in each cell. Of boxes that share a prediction, Paddle's gradient has only the last.
ARRAYS["apart_"] = ARRAYS["truth_"][:, :16].copy()
ARRAYS["apart_"][..., :2] = (ARRAYS["apart_"][..., :2] + np.indices((4, 4)).reshape(2, 16).T) / 4

PRELUDE = """
L, ops = paddle.linalg, paddle.vision.ops
T = paddle.matrix_transpose
ANCHORS = [10, 13, 16, 30, 33, 23, 30, 41, 52, 45]

def definite(x):
    return x @ T(x) + paddle.eye(3, dtype="float64")

def unsigned(results):
    return [each * each for each in results]

def single(x):
    return x.astype("float32")

def flat(results):
    return [one for each in results for one in (each if isinstance(each, list) else [each])]

def reflected(*operands):
    return L.ormqr(*operands), L.ormqr(*operands, transpose=True)

def priors(*settings, **more):
    return ops.prior_box(paddle.ones([1, 1, 3, 4]), paddle.ones([1, 3, 7, 8]), *settings, **more)

def proposals(deltas, sizes, anchors, variance, *settings, **more):
    given = single(deltas[:, :3]), single(deltas), single(sizes), anchors, anchors * 0 + variance
    return ops.generate_proposals(*given, *settings, **more)

def deform(x, offset, weight):
    layer = ops.DeformConv2D(12, 4, (3, 2), 2, (1, 4), 1, 2, 2, bias_attr=False)
    layer.weight.set_value(single(weight).detach())
    return layer(single(x).detach(), single(offset).detach()).detach()
"""

# Paddle's gradients of eigh are wrong for all but the first matrix of a batch.
ORACLE = Oracle(
    """
    paddle.einsum("bij,bjk->bki", tall, wide), paddle.einsum("ij,j", m, u)
    paddle.einsum("i,j->ji", u, v)
    paddle.einsum("...ij,jk,...kl->...il", tall, m, tall), paddle.einsum("ij->", m)
    paddle.einsum("ba", m)
    paddle.einsum("bii->bi", a), paddle.einsum("ij,ji->", m, n)
    paddle.einsum("...j,...j->...", tall, v)
    paddle.bmm(tall, wide), paddle.mm(m, n), paddle.mv(m, u), paddle.dot(v, v), m.dot(n.T)
    paddle.inner(tall, n), paddle.outer(m, v), paddle.vecdot(a, b, 1), paddle.kron(m, a), T(tall)
    paddle.addmm(v, m, n), paddle.addmm(a[0], m, n, 0.5, 2.0)
    paddle.baddbmm(a, wide, tall, 2.0, 0.25)
    a[0].clone().addmm_(m, n, 0.5).detach(), a.clone().baddbmm_(wide, tall).detach()
    paddle.tensordot(tall, n), paddle.tensordot(m, n, 1), paddle.tensordot(m, m, [1])
    m.tensordot(v, 0)
    paddle.tensordot(tall, wide, [[2, 0], [1, 0]]), paddle.tensordot(a, b, [[0, 2], [0]])
    paddle.cross(a, b), paddle.cross(a, b, -1), paddle.trace(m), paddle.trace(tall, -1, 1, 2)
    counts.dot(counts)
    L.multi_dot([m, n, m, u]), L.multi_dot([v, m, n])
    paddle.norm(tall), paddle.norm(m, 1), m.norm(3, 1, True), paddle.norm(tall, "fro", [0, 2])
    m.norm("nuc")
    paddle.norm(m, np.inf), paddle.norm(m, -np.inf, 0), paddle.norm(m.detach(), 0)
    paddle.norm(tall, 2, [1, 2])
    L.vector_norm(tall, 0.5, [0, 2], True), L.vector_norm(m, -2.0, 1), L.vector_norm(m)
    [L.matrix_norm(x, p, [2, 0], True) for x in [tall] for p in ("fro", 1, -1, np.inf, -np.inf)]
    [L.matrix_norm(x, p) for x in [tall] for p in ("nuc", 2, -2)]
    [L.cond(x, p) for x in [a] for p in (None, -2, "fro", "nuc", 1, -np.inf)]
    paddle.dist(tall, v), paddle.dist(a, b, 1.5), paddle.dist(a, b, np.inf)
    paddle.cdist(tall, a), paddle.cdist(m, wide, 1.0), paddle.cdist(big, m), paddle.pdist(m)
    paddle.pdist(n, 3.0)
    paddle.renorm(tall.detach(), 2.0, 1, 2.5), tall.detach().clone().renorm_(1.0, -1, 6.0)
    L.cov(m), L.cov(n, False, False), L.cov(u), L.cov(m, fweights=counts, aweights=trust_)
    L.corrcoef(m)
    L.cholesky(definite(a)), L.cholesky(definite(b), True)
    L.cholesky_solve(wide, L.cholesky(definite(a)))
    L.cholesky_solve(wide, L.cholesky(definite(b), True), True)
    L.cholesky_inverse(L.cholesky(definite(a))[0])
    L.cholesky_inverse(L.cholesky(definite(b), True)[1], True)
    [*L.qr(tall), *L.qr(wide), *L.qr(a, "complete")]
    [*L.qr(tall.detach(), "complete"), L.qr(wide.detach(), "r")]
    unsigned([*L.svd(tall), *L.svd(wide), L.svdvals(a)])
    unsigned(L.svd(tall.detach(), True))
    unsigned([*L.eigh(a[0]), *L.eigh(b[1], "U"), *L.eigh(a.detach())])
    L.eigvalsh(a[0]), L.eigvalsh(b[1], "U"), L.eigvalsh(a.detach())
    [*L.lu(a, get_infos=True), *L.lu(tall), *L.lu(wide)]
    [*L.lu_unpack(*L.lu(tall)), *L.lu_unpack(*L.lu(wide))]
    L.lu_solve(wide.detach(), *L.lu(a.detach())), L.lu_solve(b.detach(), *L.lu(a.detach()), "T")
    L.householder_product(tall.detach(), tau.detach())
    L.householder_product(n.detach(), v.detach()[:2])
    reflected(a.detach(), tau.detach(), wide.detach(), True)
    reflected(a.detach(), tau.detach(), tall.detach(), False)
    L.svd_lowrank(tall.detach(), 3, M=T(wide).detach())[1], L.pca_lowrank(big.detach())[1]
    L.solve(a, wide), L.solve(a, v), L.solve(b, tau), L.solve(a, tall, left=False)
    L.solve(a[0], wide)
    L.triangular_solve(a, wide), L.triangular_solve(b, m, False, True)
    L.triangular_solve(a, b, unitriangular=True)
    L.inv(a), paddle.inverse(b), L.det(a), L.slogdet(b)
    L.matrix_power(a, 5), L.matrix_power(b, -2), L.matrix_power(a, 0), L.matrix_power(a, 1)
    L.matrix_exp(a.detach() * 3), L.matrix_exp(b.detach()[0] / 50)
    L.pinv(tall), L.pinv(wide), L.pinv(definite(a[0]), hermitian=True)
    L.pinv(tall.detach(), 0.5)
    L.matrix_rank(tall @ wide), L.matrix_rank(a, 1.0), L.matrix_rank(a, hermitian=True)
    L.matrix_rank(b, atol=0.1, rtol=0.5)
    L.lstsq(tall.detach(), tall.detach()[::-1], driver="gelsd")
    L.lstsq(m.detach(), a.detach()[0])
    ops.roi_align(image, rois_, split, (2, 3)), ops.roi_align(image, rois_, split, 2, 0.5, 3, False)
    ops.RoIAlign(1, 2.0)(image, rois_, split), ops.RoIAlign(9)(image, rois_, split, False)
    ops.roi_pool(image, rois_, split, (2, 3), 0.75), ops.RoIPool(3)(image, rois_, split)
    ops.psroi_pool(image, rois_, split, (2, 3), 0.75), ops.PSRoIPool(2)(image, rois_, split)
    ops.deform_conv2d(image, shifts, kernel, u, 2, (1, 4), 1, 2, 2, gates)
    ops.deform_conv2d(image, shifts[:, :12], kernel, None, (2, 1), (2, 1), 2, 1, 2)
    deform(image, shifts, kernel)
    ops.box_coder(rois_, [0.5, 0.25, 2, 1], rois_[:3] + 1)
    ops.box_coder(rois_, changes_[0], rois_, box_normalized=False)
    ops.box_coder(rois_, changes_[1], changes_, "decode_center_size")
    ops.box_coder(rois_, changes_[1], changes_, "decode_center_size", False, 1)
    priors([2.0, 3.0], [4.0, 5.0], [2.0, 0.5, 4.0], flip=True, clip=True)
    priors([2.0], [4.0], [2.0], [1, 2, 3, 4.0], False, False, [1.0, 3.0], 0.25, True)
    ops.yolo_box(single(head).detach(), sizes, ANCHORS[:6], 2, 0.4, 16)
    ops.yolo_box(single(aware_), sizes, ANCHORS[:4], 2, 0.3, 8, False, None, 1.25, True, 0.25)
    ops.yolo_loss(head, apart_, labels[:, :16], ANCHORS, [1, 4, 3], 2, 0.5, 16)
    ops.yolo_loss(head, apart_, labels[:, :16], ANCHORS, [0, 1, 2], 2, 0.3, 8, mixed_[:, :16])
    ops.yolo_loss(fixed_, truth_, labels, ANCHORS, [0, 1, 2], 2, 0.25, 8, mixed_, False, None, 1.25)
    ops.nms(many_[0]), ops.nms(many_[1], 0.5, chances_[0, 0])
    ops.nms(many_[0], 0.2, chances_[0, 1], kinds, [0, 2], 6)
    ops.matrix_nms(many_, chances_, 0.2, 0.15, 20, 25, return_index=True)
    ops.matrix_nms(many_, chances_, 0.5, 0.3, -1, -1, True, 1.5, -1, False, True)
    proposals(deltas_, sizes, anchors_, 0.5, 40, 12, return_rois_num=True)
    proposals(deltas_, sizes, anchors_, 1, 50, 30, 0.8, 3.0, 0.9, True, True)
    flat(ops.distribute_fpn_proposals(rois_, 2, 4, 3, 6, True, split))
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_values_and_gradients_are_paddles(expression):
    ORACLE.check(expression)
