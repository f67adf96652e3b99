"""Sorts, scans, statistics, samplers and distributions agree with Paddle."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

generator = np.random.default_rng(0)
draw = generator.normal
ARRAYS = {
    "x": draw(size=(3, 4, 5)),
    "y": draw(size=(3, 4, 5)),
    "row": draw(size=5),
    "scalar": np.array(0.7),
    "single_": draw(size=(40, 2)).astype("float32"),
    "weights_": generator.random(40, "float32"),
    "positive": generator.random((3, 5)) + 0.1,
    "chance": generator.uniform(0.1, 0.9, (3, 5)),
    "ties": np.array([[1.0, 2, 2, 1, 5, 0], [4, 3, 0, 4, 4, 3]]),
    "holes_": np.array([[1, np.nan, 3, 7, 0, np.nan, 2], [6, 5, 1, 2, 9, 4, 8]]),
    "whole": generator.integers(0, 3, (9, 3)),
    "small": generator.integers(1, 5, (3, 4), "int32"),
    "index": np.array([4, 0, 2, 2]),
}

PRELUDE = """
D = paddle.distribution

def spread(draws):
    draws = draws.astype("float64")
    return paddle.to_tensor(np.round([draws.mean().item(), draws.std().item()], 1) + 0.0)

def many(value=0.0):
    return paddle.full([100000], value)

def blank(draws):
    return paddle.zeros_like(draws)

def joined(counts, edges):
    return [counts, *edges]
"""

ORACLE = Oracle(
    """
    x.sort(), x.sort(1, True), x.argsort(0), paddle.msort(x), scalar.sort(), scalar.argsort()
    ties.argsort(stable=True), ties.argsort(1, True, True), small.sort(0), holes_.sort(1, True)
    x.topk(2) + x.topk(3, 1, False) + scalar.topk(1) + row.topk(index[2])
    x.kthvalue(2) + x.kthvalue(3, 1, True) + holes_.topk(4)[:1]
    ties.mode() + whole.mode(0, True)
    x.median(), x.median(1), x.median(-1, True), small.median(), holes_.median(1)
    x.median(1, mode="min") + (x.median(mode="min", keepdim=True),)
    x.nanmedian([0, 2]), holes_.nanmedian(), holes_.nanmedian(1, True)
    holes_.nanmedian(1, mode="min") + holes_.median(1, mode="min")
    x.quantile(0.3), x.quantile([0.25, 1], 1, True), x.quantile([0.5], [0, 2])
    x.quantile(0.375, 2, False, "nearest"), x.quantile(0.625, 2, False, "nearest")
    x.quantile(0.3, 1, False, "lower"), x.quantile(0.3, 1, False, "higher")
    x.quantile(0.3, 0, False, "midpoint"), holes_.quantile(0.5, 1), holes_.nanquantile(0.25, 1)
    paddle.searchsorted(x.sort(), y), paddle.searchsorted(index.sort(), whole, True, True)
    [paddle.searchsorted(index, whole, side="right", sorter=index.argsort())]
    x.bucketize(row.sort()), whole.isin(index), whole.isin(index, invert=True)
    small.unique(True, True, True) + (holes_.unique(),)
    whole.unique(False, True, True, 0, "int32") + whole.T.unique(False, True, True, 1)
    whole.unique_consecutive(True, True) + whole[:, :1].unique_consecutive(True, True, 0)
    index.bincount(), index.bincount(weights_[:4], 9), index.bincount(index)
    single_.histogram(7), single_.histogram(4, -1, 1, density=True), whole.histogram(2, 1, 1)
    single_[:, 0].histogram(5, weight=weights_), single_.histogram_bin_edges(4)
    joined(*single_.histogramdd(3)) + joined(*single_.histogramdd([2, 3], None, True, weights_))
    joined(*single_.histogramdd(2, [-1.0, 1.0, 0.0, 2.0]))
    x.cumsum(), x.cumsum(1), small.cumsum(0), scalar.cumsum(), whole.cumsum(1, "float32")
    x.cumprod(1), x.cumprod(-1), small.cumprod(1), ties.cumprod(1)
    (x * 1).cumsum_(1), x.logcumsumexp(), x.logcumsumexp(1)
    x.cummax(1) + x.cummin(-1, "int32") + holes_.cummax(1) + whole.cummin(0) + whole.cummax()
    x.diff(), x.diff(2, 1), x.diff(1, 0, y, y[:1]), (whole > 0).diff()
    x.trapezoid(), x.trapezoid(y, axis=1), x.trapezoid(row), x.trapezoid(dx=0.5, axis=0)
    x.cumulative_trapezoid(y), x.cumulative_trapezoid(row[:4], axis=1)
    x.prod(1), x.prod([0, 2], True), row.prod(), small.prod(0), small.prod(1, dtype="float64")
    x.amax(1), x.amin([0, 2], True), ties.amax(1), ties.amin(), small.amax()
    x.logsumexp(), x.logsumexp([0, 2], True), scalar.logsumexp()
    holes_.nansum(1), holes_.nanmean(), x.nanmean(1, True), small.nansum(), ties.count_nonzero(1)
    x.reduce_as(row.detach()), x.reduce_as(y[:, :1].detach()), small.reduce_as(small[0])
    x.var(1, correction=2), small.mean(0, dtype="float64")
    spread(paddle.bernoulli(many(0.3))), spread(many().bernoulli_(0.8))
    spread(paddle.poisson(many(4))), spread(paddle.standard_gamma(many(4)))
    spread(paddle.binomial(many(16), many(0.5))), spread(paddle.log_normal(0.1, 0.2, [100000]))
    spread(many().normal_(1, 2)), spread(many().uniform_(-1, 3)), spread(many().exponential_(2))
    spread(paddle.randn_like(many())), spread(paddle.rand_like(many()))
    spread(paddle.standard_normal([100000])), spread(paddle.randint_like(many(), 2, 5))
    blank(paddle.multinomial(positive, 2)), blank(paddle.multinomial(positive[0], 9, True))
    D.Normal(row, positive).log_prob(x[:, 0]), D.Normal(row, positive).probs(x[:, 1])
    D.Normal(row, positive).entropy(), D.Normal(row, positive).variance, D.Normal(0, 2).entropy()
    D.kl_divergence(D.Normal(row, positive), D.Normal(x[:, 0], chance))
    blank(D.Normal(row, positive).sample([2])), spread(D.Normal(1.0, 2.0).sample([100000]))
    D.Uniform(-positive, 1 + chance).entropy(), D.Uniform(-positive, chance).probs(row.detach())
    D.Uniform(0.0, [0.5, 2.0]).log_prob(weights_[:2]), spread(D.Uniform(1, 3).sample([100000]))
    D.Categorical(x).entropy(), D.Categorical(x).kl_divergence(D.Categorical(y))
    D.Categorical(positive).probs(index), D.Categorical(positive).log_prob(whole[:3])
    D.Categorical(positive[0]).probs(whole), blank(D.Categorical(x).sample([2, 6]))
    spread(D.Categorical(paddle.to_tensor([1.0, 2.0, 5.0])).sample([100000]))
    D.Bernoulli(chance.detach()).entropy(), D.Bernoulli(chance).variance, D.Bernoulli(chance).logits
    D.Bernoulli(chance.detach()).log_prob((positive.detach() > 0.5).astype("float64"))
    D.kl_divergence(D.Bernoulli(chance), D.Bernoulli(positive / 2))
    D.Bernoulli(0.3).cdf(single_), spread(D.Bernoulli(0.3).rsample([100000], 2.0))
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
