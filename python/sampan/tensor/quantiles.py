"""Medians and quantiles. `axis` is one axis or several, or None for all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.checks import check_choice
from sampan.framework.dtype import DType
from sampan.tensor.arguments import Integers, op_error, widened
from sampan.tensor.creation import to_tensor
from sampan.tensor.reduction import Lines

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


class _Ranking(Lines):
    """Looks up the lines' elements by their rank, which may lie between two whole numbers."""

    def __init__(
        self, op: str, x: Tensor, axis: Integers | None, keepdim: bool, skips_nan: bool
    ) -> None:
        super().__init__(op, x, axis, keepdim)
        self.length = self.values.shape[1]
        if self.length == 0:
            raise op_error(op, "there are no elements to choose from", x=x)
        self.order = _engine.argsort(self.values, 1, self.length, False)
        self.numbers = (self.values == self.values).sum(1, DType.float64, keepdim=True)
        self.skips_nan = skips_nan

    def ranks(self, shares: Tensor | float) -> Tensor:
        """Return the rank at each share of a line, or that of its first NaN if NaN wins."""
        ranks = _engine.maximum(self.numbers - 1, 0) * shares
        if self.skips_nan:
            return ranks
        return _engine.where(self.numbers < self.length, self.numbers, ranks)

    def positions(self, ranks: Tensor) -> Tensor:
        return _engine.take_along_axis(self.order, ranks.astype(DType.int64), 1)

    def at(self, ranks: Tensor) -> Tensor:
        return _engine.take_along_axis(self.values, self.positions(ranks), 1)

    def interpolate(self, ranks: Tensor, method: str) -> Tensor:
        dtype = self.values.dtype if self.values.is_floating_point() else DType.float32
        below, above = _engine.floor(ranks), _engine.ceil(ranks)
        if method in ("lower", "higher", "nearest"):
            whole = {"lower": below, "higher": above}.get(method)
            return self.at(_engine.round(ranks) if whole is None else whole).astype(dtype)
        low, high = widened(self.at(below)), widened(self.at(above))
        weight: Tensor | float = 0.5
        if method == "linear":
            weight = _engine.where(below == above, 0.5, ranks - below).astype(low.dtype)
        # The first form is exact between equal values, and the second is right for infinite ones.
        mixed = _engine.where(
            _engine.isfinite(high - low), low.lerp(high, weight), low * (1 - weight) + high * weight
        )
        return mixed.astype(dtype)


def _median(
    op: str, x: Tensor, axis: Integers | None, keepdim: bool, mode: str, skips_nan: bool
) -> Any:
    check_choice(f"{op}: mode", mode, "avg", "min")
    ranking = _Ranking(op, x, axis, keepdim, skips_nan)
    ranks = ranking.ranks(0.5)
    if mode == "avg":
        return ranking.restore(ranking.interpolate(ranks, "midpoint"))
    values = ranking.restore(ranking.at(ranks))
    if axis is None or isinstance(axis, Sequence):
        return values
    return values, ranking.restore(ranking.positions(ranks))


def median(
    x: Tensor,
    axis: Integers | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """Return the middle value. Of two, "avg" takes their mean and "min" the lower.

    With "min" and an integer as `axis`, the result is the values and their positions.

    >>> sampan.median(sampan.to_tensor([4, 1, 2, 9])).item()
    3.0
    """
    return _median("median", x, axis, keepdim, mode, skips_nan=False)


def nanmedian(
    x: Tensor,
    axis: Integers | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """Return the `median` of the elements that are not NaN."""
    return _median("nanmedian", x, axis, keepdim, mode, skips_nan=True)


def _quantile(
    op: str,
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Integers | None,
    keepdim: bool,
    method: str,
    skips_nan: bool,
) -> Tensor:
    check_choice(f"{op}: interpolation", method, "linear", "lower", "higher", "midpoint", "nearest")
    ranking = _Ranking(op, x, axis, keepdim, skips_nan)
    if isinstance(q, _engine.TensorBase):
        # A rank past the end makes the lookup raise, so q need not come to the host.
        shares = q.astype(DType.float64)
        shares = _engine.where((shares >= 0) & (shares <= 1), shares, math.inf)
    else:
        given = np.asarray(q, np.float64)
        if not np.all((given >= 0) & (given <= 1)):
            raise op_error(op, f"q must lie between 0 and 1, but is {q}", x=x)
        with beside(x):
            shares = to_tensor(given)
    if shares.ndim > 1 or shares.size == 0:
        raise op_error(op, "q must be one number or a list of them", x=x, q=shares)
    found = ranking.interpolate(ranking.ranks(shares), method)
    return ranking.restore(found.T, [] if shares.size == 1 else shares.shape)


def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Integers | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """Return the value below which the share q lies. Several shares add a first axis.

    Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".

    >>> sampan.quantile(sampan.to_tensor([0.0, 10.0, 20.0]), [0.25, 1]).tolist()
    [5.0, 20.0]
    """
    return _quantile("quantile", x, q, axis, keepdim, interpolation, skips_nan=False)


def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Integers | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", x, q, axis, keepdim, interpolation, skips_nan=True)
