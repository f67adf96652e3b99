"""Random tensors. `sampan.seed` fixes them, and eager and planned runs draw the same ones."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.device.places import PlaceLike, beside, claim
from sampan.framework.dtype import FLOATS, DType, DTypeLike, as_dtype
from sampan.framework.random import seeded
from sampan.tensor.arguments import Integers, Operand, integers, op_error, overwritten
from sampan.tensor.creation import as_tensor

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor

# Each float type holds all whole numbers up to this one.
_EXACT = {DType.bfloat16: 2**8, DType.float16: 2**11, DType.float32: 2**24, DType.float64: 2**53}


def _new(draw: Callable[[], Tensor], device: PlaceLike | None, requires_grad: bool) -> Tensor:
    if device is None:
        values = draw()
    else:
        with _engine.DeviceScope(claim(device)):
            values = draw()
    if requires_grad:
        values.stop_gradient = False
    return values


def rand(
    shape: Integers,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw evenly from [0, 1)."""
    return _new(lambda: _engine.uniform(integers(shape), as_dtype(dtype)), device, requires_grad)


def rand_like(
    input: Tensor,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw evenly from [0, 1), in the shape and, by default, the type and place of `input`."""
    with beside(input):
        return rand(
            input.shape, as_dtype(dtype, input.dtype), device=device, requires_grad=requires_grad
        )


def uniform(
    shape: Integers,
    dtype: DTypeLike | None = None,
    min: float = 0.0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw evenly between `min` and `max`. A `seed` other than 0 fixes this draw alone."""
    if min > max:
        raise op_error("uniform", f"min, {min}, is above max, {max}")
    with seeded(seed):
        return _new(
            lambda: _engine.multiply_add(rand(shape, dtype), max - min, min), device, requires_grad
        )


def randn(
    shape: Integers,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw from the standard normal distribution."""
    return _new(
        lambda: _engine.standard_normal(integers(shape), as_dtype(dtype)), device, requires_grad
    )


def randn_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw as `randn` does, in the shape and, by default, the type and place of x."""
    with beside(x):
        return randn(x.shape, as_dtype(dtype, x.dtype), device=device, requires_grad=requires_grad)


def normal(
    mean: Operand = 0.0, std: Operand = 1.0, shape: Integers | None = None, name: str | None = None
) -> Tensor:
    """Draw from a normal distribution. A tensor as `mean` or `std` gives the shape and type."""
    if all(np.isscalar(value) for value in (mean, std)):
        if shape is None:
            raise ValueError("normal: give a shape, or a tensor as the mean or std")
        return _engine.multiply_add(randn(shape), std, mean)
    both = _engine.add(mean, std)
    sizes = both.shape if shape is None else both.broadcast_to(shape).shape
    with beside(both):
        draws = randn(sizes, both.dtype if both.is_floating_point() else None)
    return _engine.multiply_add(draws, std, mean)


def log_normal(
    mean: Operand = 1.0, std: Operand = 2.0, shape: Integers | None = None, name: str | None = None
) -> Tensor:
    """Draw values whose logarithms are `normal` with this mean and deviation."""
    return _engine.exp(normal(mean, std, shape))


def _limits(dtype: DType) -> tuple[int, int]:
    if dtype in FLOATS:
        return -_EXACT[dtype], _EXACT[dtype]
    return (0, 1) if dtype is DType.bool else (np.iinfo(dtype.name).min, np.iinfo(dtype.name).max)


def _holding(op: str, first: int, last: int, dtype: DTypeLike | None) -> DType:
    wanted = as_dtype(dtype, DType.int64)
    lowest, highest = _limits(wanted)
    if first < lowest or last > highest:
        raise op_error(op, f"{wanted.name} cannot hold the numbers from {first} to {last}")
    return wanted


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Integers = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw integers from [low, high), or from [0, low) if `high` is not given."""
    low, high = map(operator.index, (0, low) if high is None else (low, high))
    if low >= high:
        raise op_error("randint", f"there is no integer from {low} to {high}, which is left out")
    wanted = _holding("randint", low, high - 1, dtype)
    return _engine.cast(_engine.randint(integers(shape), low, high - 1), wanted)


def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw as `randint` does, in the shape and place of x and, by default, its type."""
    with beside(x):
        return randint(low, high, x.shape, as_dtype(dtype, x.dtype))


def randperm(
    n: int,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return the numbers below n in a random order."""
    wanted = _holding("randperm", 0, n - 1, dtype)
    return _new(lambda: rand([n], DType.float64).argsort().astype(wanted), device, requires_grad)


def bernoulli(x: Tensor, p: Operand | None = None, name: str | None = None) -> Tensor:
    """Draw ones with the probabilities in x, and otherwise zeros. `p` stands in for x's values."""
    if p is None:
        return _engine.bernoulli(x)
    with beside(x):
        return _engine.bernoulli(_engine.full(x.shape, p, DType.float64)).astype(x.dtype)


def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Draw counts, in the type of x, from Poisson distributions with these rates."""
    return _engine.poisson(x)


def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from gamma distributions with these concentrations and a rate of one."""
    return _engine.standard_gamma(x)


def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """Draw the number of successes in `count` trials, as int64. The operands broadcast."""
    count, prob = as_tensor(count), as_tensor(prob)
    shape = (count == prob).shape
    wide = (each.astype(DType.float64).broadcast_to(shape) for each in (count, prob))
    return _engine.binomial(*wide).astype(DType.int64)


def multinomial(
    x: Tensor, num_samples: int = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    """Draw positions in each row of x, in proportion to the weights there.

    >>> sampan.multinomial(sampan.to_tensor([0.0, 5.0, 0.0]), 2, replacement=True).tolist()
    [1, 1]
    """
    if x.ndim not in (1, 2) or x.shape[-1] == 0:
        raise op_error("multinomial", "the weights must be one or more rows, not empty", x=x)
    if num_samples < 1 or (num_samples > x.shape[-1] and not replacement):
        raise op_error("multinomial", f"cannot draw {num_samples} from each row", x=x)
    weights = x.detach().astype(DType.float64)
    running = _engine.cumsum(weights, -1)
    total = running[..., -1:]
    is_valid = (weights.min(-1, True) >= 0) & total.isfinite() & (total > 0)
    if replacement or num_samples == 1:
        draws = _engine.multinomial_noise(is_valid.broadcast_to([*x.shape[:-1], num_samples]))
        return _engine.searchsorted(running / total, draws, False)
    # Each position waits an exponential time at the rate of its weight, and the first ones win.
    is_valid = is_valid & (weights.count_nonzero(-1, True) >= num_samples)
    waits = -_engine.multinomial_noise(is_valid.broadcast_to(x.shape)).log()
    return _engine.argsort(weights / total / waits, -1, num_samples, True)


def _draws_for(op: str, x: Tensor, draw: Callable[..., Tensor] = rand) -> Tensor:
    """Return standard draws for filling x, in at least float32."""
    if not x.is_floating_point():
        raise op_error(op, f"expected floats but got {x.dtype.name}", TypeError, x=x)
    with beside(x):
        return draw(x.shape, DType.float64 if x.dtype is DType.float64 else DType.float32)


def _require(op: str, x: Tensor, holds: bool, problem: str) -> None:
    if not holds:
        raise op_error(op, problem, x=x)


def uniform_(
    x: Tensor, min: float = 0.0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill x with `uniform` draws."""
    with beside(x):
        return overwritten(x, uniform(x.shape, x.dtype, min, max, seed))


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill x with `normal` draws."""
    return overwritten(x, _engine.multiply_add(_draws_for("normal_", x, randn), std, mean))


def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill x with `log_normal` draws."""
    return overwritten(
        x, _engine.multiply_add(_draws_for("log_normal_", x, randn), std, mean).exp()
    )


def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill x with exponential draws of the rate `lam`."""
    _require("exponential_", x, lam > 0, f"lam must be above zero, not {lam}")
    return overwritten(x, _engine.log1p(-_draws_for("exponential_", x)) / -lam)


def cauchy_(x: Tensor, loc: Operand = 0, scale: Operand = 1, name: str | None = None) -> Tensor:
    """Fill x with Cauchy draws."""
    angles = (_draws_for("cauchy_", x) - 0.5) * math.pi
    return overwritten(x, _engine.multiply_add(_engine.tan(angles), scale, loc))


def geometric_(x: Tensor, probs: Operand, name: str | None = None) -> Tensor:
    """Fill x with the numbers of trials up to the first success, which has the chance `probs`."""
    if isinstance(probs, int | float):
        _require("geometric_", x, 0 < probs <= 1, f"probs must lie in (0, 1], not {probs}")
    with beside(x):
        chances = _engine.full(x.shape, probs, DType.float64)
        failures = _engine.log1p(-rand(x.shape, DType.float64)) / _engine.log1p(-chances)
    return overwritten(x, _engine.where(chances > 0, failures.floor() + 1, math.nan))


def bernoulli_(x: Tensor, p: Operand = 0.5, name: str | None = None) -> Tensor:
    """Fill x with ones at the probability p, and otherwise with zeros."""
    return overwritten(x, bernoulli(x, p))


def random_(x: Tensor, from_: int = 0, to: int | None = None) -> Tensor:
    """Fill x with integers from [from_, to). By default they go as high as its type counts."""
    return overwritten(x, randint_like(x, from_, _limits(x.dtype)[1] + 1 if to is None else to))
