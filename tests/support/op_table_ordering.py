"""Rows for sorts, scans, statistics and samplers."""

import itertools

import numpy as np
from scipy import integrate, special, stats

import philox
import sampan
from op_table_rows import SEED, WIDE, Data, Finite, Fixed, Index, Mask, Refusal, Row

KERNEL = ("float64", "float32", "float16", "int64", "int8")
SOME = (*WIDE, "int32")


def order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def topk(x, k, axis=-1, largest=True):
    positions = order(x, axis, largest).take(range(k), axis)
    return np.take_along_axis(x, positions, axis), positions


def kthvalue(x, k, axis):
    return [each.take(-1, axis) for each in topk(x, k, axis, False)]


def mode(x):
    counts = np.maximum((x[..., None] == x[..., None, :]).sum(-1), 1)
    numbers = np.broadcast_to(np.arange(x.shape[-1]), x.shape)
    last = np.where(np.isnan(x), numbers, -numbers)
    positions = np.lexsort((last, x, -counts))[..., :1]
    return np.take_along_axis(x, positions, -1)[..., 0], positions[..., 0]


def searches(sequence, values):
    rows = sampan.sort(sequence).detach()
    line = sampan.msort(rows.flatten())
    return (
        sampan.searchsorted(rows, values, right=True),
        sampan.bucketize(values, line, out_int32=True),
        sampan.isin(values, sequence),
    )


def searched(sequence, values):
    rows = (np.sort(sequence)[:, None] <= values[..., None]) | np.isnan(values[..., None])
    buckets = np.searchsorted(np.sort(sequence, None), values).astype("int32")
    return rows.sum(-1), buckets, np.isin(values, sequence)


def running(ufunc):
    def reference(x, axis):
        values = ufunc.accumulate(x, axis)
        steps = np.indices(x.shape)[axis]
        return values, np.maximum.accumulate(np.where((x == values) | (x != x), steps, 0), axis)

    return reference


def logcumsumexp(x, axis):
    return np.logaddexp.accumulate(x * 1.0, axis)


def overwritten(x):
    return sampan.cumsum_(x * 1, 1), sampan.cumprod_(x * 1, 1)


def integrals(y, x):
    return sampan.trapezoid(y, x, axis=1), sampan.cumulative_trapezoid(y, dx=0.5, axis=1)


def integrated(y, x):
    return integrate.trapezoid(y, x, axis=1), integrate.cumulative_trapezoid(y, dx=0.5, axis=1)


def sums(x):
    return (
        sampan.nansum(x, 1),
        sampan.nanmean(x, [1, 2], True),
        sampan.count_nonzero(x, -1),
        sampan.reduce_as(x, sampan.zeros([x.shape[1], 1])),
    )


def summed(x):
    mean = np.nansum(x, (1, 2), keepdims=True) / (x == x).sum((1, 2), keepdims=True)
    return np.nansum(x, 1), mean, np.count_nonzero(x, -1), x.sum((0, 2))[:, None]


def extremes(x):
    return sampan.amax(x, 1), sampan.amin(x, [1, 2], True)


def middles(x):
    return sampan.median(x, 1), sampan.nanmedian(x, -1, True)


def quantiles(x):
    return sampan.quantile(x, [0.1, 0.7], 1), sampan.nanquantile(x, 0.3, -1, False, "higher")


def distinct(x):
    return *sampan.unique(x, True, True, True), *sampan.unique_consecutive(x, return_counts=True)


def numpy_distinct(x):
    flat = x.ravel()
    runs = [list(run) for _, run in itertools.groupby(flat.tolist())]
    return (
        *np.unique(flat, True, True, True),
        np.array([run[0] for run in runs], x.dtype),
        np.array([len(run) for run in runs], "int64"),
    )


def histograms(x):
    counts, edges = sampan.histogramdd(x.astype("float32"), [2, 4], [1, 3, 0, 4])
    return sampan.histogram(x, 4, 1, 3), sampan.histogram_bin_edges(x, 5), counts, *edges


