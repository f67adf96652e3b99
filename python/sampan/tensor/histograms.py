"""Counts of values. A bin holds its lower edge, and the last one also its upper."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import FLOATS, DType
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import arange, as_tensor, ones_like, zeros
from sampan.tensor.manipulation import concat

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def _tally(op: str, bins: Tensor, count: int, weights: Tensor | None) -> Tensor:
    """Return the float64 weight in each of `count` bins."""
    if weights is not None and weights.shape != bins.shape:
        raise op_error(op, "there must be one weight for each sample", x=bins, weights=weights)
    terms = ones_like(bins, DType.float64) if weights is None else weights.astype(DType.float64)
    with beside(bins):
        return zeros([count], DType.float64).index_add(bins.flatten(), 0, terms.flatten())


def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None
) -> Tensor:
    """Count each number from 0 to the largest in a 1-D tensor, or add up its weights.

    >>> sampan.bincount(sampan.to_tensor([3, 1, 3])).tolist()
    [0, 1, 0, 2]
    """
    if x.is_floating_point() or x.dtype is DType.bool:
        raise op_error("bincount", f"expected integers but got {x.dtype.name}", TypeError, x=x)
    if x.ndim != 1 or minlength < 0:
        raise op_error("bincount", f"x must be 1-D, and minlength, {minlength}, not negative", x=x)
    if x.size and (smallest := int(x.min())) < 0:
        raise op_error("bincount", f"cannot count the negative number {smallest}", x=x)
    totals = _tally("bincount", x, max(int(x.max()) + 1 if x.size else 0, minlength), weights)
    if weights is None:
        return totals.astype(DType.int64)
    return totals.astype(weights.dtype) if weights.dtype in FLOATS else totals


def _even_edges(op: str, x: Tensor, bins: int, span: Sequence[float] | None) -> Tensor:
    """Return float64 edges over the span or else the finite values. A point is widened."""
    if bins < 1:
        raise op_error(op, f"there must be at least one bin, not {bins}", x=x)
    with beside(x):
        low = high = zeros([1], DType.float64)
        steps = arange(bins, dtype=DType.float64)
    if span is not None:
        if not -math.inf < span[0] <= span[1] < math.inf:
            raise op_error(op, f"the range {list(span)} must be finite and in order", x=x)
        low, high = low + span[0], high + span[1]
    elif x.size:
        values = x.detach().astype(DType.float64)
        is_finite = values.isfinite()
        low = _engine.where(is_finite.any(), _engine.where(is_finite, values, math.inf).min(), low)
        high = _engine.where(is_finite, values, low).max().flatten()
    margin = (low == high) * 0.5
    low, high = low - margin, high + margin
    return concat([steps * (high - low) / bins + low, high])


def _histogram(
    op: str,
    columns: Sequence[Tensor],
    edges: Sequence[Tensor],
    weights: Tensor | None,
    density: bool,
) -> Tensor:
    """Return float64 totals, with an axis for each column of coordinates."""
    sizes = [len(each) - 1 for each in edges]
    count = math.prod(sizes)
    number: Any = 0
    is_inside: Any = True
    volumes: Any = 1
    for column, borders, size in zip(columns, edges, sizes, strict=True):
        number = number * size + _engine.searchsorted(borders[1:-1], column, True)
        is_inside = _engine.logical_and(is_inside, (column >= borders[0]) & (column <= borders[-1]))
        volumes = (volumes * borders.diff()).unsqueeze(-1)
    # One more bin takes what lies outside.
    totals = _tally(op, _engine.where(is_inside, number, count), count + 1, weights)[:-1]
    totals = totals.reshape(sizes)
    return totals / totals.sum() / volumes.squeeze(-1) if density else totals


def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """Return the float32 edges of even bins from `min` to `max`, or over the data if both are 0."""
    span = None if min == max == 0 else (min, max)
    return _even_edges("histogram_bin_edges", input, bins, span).astype(DType.float32)


def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Count the elements in even bins from `min` to `max`, or over the data if those are equal.

    With `weight`, or with `density`, whose integral is one, the result is float32.
    """
    edges = _even_edges("histogram", input, bins, None if min == max else (min, max))
    totals = _histogram("histogram", [input], [edges], weight, density)
    return totals.astype(DType.float32 if density or weight is not None else DType.int64)


def histogramdd(
    x: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Count points, whose coordinates lie on the last axis. Return the counts and the edges.

    `bins` is one number of bins, or a number or the rising edges for each coordinate. `ranges`
    lists the low and the high end of each coordinate in turn. Edges that do not rise give NaN.
    """
    if x.ndim < 2 or x.shape[-1] == 0:
        raise op_error("histogramdd", "x must have at least two axes, and a coordinate", x=x)
    count = x.shape[-1]
    wanted: list[Any] = list(bins) if isinstance(bins, Sequence) else [bins] * count
    if len(wanted) != count or (ranges is not None and len(ranges) != 2 * count):
        raise op_error(
            "histogramdd", "each coordinate needs its bins, and two ends of a range", x=x
        )
    columns = [x[..., i] for i in range(count)]
    edges = []
    rises = as_tensor(True)
    for i, each in enumerate(wanted):
        if isinstance(each, int | np.integer):
            span = None if ranges is None else ranges[2 * i : 2 * i + 2]
            edges.append(_even_edges("histogramdd", columns[i], int(each), span))
        elif (given := as_tensor(each)).ndim == 1 and given.size > 1 and ranges is None:
            edges.append(given.detach())
            rises = _engine.logical_and(rises, (given[1:] > given[:-1]).all())
        else:
            problem = "edges must be 1-D, at least two, and without ranges"
            raise op_error("histogramdd", problem, x=x, edges=given)
    totals = _histogram("histogramdd", columns, edges, weights, density)
    totals = _engine.where(rises, totals, math.nan)
    dtype = x.dtype if x.is_floating_point() else DType.float32
    return totals.astype(dtype), [each.astype(dtype) for each in edges]
