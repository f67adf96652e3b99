"""The normal distribution."""

import math
from typing import Any

from sampan.distribution.distribution import Distribution, parameters, register_kl
from sampan.framework.random import seeded
from sampan.tensor.arguments import Integers
from sampan.tensor.random import randn
from sampan.tensor.tensor import Tensor

_LOG_ROOT_TAU = math.log(math.tau) / 2


class Normal(Distribution):
    """Has the mean `loc` and the deviation `scale`: numbers, lists, arrays or tensors."""

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        if isinstance(scale, int | float) and not scale >= 0:
            raise ValueError(f"Normal: the scale cannot be {scale}")
        self.loc, self.scale = parameters(loc, scale)
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        """`loc`."""
        return self.loc

    @property
    def variance(self) -> Tensor:
        """The square of `scale`."""
        return self.scale.square()

    def sample(self, shape: Integers = (), seed: int = 0) -> Tensor:
        """Draw values without gradients. A `seed` other than 0 fixes this draw alone."""
        with seeded(seed):
            return self.rsample(shape).detach()

    def rsample(self, shape: Integers = ()) -> Tensor:
        """Draw values through which gradients reach `loc` and `scale`."""
        return self._noise(randn, shape, self.loc) * self.scale + self.loc

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return self.scale.log() + (_LOG_ROOT_TAU + 0.5)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density."""
        return ((value - self.loc) / self.scale).square() * -0.5 - self.scale.log() - _LOG_ROOT_TAU


@register_kl(Normal, Normal)
def _divergence(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return (ratio.square() + ((p.loc - q.loc) / q.scale).square() - 1) / 2 - ratio.log()