def numpy_histograms(x):
    x = np.float32(x)
    counts, edges = np.histogramdd(x.reshape(-1, 2), [2, 4], [(1, 3), (0, 4)])
    over_data = np.histogram_bin_edges(x, 5) if x.size else np.linspace(-0.5, 0.5, 6)
    return np.histogram(x, 4, (1, 3))[0], over_data, counts, *edges


def first_draws(shape, draw):
    """The first number of each element's own stream."""
    return philox.uniform([*shape, 2], SEED, draw, "float64")[..., 0]


def samplers(mask):
    x = sampan.full(mask.shape, 0.25, "float32")
    weights = sampan.to_tensor([1.0, 0, 3])
    return (
        sampan.bernoulli(x),
        sampan.bernoulli_(x * 1, 0.75),
        sampan.randint_like(x, -3, 9),
        (x * 1).random_(2, 5),
        sampan.multinomial(weights, 40, True),
        sampan.poisson(x) == 0,
        sampan.binomial(sampan.to_tensor(1), x),
        sampan.standard_gamma(x) > 0,
    )


def sampled(mask):
    u = [first_draws([40] if draw == 4 else mask.shape, draw) for draw in range(7)]
    return (
        (u[0] < 0.25) * 1.0,
        (u[1] < 0.75) * 1.0,
        np.floor(u[2] * 12) - 3,
        np.floor(u[3] * 3) + 2,
        (u[4] > 0.25) * 2,
        u[5] <= np.exp(-0.25),
        (u[6] > 0.75) * 1,
        np.ones(mask.shape, bool),
    )


def transformed_draws(mask):
    def new():
        return sampan.zeros(mask.shape, "float64")

    return (
        sampan.rand_like(new()),
        new().uniform_(-1, 3),
        new().exponential_(2),
        sampan.cauchy_(new(), 1, 2).clip(-9, 9),
        sampan.geometric_(new(), 0.3),
        sampan.randn_like(new()),
        sampan.normal_(new(), 1, 2),
        sampan.log_normal_(new(), 0, 0.5),
        sampan.log_normal(new(), 0.25),
    )


def inverted_draws(mask):
    u = [philox.uniform(mask.shape, SEED, draw, "float64") for draw in range(13)]
    z = [np.sqrt(-2 * np.log1p(-u[i])) * np.cos(2 * np.pi * u[i + 1]) for i in range(5, 13, 2)]
    return (
        u[0],
        u[1] * 4 - 1,
        stats.expon.ppf(u[2]) / 2,
        stats.cauchy.ppf(u[3], 1, 2).clip(-9, 9),
        stats.geom.ppf(u[4], 0.3),
        z[0],
        1 + 2 * z[1],
        np.exp(z[2] / 2),
        np.exp(z[3] / 4),
    )


def by_line(function, x, axis, **settings):
    """SciPy's and NumPy's statistics refuse a batch with no lines."""
    return function(x, axis=axis, **settings) if x.size else x.sum(axis) * 1.0


def expected_middles(x):
    return by_line(np.median, x, 1), by_line(np.nanmedian, x, -1)[..., None]


def expected_quantiles(x):
    both = np.stack([by_line(np.quantile, x, 1, q=q) for q in (0.1, 0.7)])
    return both, by_line(np.nanquantile, x, -1, q=0.3, method="higher")


class Labels(Finite):
    """Whole numbers with many repeats."""

    differentiable = False

    def draw(self, generator, shape, sizes, dtype):
        return np.round(super().draw(generator, shape, sizes, dtype))


NEAR_ONE = Data("nab", 0.9, 1.1)

