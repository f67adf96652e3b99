"""The Bernoulli distribution."""

from typing import Any

from sampan import _engine
from sampan.distribution.distribution import Distribution, parameters, register_kl
from sampan.framework.limits import finfo
from sampan.tensor.arguments import Integers
from sampan.tensor.logic import where
from sampan.tensor.random import bernoulli, rand
from sampan.tensor.tensor import Tensor


def _clipped(probabilities: Tensor) -> Tensor:
    epsilon = finfo(probabilities.dtype).eps
    return probabilities.clip(epsilon, 1 - epsilon)


def _logit(probabilities: Tensor) -> Tensor:
    return probabilities.log() - _engine.log1p(-probabilities)


class Bernoulli(Distribution):
    """Is one with the probability `probs`, and otherwise zero.

    The attribute `probs` stays one rounding step away from 0 and 1, so that logarithms are finite.
    """

    probs: Any

    def __init__(self, probs: Any, name: str | None = None) -> None:
        if isinstance(probs, int | float) and not 0 <= probs <= 1:
            raise ValueError(f"Bernoulli: probs must lie between 0 and 1, not {probs}")
        (self._exact,) = parameters(probs)
        self.probs = _clipped(self._exact)
        super().__init__(self._exact.shape)

    @property
    def logits(self) -> Tensor:
        """The logarithm of the odds."""
        return _logit(self.probs)

    @property
    def mean(self) -> Tensor:
        """The probability."""
        return self._exact

    @property
    def variance(self) -> Tensor:
        """The probability times its complement."""
        return self._exact * (1 - self._exact)

    def sample(self, shape: Integers = ()) -> Tensor:
        """Draw zeros and ones, in the type of `probs`."""
        return bernoulli(self._exact.broadcast_to(self._extend_shape(shape)))

    def rsample(self, shape: Integers = (), temperature: float = 1.0) -> Tensor:
        """Draw the logits of a relaxed sample. Their sigmoid nears 0 and 1 as it gets colder."""
        if not temperature > 0:
            raise ValueError(f"Bernoulli: the temperature must be above zero, not {temperature}")
        return (self.logits + _logit(_clipped(self._noise(rand, shape, self.probs)))) / temperature

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a draw that is not above the value."""
        return where(value < 0, 0, where(value < 1, 1 - self._exact, 1))

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        return -self.log_prob(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the probability of a zero or a one."""
        return _engine.lerp(_engine.log1p(-self.probs), self.probs.log(), value)


@register_kl(Bernoulli, Bernoulli)
def _divergence(p: Bernoulli, q: Bernoulli) -> Tensor:
    return p.log_prob(p.probs) - q.log_prob(p.probs)
