"""The distributions against SciPy's."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import sampan
from sampan import to_tensor
from sampan.distribution import Bernoulli, Categorical, Normal, Uniform, kl_divergence, register_kl

CASES = [
    (lambda: Normal(1.0, 2.0), stats.norm(1, 2)),
    (lambda: Uniform(-1, 0.5), stats.uniform(-1, 1.5)),
    (lambda: Bernoulli(0.3), stats.bernoulli(0.3)),
]


@pytest.mark.parametrize(("make", "reference"), CASES)
def test_moments_densities_and_samples(make, reference):
    ours = make()
    found = [each.item() for each in (ours.mean, ours.variance, ours.entropy())]
    assert found == pytest.approx([reference.mean(), reference.var(), reference.entropy()], 1e-5)
    density = reference.pdf if hasattr(reference, "pdf") else reference.pmf
    np.testing.assert_allclose(ours.prob(to_tensor([0.0, 1.0])), density([0, 1]), 1e-5)
    sampan.seed(0)
    assert stats.ks_2samp(ours.sample([20_000]).numpy(), reference.rvs(20_000, 0)).pvalue > 1e-3


def test_divergences():
    def integral(p, q, low, high):
        return integrate.quad(lambda x: special.rel_entr(p.pdf(x), q.pdf(x)), low, high)[0]

    logits = np.array([[0.0, -np.inf, 2], [1, 0, -1]])
    cases = [
        (Normal(1, 2), Normal(0, 3), integral(stats.norm(1, 2), stats.norm(0, 3), -30, 30)),
        (Uniform(0, 1), Uniform(-1, 3), np.log(4)),
        (Uniform(0, 2), Uniform(1, 3), np.inf),
        (Bernoulli(0.3), Bernoulli(0.6), stats.entropy([0.3, 0.7], [0.6, 0.4])),
        (*map(Categorical, logits), stats.entropy(*special.softmax(logits, 1))),
    ]
    for p, q, expected in cases:
        assert p.kl_divergence(q).item() == pytest.approx(expected, 1e-5)


def test_the_nearest_rule_serves_a_subclass():
    class Shifted(Normal):
        pass

    assert kl_divergence(Shifted(0, 1), Normal(2, 1)).item() == 2
    register_kl(Shifted, Normal)(lambda p, q: q.loc + 5)
    assert kl_divergence(Shifted(0, 1), Shifted(2, 1)).item() == 7
    with pytest.raises(NotImplementedError, match="Normal and Uniform"):
        kl_divergence(Normal(0, 1), Uniform(0, 1))


def test_parameters_broadcast_and_only_rsample_reaches_them():
    scale = to_tensor([[1.0], [2.0]], "float64", stop_gradient=False)
    normal = Normal([0, 0, 0], scale)
    assert normal.batch_shape == (2, 3)
    assert normal.sample([4]).stop_gradient
    assert normal.sample([4], seed=1).tolist() == normal.sample([4], seed=1).tolist()
    drawn = normal.rsample([4])
    assert (drawn.shape, drawn.dtype) == ([4, 2, 3], sampan.float64)
    drawn.sum().backward()
    np.testing.assert_allclose(scale.grad[:, 0], (drawn / scale).sum([0, 2]))


def test_categorical_samples_the_softmax_but_looks_up_shares_of_the_sum():
    logits = np.array([[1.0, 2, 5], [2, 1, 1]])
    ours, chances = Categorical(logits), special.softmax(logits, 1)
    sampan.seed(0)
    for drawn, row in zip(ours.sample([20_000]).numpy().T, chances, strict=True):
        assert stats.chisquare(np.bincount(drawn), row * 20_000).pvalue > 1e-3
    assert ours.sample([0]).shape == [0, 2]
    np.testing.assert_allclose(ours.entropy(), stats.entropy(chances, axis=1))
    assert ours.probs(to_tensor([[2], [0]])).tolist() == [[0.625], [0.5]]
    assert Categorical([-1.0, -3.0]).log_prob(to_tensor(0)).isnan()


@pytest.mark.parametrize(
    "make",
    [lambda: Normal(0, -1), lambda: Uniform(2, 1), lambda: Bernoulli(2), lambda: Categorical([])],
)
def test_impossible_parameters_raise(make):
    with pytest.raises(ValueError, match=r"^[A-Z]\w+: "):
        make()


def test_the_entropy_of_a_coin_has_its_gradient():
    chance = to_tensor(0.2, stop_gradient=False)
    Bernoulli(chance).entropy().backward()
    assert chance.grad.item() == pytest.approx(np.log(4), 1e-5)
