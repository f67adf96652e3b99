"""Random tensors. `sampan.seed` fixes them, and eager and planned runs draw the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import FLOATS, DType, DTypeLike, as_dtype
from sampan.framework.random import draw_seed
from sampan.tensor.arguments import Integers, Operand, integers, op_error
from sampan.tensor.creation import to_tensor

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def rand(shape: Integers, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw evenly from [0, 1)."""
    return _engine.uniform(integers(shape), as_dtype(dtype))


def uniform(
    shape: Integers,
    dtype: DTypeLike | None = None,
    min: float = 0.0,
    max: float = 1.0,
    *,
    name: str | None = None,
) -> Tensor:
    """Draw evenly between `min` and `max`."""
    if min > max:
        raise op_error("uniform", f"min, {min}, is above max, {max}")
    return _engine.multiply_add(rand(shape, dtype), max - min, min)


def randn(shape: Integers, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw from the standard normal distribution."""
    return _engine.standard_normal(integers(shape), as_dtype(dtype))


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


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Sequence[int] = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw integers from [low, high), or from [0, low) if `high` is not given."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise op_error("randint", f"there is no integer from {low} to {high}, which is left out")
    wanted = _holding("randint", low, high - 1, dtype)
    return to_tensor(
        np.random.default_rng(draw_seed()).integers(low, high, integers(shape)), wanted
    )


def randperm(n: int, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """Return the numbers below n in a random order."""
    wanted = _holding("randperm", 0, n - 1, dtype)
    return to_tensor(np.random.default_rng(draw_seed()).permutation(n), wanted)


def _holding(op: str, first: int, last: int, dtype: DTypeLike | None) -> DType:
    wanted = as_dtype(dtype, DType.int64)
    if wanted in FLOATS:
        return wanted
    limits = np.iinfo(wanted.name)
    if first < limits.min or last > limits.max:
        raise op_error(op, f"{wanted.name} cannot hold the numbers from {first} to {last}")
    return wanted
