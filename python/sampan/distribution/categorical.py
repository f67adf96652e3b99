"""The categorical distribution."""

import math
from typing import Any

from sampan import _engine
from sampan.distribution.distribution import Distribution, parameters, register_kl
from sampan.nn.functional import log_softmax, softmax
from sampan.tensor.arguments import Integers, integers, op_error, widened
from sampan.tensor.logic import where
from sampan.tensor.manipulation import regroup
from sampan.tensor.random import multinomial
from sampan.tensor.tensor import Tensor


class Categorical(Distribution):
    """Picks a position along the last axis of `logits`.

    As in Paddle, the argument has two meanings. `sample`, `entropy` and `kl_divergence` take its
    softmax. `prob`, `probs` and `log_prob` take it as weights and divide by their sum; they give
    NaN if a weight is negative.

    >>> sampan.distribution.Categorical([1.0, 3.0]).probs(sampan.to_tensor([1])).tolist()
    [0.75]
    """

    def __init__(self, logits: Any, name: str | None = None) -> None:
        (self.logits,) = parameters(logits)
        if self.logits.ndim == 0 or self.logits.shape[-1] == 0:
            raise op_error("Categorical", "there must be a category", logits=self.logits)
        super().__init__(self.logits.shape[:-1])

    def sample(self, shape: Integers = ()) -> Tensor:
        """Draw int64 positions."""
        rows = softmax(widened(self.logits.detach())).reshape([-1, self.logits.shape[-1]])
        count = math.prod(integers(shape))
        drawn = multinomial(rows, max(count, 1), replacement=True)[:, :count]
        return regroup(drawn.T, list(self._extend_shape(shape)))

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        logs = log_softmax(self.logits)
        return -_expected(logs, logs).squeeze(-1)

    def prob(self, value: Tensor) -> Tensor:
        """Return each position's share of the weights.

        A 1-D value is looked up in every row. One of the rank of `logits` goes row by row.
        """
        is_valid = self.logits.min(-1, True) >= 0
        shares = self.logits / where(is_valid, self.logits.sum(-1, keepdim=True), math.nan)
        if shares.ndim == 1 or value.ndim <= 1:
            return _engine.take(shares, value, -1)
        return _engine.take_along_axis(shares, value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of `prob`."""
        return self.prob(value).log()


def _expected(logs: Tensor, terms: Tensor) -> Tensor:
    """Return the mean of the terms under log-probabilities. Impossible ones count for nothing."""
    return (logs.exp() * where(logs == -math.inf, 0, terms)).sum(-1, keepdim=True)


@register_kl(Categorical, Categorical)
def _divergence(p: Categorical, q: Categorical) -> Tensor:
    if p.logits.shape[-1] != q.logits.shape[-1]:
        raise op_error("kl_divergence", "the numbers of categories differ", p=p.logits, q=q.logits)
    logs = log_softmax(p.logits)
    return _expected(logs, logs - log_softmax(q.logits))
