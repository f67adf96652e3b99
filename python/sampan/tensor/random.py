"""Random tensors. `sampan.seed` fixes them, and eager and planned runs draw the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sampan import _engine
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.framework.random import draw_seed
from sampan.tensor.arguments import Integers, Operand, integers
from sampan.tensor.creation import to_tensor

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def rand(shape: Integers, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw evenly from [0, 1)."""
    return _engine.uniform(integers(shape), as_dtype(dtype))


def uniform(
    shape: Integers,
    dtype: DTypeLike | None = None,
    min: float = -1.0,
    max: float = 1.0,
    *,
    name: str | None = None,
) -> Tensor:
    """Draw evenly between `min` and `max`."""
    return _engine.multiply_add(rand(shape, dtype), max - min, min)


def randn(shape: Integers, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw from the standard normal distribution."""
    return _engine.standard_normal(integers(shape), as_dtype(dtype))


def normal(
    mean: Operand = 0.0, std: Operand = 1.0, shape: Integers | None = None, name: str | None = None
) -> Tensor:
    """Draw from a normal distribution. Where `mean` or `std` is a tensor, it gives the shape."""
    shapes = [value.shape for value in (mean, std) if not isinstance(value, int | float)]
    if shape is None and not shapes:
        raise ValueError("normal: give a shape, or a tensor as the mean or std")
    sizes = np.broadcast_shapes(*shapes, () if shape is None else integers(shape))
    return _engine.multiply_add(randn(sizes), std, mean)


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Sequence[int] = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw integers from [low, high), or from [0, low) if `high` is not given."""
    values = np.random.default_rng(draw_seed()).integers(low, high, integers(shape))
    return to_tensor(values, as_dtype(dtype, DType.int64))


def randperm(n: int, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """Return the numbers below n in a random order."""
    return to_tensor(np.random.default_rng(draw_seed()).permutation(n), dtype)
