"""The uniform distribution."""

import math
from typing import Any

from sampan.distribution.distribution import Distribution, parameters, register_kl
from sampan.framework.random import seeded
from sampan.tensor.arguments import Integers
from sampan.tensor.logic import where
from sampan.tensor.random import rand
from sampan.tensor.tensor import Tensor


class Uniform(Distribution):
    """Is even over [low, high). The ends are numbers, lists, arrays or tensors."""

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        if isinstance(low, int | float) and isinstance(high, int | float) and not low <= high:
            raise ValueError(f"Uniform: low, {low}, is above high, {high}")
        self.low, self.high = parameters(low, high)
        super().__init__(self.low.shape)

    @property
    def mean(self) -> Tensor:
        """The middle of the range."""
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        """A twelfth of the square of the range."""
        return (self.high - self.low).square() / 12

    def sample(self, shape: Integers = (), seed: int = 0) -> Tensor:
        """Draw values without gradients. A `seed` other than 0 fixes this draw alone."""
        with seeded(seed):
            return self.rsample(shape).detach()

    def rsample(self, shape: Integers = ()) -> Tensor:
        """Draw values through which gradients reach the ends."""
        return self._noise(rand, shape, self.low) * (self.high - self.low) + self.low

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return (self.high - self.low).log()

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density."""
        return where((value >= self.low) & (value < self.high), -self.entropy(), -math.inf)


@register_kl(Uniform, Uniform)
def _divergence(p: Uniform, q: Uniform) -> Tensor:
    return where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)