ROWS = [
    Row(sampan.argsort, order, "nab", dtypes=(*KERNEL, "bool"), axis=1, descending=True),
    Row(sampan.sort, np.sort, "nab", dtypes=SOME),
    Row(sampan.topk, topk, "nab", dtypes=KERNEL, k=1, largest=False),
    Row(sampan.kthvalue, kthvalue, "nhb", dtypes=WIDE, k=4, axis=1),
    Row(sampan.mode, mode, Labels("nab"), dtypes=SOME),
    Row(searches, searched, "nh", "nb", dtypes=SOME),
    Row(sampan.cumsum, np.cumsum, "nab", dtypes=(*KERNEL, "bool"), axis=-1),
    Row(sampan.cumprod, lambda x, dim: x.cumprod(dim), NEAR_ONE, dtypes=(*WIDE, "int64"), dim=1),
    Row(sampan.logcumsumexp, logcumsumexp, "nab", dtypes=SOME, axis=1),
    Row(sampan.cummax, running(np.maximum), "nab", dtypes=SOME, axis=-1),
    Row(sampan.cummin, running(np.minimum), "nab", dtypes=WIDE, axis=1),
    Row(overwritten, lambda x: (x.cumsum(1), x.cumprod(1)), Data("nh", 0.9, 1.1), dtypes=WIDE),
    Row(sampan.diff, np.diff, "nhb", dtypes=(*SOME, "bool"), n=2, axis=1),
    Row(integrals, integrated, Finite("nhb"), Finite("nhb"), dtypes=WIDE),
    Row(sampan.prod, np.prod, NEAR_ONE, dtypes=(*WIDE, "int64"), axis=(0, 1)),
    Row(sampan.logsumexp, special.logsumexp, Data("nab", -9, 200), dtypes=WIDE, axis=1),
    Row(sums, summed, "nab", dtypes=WIDE),
    Row(extremes, lambda x: (x.max(1), x.min((1, 2), keepdims=True)), "nab", dtypes=SOME),
    Row(middles, expected_middles, "nhb", dtypes=SOME),
    Row(quantiles, expected_quantiles, Finite("nhw"), dtypes=WIDE),
    Row(distinct, numpy_distinct, Labels("nb"), dtypes=SOME),
    Row(sampan.bincount, np.bincount, Index("b", "a"), "b", dtypes=WIDE, minlength=4),
    Row(histograms, numpy_histograms, Fixed("nb2"), dtypes=["float32"]),
    Row(samplers, sampled, Mask("nb"), dtypes=["float32"]),
    Row(transformed_draws, inverted_draws, Mask("nb"), dtypes=["float32"], gives="float64"),
]

WHOLE = ([2], "int64")
REFUSALS = [
    Refusal(sampan.sort, [2, 3], says="sort: axis 2", axis=2),
    Refusal(sampan.topk, [2, 3], says="topk: k is 4", k=4),
    Refusal(sampan.kthvalue, [2, 3], says="kthvalue: from 1", k=0),
    Refusal(sampan.mode, [2, 0], says="mode: empty"),
    Refusal(sampan.searchsorted, [2, 3], [3, 3], says="searchsorted: last axis"),
    Refusal(sampan.searchsorted, [2], [3], says="searchsorted: side", side="left", right=True),
    Refusal(sampan.bucketize, [2], [2, 2], says="bucketize: 1-D"),
    Refusal(sampan.cumsum, [2], says="cumsum: axis 1", axis=1),
    Refusal(sampan.cumsum_, [2, 2], says="cumsum_: does not fit"),
    Refusal(sampan.cummax, [2], says="cummax: float32", dtype="float32", error=TypeError),
    Refusal(sampan.diff, [2], says="diff: at least 1", n=0),
    Refusal(sampan.trapezoid, [2, 3], [2], says="trapezoid: shape of y"),
    Refusal(sampan.prod, [2, 3], says="prod: twice", axis=[1, -1]),
    Refusal(sampan.reduce_as, [2, 3], [2], says="reduce_as: broadcast"),
    Refusal(sampan.median, [2, 0], says="median: no elements", axis=1),
    Refusal(sampan.quantile, [2], says="quantile: between 0 and 1", q=1.5),
    Refusal(sampan.unique, [2], says="unique: axis 1", axis=1),
    Refusal(sampan.bincount, [2], says="bincount: float32", error=TypeError),
    Refusal(sampan.histogram, [2], says="histogram: in order", min=2, max=1),
    Refusal(sampan.histogramdd, [4, 2], says="histogramdd: each coordinate", bins=[3]),
    Refusal(sampan.poisson, WHOLE, says="poisson: int64", error=TypeError),
    Refusal(sampan.normal_, WHOLE, says="normal_: int64", error=TypeError),
    Refusal(sampan.multinomial, [2, 3], says="multinomial: cannot draw 4", num_samples=4),
]
