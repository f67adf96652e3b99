"""What the op table's well-behaved matrices do not reach."""

import numpy as np
import pytest
import scipy.linalg

import sampan
from sampan import linalg


def drawn(*shape, seed=0):
    return sampan.to_tensor(np.random.default_rng(seed).normal(size=shape), stop_gradient=False)


def slope(function, x, create_graph=False):
    results = function(x)
    results = results if isinstance(results, tuple) else [results]
    total = sum((each * drawn(*each.shape, seed=1).detach()).sin().sum() for each in results)
    return total, sampan.grad(total, x, create_graph=create_graph)[0]


def projector(basis):
    return basis @ basis.T


SMOOTH = {
    "qr": (linalg.qr, 3, 5),
    "complete qr": (lambda x: projector(linalg.qr(x, "complete")[0][:, 2:]), 5, 2),
    "r": (lambda x: linalg.qr(x, "r"), 4, 3),
    "svd": (lambda x: tuple(each * each for each in linalg.svd(x)), 5, 3),
    "full svd": (lambda x: projector(linalg.svd(x, True)[2][2:].T), 2, 5),
    "eigh": (lambda x: tuple(each * each for each in linalg.eigh(x + x.T)), 3, 3),
    "cholesky": (lambda x: linalg.cholesky(projector(x)), 3, 6),
    "lu": (lambda x: linalg.lu(x)[0], 3, 5),
    "solve": (lambda x: linalg.solve(x[:, :3], x[:, 3:]), 3, 5),
    "det": (linalg.det, 3, 3),
    "pinv of rank 2": (lambda x: linalg.pinv(x[:4] @ x[4:].T, 1e-9), 7, 2),
    "matrix_exp": (linalg.matrix_exp, 3, 3),
    "cdist": (lambda x: sampan.cdist(x[:2], x[2:], compute_mode="use_mm_for_euclid_dist"), 5, 3),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_first_and_second_derivatives_match_differences(name):
    function, *shape = SMOOTH[name]
    x, direction, step = drawn(*shape), drawn(*shape, seed=2).detach(), 1e-7
    gradient = slope(function, x, create_graph=True)[1]
    along = (gradient * direction).sum()
    above, below = (slope(function, x + change * direction) for change in (step, -step))
    np.testing.assert_allclose(along, (above[0] - below[0]) / (2 * step), 1e-4, 1e-6)
    np.testing.assert_allclose(
        sampan.grad(along, x)[0], (above[1] - below[1]) / (2 * step), 1e-4, 1e-5
    )


@pytest.mark.parametrize("shape", [(70, 70), (90, 45), (45, 90), (1, 1), (0, 3), (3, 0), (0, 0)])
def test_factors_give_the_matrix_back_past_a_block_and_when_empty(shape):
    x = drawn(*shape).detach()
    (u, s, vh), thin = linalg.svd(x, True), min(shape)
    assert [u.shape, vh.shape] == [[size, size] for size in shape]
    for factors in (
        linalg.lu_unpack(*linalg.lu(x)),
        linalg.qr(x),
        (u[:, :thin] * s, vh[:thin]),
        (x, linalg.pinv(x), x),
    ):
        np.testing.assert_allclose(linalg.multi_dot(factors), x, 0, 1e-11)
    np.testing.assert_allclose(s, np.linalg.svdvals(x.numpy()), 1e-11)


def test_svd_is_thin_by_default_and_dot_goes_row_by_row():
    assert [each.shape for each in linalg.svd(drawn(5, 2))] == [[5, 2], [2], [2, 2]]
    assert sampan.dot(sampan.ones([2, 3]), sampan.ones([2, 3])).tolist() == [3, 3]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_raise_or_spread(bad):
    values = np.eye(20) + 1
    values[3, 2] = bad
    x = sampan.to_tensor(values)
    for function in linalg.svd, linalg.pinv, linalg.matrix_rank, linalg.cond:
        with pytest.raises(ValueError, match="matrix 0 has values that are not finite"):
            function(x)
    for function in linalg.eigvalsh, linalg.matrix_exp, linalg.det, lambda x: linalg.qr(x, "r"):
        assert not function(x).isfinite().all()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_keep_their_digits(scale):
    x = drawn(4, 3).numpy()
    scaled = sampan.to_tensor(x * scale)
    np.testing.assert_allclose(linalg.svdvals(scaled) / scale, np.linalg.svdvals(x))
    np.testing.assert_allclose(linalg.qr(scaled, "r") / scale, np.linalg.qr(x, "r"))
    diagonal = sampan.to_tensor(np.diag([scale, scale, 1 / scale, 1 / scale]))
    np.testing.assert_allclose(linalg.det(diagonal), 1)


def test_a_singular_matrix_has_a_determinant_with_a_gradient():
    x = sampan.to_tensor([[1.0, 2], [2, 4]], stop_gradient=False)
    linalg.det(x).backward()
    np.testing.assert_allclose(x.grad, [[4, -2], [-2, 1]])
    assert linalg.slogdet(x).tolist() == [0, -np.inf]
    assert (linalg.cond(x, 1).item(), linalg.matrix_rank(x).item()) == (np.inf, 1)
    assert linalg.lu(x, get_infos=True)[2].item() == 2


def test_equal_singular_values_and_zero_norms_have_finite_gradients():
    x = sampan.eye(3)
    x.stop_gradient = False
    (
        linalg.norm(x, "nuc")
        + linalg.eigvalsh(x).sum()
        + (x * 0).norm()
        + sampan.cdist(x, x).trace()
    ).backward()
    np.testing.assert_allclose(x.grad, 2 * np.eye(3), 0, 1e-6)


def test_matrix_exp_of_a_large_matrix_matches_scipy():
    x = drawn(5, 5).numpy() * 30
    np.testing.assert_allclose(linalg.matrix_exp(sampan.to_tensor(x)), scipy.linalg.expm(x), 1e-9)


def test_a_pivot_out_of_range_is_refused():
    with pytest.raises(ValueError, match="has a pivot outside 1 to 2"):
        linalg.lu_unpack(sampan.eye(2), sampan.to_tensor([1, 3]))


def test_random_equations_match_numpy():
    generator = np.random.default_rng(0)
    for _ in range(300):
        sizes = dict(zip("abcdE", generator.choice([0, 1, 2, 2, 3, 3, 4], 5), strict=True))
        terms, arrays = [], []
        for _ in range(generator.integers(1, 5)):
            letters = "".join(generator.choice(list(sizes), generator.integers(4)))
            own = {
                letter: size if generator.random() < 0.9 else 1 for letter, size in sizes.items()
            }
            unnamed, at = [2, 3][generator.integers(5) :], generator.integers(len(letters) + 1)
            shape = [own[letter] for letter in letters]
            arrays.append(generator.normal(size=shape[:at] + unnamed + shape[at:]))
            terms.append(letters[:at] + "..." * bool(unnamed) + letters[at:])
        equation = ",".join(terms)
        if generator.random() < 0.7:
            letters = generator.permutation(sorted(set(equation) - set(".,")))
            equation += "->" + "".join(letters[: generator.integers(4)]) + "..."
        result = sampan.einsum(equation, *map(sampan.to_tensor, arrays)).numpy()
        np.testing.assert_allclose(
            result, np.einsum(equation, *arrays), 0, 1e-11, True, equation, strict=True
        )


def test_chains_are_multiplied_in_an_order_that_fits_in_memory():
    column, row = sampan.ones([1, 1]).expand([10**6, 1]), sampan.ones([1, 1]).expand([1, 10**6])
    assert sampan.einsum("ab,bc,cd->ad", column, row, column)[0].item() == 10**6
    assert linalg.multi_dot([column, row, column])[0].item() == 10**6
