"""Linear algebra on batches of matrices, which are the last two axes.

Decompositions, and what needs one, take float32 or float64 and compute in float64 on the CPU. A
tensor on a GPU is copied there and back.
"""

from sampan.tensor.decompositions import (
    cholesky,
    eigh,
    eigvalsh,
    householder_product,
    lu,
    lu_unpack,
    ormqr,
    pca_lowrank,
    qr,
    svd,
    svd_lowrank,
    svdvals,
)
from sampan.tensor.diagonals import diagonal
from sampan.tensor.math import matmul
from sampan.tensor.norms import cond, corrcoef, cov, matrix_norm, norm, vector_norm
from sampan.tensor.products import cross, matrix_transpose, multi_dot, vecdot
from sampan.tensor.systems import (
    cholesky_inverse,
    cholesky_solve,
    det,
    lstsq,
    lu_solve,
    matrix_exp,
    matrix_power,
    matrix_rank,
    pinv,
    slogdet,
    solve,
    triangular_solve,
)
from sampan.tensor.systems import inverse as inv

__all__ = [
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "cond",
    "corrcoef",
    "cov",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "householder_product",
    "inv",
    "lstsq",
    "lu",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "ormqr",
    "pca_lowrank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svd_lowrank",
    "svdvals",
    "triangular_solve",
    "vecdot",
    "vector_norm",
]
