"""The samplers against SciPy's distributions."""

import itertools

import numpy as np
import pytest
from scipy import stats

import sampan

COUNT = 50_000


@pytest.fixture(autouse=True)
def seeded():
    sampan.seed(0)


def many(value):
    return sampan.full([COUNT], value, "float64")


def assert_follows(draws, distribution):
    """A chi-squared test, in up to 40 bins of about equal probability."""
    edges = np.unique(np.floor(distribution.mean() + distribution.std() * np.linspace(-3, 3, 40)))
    edges = edges[(distribution.cdf(edges) > 1e-3) & (distribution.sf(edges) > 1e-3)]
    expected = np.diff([0, *distribution.cdf(edges), 1]) * COUNT
    counts = np.bincount(np.searchsorted(edges, draws.numpy()), minlength=len(expected))
    assert stats.chisquare(counts, expected).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0.05, 3, 9.9, 10, 25, 1e4, 1e14])
def test_poisson(rate):
    assert_follows(sampan.poisson(many(rate)), stats.poisson(rate))


@pytest.mark.parametrize(
    ("count", "chance"), [(1, 0.3), (19, 0.5), (20, 0.5), (90, 0.85), (1e9, 2e-9), (1e9, 0.4)]
)
def test_binomial(count, chance):
    assert_follows(sampan.binomial(many(count), many(chance)), stats.binom(count, chance))


@pytest.mark.parametrize("concentration", [0.05, 0.9, 1, 7.5, 1e6])
def test_gamma(concentration):
    draws = sampan.standard_gamma(many(concentration)).numpy()
    assert stats.kstest(draws, stats.gamma(concentration).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("low", "high"), [(-3, 4), (5, 2**32 + 2**31), (-(2**63), 2**63)])
def test_integers_are_even_in_their_high_and_low_digits(low, high):
    draws = sampan.randint(low, high, [COUNT]).numpy()
    assert low <= int(draws.min()) <= int(draws.max()) < high
    for digit in draws % 7, ((draws - float(low) + 0.5) / (high - low) * 7).astype(int):
        assert stats.chisquare(np.bincount(digit, minlength=7)).pvalue > 1e-3


def test_certain_outcomes_are_certain():
    ends = sampan.to_tensor([0.0, 1.0])
    assert sampan.bernoulli(ends).tolist() == [0, 1]
    assert sampan.binomial(sampan.to_tensor(50), ends).tolist() == [0, 50]
    assert sampan.poisson(ends)[0] == sampan.standard_gamma(ends)[0] == 0
    assert sampan.zeros([2]).geometric_(1).tolist() == [1, 1]


@pytest.mark.parametrize("replacement", [True, False])
def test_multinomial_pairs_have_their_probabilities(replacement):
    p = np.array([0.1, 0, 0.3, 0.6])
    drawn = sampan.multinomial(sampan.to_tensor(p * 7).expand([COUNT, 4]), 2, replacement).numpy()
    pairs = (
        itertools.product([0, 2, 3], repeat=2)
        if replacement
        else itertools.permutations([0, 2, 3], 2)
    )
    chances = {(i, j): p[i] * p[j] / (1 if replacement else 1 - p[i]) for i, j in pairs}
    counts = [(drawn == pair).all(1).sum() for pair in chances]
    assert sum(counts) == COUNT
    assert stats.chisquare(counts, np.array([*chances.values()]) * COUNT).pvalue > 1e-3


@pytest.mark.parametrize(
    ("op", "draw"),
    [
        ("bernoulli", sampan.bernoulli),
        ("poisson", sampan.poisson),
        ("standard_gamma", sampan.standard_gamma),
        ("binomial", lambda x: sampan.binomial(x, sampan.to_tensor(0.5))),
        ("multinomial", sampan.multinomial),
    ],
)
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_parameters_raise(op, draw, bad):
    with pytest.raises(ValueError, match=f"^{op}: "), sampan.step():
        draw(sampan.to_tensor([1.0, bad])).numpy()


def test_multinomial_never_falls_back_on_a_weight_of_zero():
    with pytest.raises(ValueError, match="too few above zero"):
        sampan.multinomial(sampan.to_tensor([1.0, 0, 0]), 2).numpy()


def test_a_plan_draws_anew_and_as_eager_ops_do():
    def draws(high):
        return sampan.randint(high, shape=[9]), sampan.randperm(9), sampan.poisson(many(30)[:9])

    eager = [[each.tolist() for each in draws(high)] for high in (50, 60)]
    sampan.seed(0)
    for high, expected in zip((50, 60), eager, strict=True):
        with sampan.step():
            planned = draws(high)
        assert [each.tolist() for each in planned] == expected


def test_a_seed_of_its_own_repeats_a_draw_and_leaves_the_state():
    state = sampan.get_rng_state()
    assert sampan.uniform([4], seed=3).tolist() == sampan.zeros([4]).uniform_(seed=3).tolist()
    assert sampan.get_rng_state() == state


def test_generators_and_cuda_states_are_the_one_state():
    generator = sampan.Generator().manual_seed(5)
    state, cuda_state = generator.get_state(), sampan.get_cuda_rng_state()
    first = sampan.rand([3]).tolist()
    generator.set_state(state)
    assert sampan.rand([3]).tolist() == first
    sampan.set_cuda_rng_state(cuda_state)
    assert sampan.rand([3]).tolist() == first
    assert generator.initial_seed() == 5
    assert generator.seed() == sampan.get_rng_state("cpu")[0]


def test_a_draw_can_be_a_leaf():
    x = sampan.uniform([2], min=2, max=3, device="cpu", requires_grad=True)
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]
