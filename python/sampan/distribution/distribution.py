"""The base class, and the table of divergences between pairs of classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sampan.device.places import beside
from sampan.framework.dtype import DType, as_dtype
from sampan.tensor.arguments import Integers, integers
from sampan.tensor.creation import full, to_tensor
from sampan.tensor.tensor import Tensor

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Tensor])
_divergences: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


class Distribution:
    """A batch of distributions. A sample has the shape `shape + batch_shape + event_shape`."""

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape = tuple(batch_shape)
        self._event_shape = tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to."""
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one draw from one distribution."""
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        """The expected square of the distance from the mean."""
        raise self._lacks("variance")

    def sample(self, shape: Integers = ()) -> Tensor:
        """Draw values without gradients."""
        raise self._lacks("sample")

    def rsample(self, shape: Integers = ()) -> Tensor:
        """Draw values through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        raise self._lacks("entropy")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density or probability of a value."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """Return the density or probability of a value."""
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """Do as `prob` does."""
        return self.prob(value)

    def kl_divergence(self, other: Distribution) -> Tensor:
        """Return KL(self || other)."""
        return kl_divergence(self, other)

    def _extend_shape(self, shape: Integers) -> tuple[int, ...]:
        return (*integers(shape), *self.batch_shape, *self.event_shape)

    def _noise(self, draw: Callable[..., Tensor], shape: Integers, like: Tensor) -> Tensor:
        with beside(like):
            return draw(self._extend_shape(shape), like.dtype)

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}")


def parameters(*values: Any) -> list[Tensor]:
    """Return numbers, lists, arrays and tensors as float tensors of one shape, type and device."""
    given = [
        value if isinstance(value, Tensor | int | float) else to_tensor(value) for value in values
    ]
    joint = sum(given[1:], given[0])
    if not isinstance(joint, Tensor):
        return [full([], value, as_dtype(None)) for value in given]
    dtype = joint.dtype if joint.is_floating_point() else as_dtype(None)
    with beside(joint):
        return [_fitted(value, joint.shape, dtype) for value in given]


def _fitted(value: Tensor | float, shape: list[int], dtype: DType) -> Tensor:
    if not isinstance(value, Tensor):
        return full(shape, value, dtype)
    return (value if value.shape == shape else value.broadcast_to(shape)).astype(dtype)


def register_kl(cls_p: type[Distribution], cls_q: type[Distribution]) -> Callable[[_Rule], _Rule]:
    """Return a decorator that makes a function the divergence between two classes."""
    for kind in cls_p, cls_q:
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise TypeError(f"register_kl: expected a subclass of Distribution but got {kind!r}")

    def register(rule: _Rule) -> _Rule:
        _divergences[cls_p, cls_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return KL(p || q), by the rule for the nearest classes of p and then of q.

    >>> from sampan.distribution import Normal, kl_divergence
    >>> kl_divergence(Normal(0.0, 1.0), Normal(2.0, 1.0)).item()
    2.0
    """
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if rule := _divergences.get((first, second)):
                return rule(p, q)
    pair = f"{type(p).__name__} and {type(q).__name__}"
    raise NotImplementedError(f"kl_divergence: there is no rule for {pair}; see register_kl")
