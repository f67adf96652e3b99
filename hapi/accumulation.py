"""Gradients of several batches, combined into those of one large batch.

A mean over a large batch weights each small one by what its own mean was divided by. That differs
between the terms of a loss, such as two cross-entropies with ignored labels, and is known only
after the last batch. So each such term has its own backward pass and its own running mean.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from sampan import _engine
from sampan.framework.dtype import DType
from sampan.hapi.objective import Loss
from sampan.tensor.creation import zeros_like
from sampan.tensor.tensor import Tensor

Weight: TypeAlias = Tensor | int | None
Gradients: TypeAlias = list[Tensor | None]


class Part(NamedTuple):
    """One term over the batches so far. A sum has no weight."""

    weight: Weight
    # None if no other term has any, so that the leaves themselves hold them.
    gradients: Gradients | None


Parts: TypeAlias = dict[str | int, Part]


def total_of(losses: Sequence[Loss]) -> Tensor:
    """Return the sum of all elements of the losses."""
    terms = [loss.value.sum() if loss.value.ndim else loss.value for loss in losses]
    return sum(terms[1:], terms[0])


class Terms:
    """The means of one batch whose weights depend on its labels, cut off from the loss."""

    def __init__(self) -> None:
        self._cuts: list[tuple[Tensor, Tensor, Tensor]] = []

    def swap(self, mean: Tensor, weight: Tensor) -> Tensor:
        """Return a stand-in, whose gradient will say how much the mean counts in the loss."""
        if mean.stop_gradient:
            return mean
        stand_in = mean.detach()
        stand_in.stop_gradient = False
        self._cuts.append((mean, stand_in, weight.detach().astype(DType.float64)))
        return stand_in.clone()

    def backward(
        self,
        losses: list[Loss],
        samples: int,
        leaves: list[Tensor],
        earlier: Parts,
        scale: Tensor | None,
    ) -> Parts:
        """Leave the gradients of this and the earlier batches on the leaves, times `scale`."""
        held = [leaf.grad for leaf in leaves]
        parts = {
            key: Part(weight, held if gradients is None else gradients)
            for key, (weight, gradients) in earlier.items()
        }

        def add(key: str | int, root: Tensor, seed: Tensor | None, weight: Weight) -> None:
            _engine.clear_gradients(leaves, False)
            if not root.stop_gradient:
                root.backward(seed, retain_graph=True)
            parts[key] = _merged(parts.get(key), weight, [leaf.grad for leaf in leaves])

        if means := [loss for loss in losses if loss.reduction.is_mean]:
            weight = means[0].reduction.weight if len(means) == 1 else None
            add("means", total_of(means), scale, weight if isinstance(weight, int) else samples)
        if sums := [loss for loss in losses if not loss.reduction.is_mean]:
            add("sums", total_of(sums), scale, None)
        # Backwards, in case that one mean was computed from another.
        for key, (mean, stand_in, divisor) in reversed(list(enumerate(self._cuts))):
            if (factor := stand_in.grad) is not None:
                add(key, mean, factor, divisor)
        self._cuts.clear()
        return _store(parts, leaves, held)


def _merged(earlier: Part | None, weight: Weight, new: Gradients) -> Part:
    if earlier is None:
        return Part(weight, new)
    assert earlier.gradients is not None
    pairs = zip(earlier.gradients, new, strict=True)
    if weight is None or earlier.weight is None:
        return Part(None, [_sum(pair) for pair in pairs])
    total = weight + earlier.weight
    share = weight / (total + (total == 0))
    shares: dict[DType, tuple[Tensor | float, Tensor | float]] = {}

    def scaled(gradient: Tensor | None, is_new: bool) -> Tensor | None:
        if gradient is None:
            return None
        if (dtype := gradient.dtype) not in shares:
            own = share.astype(dtype) if isinstance(share, Tensor) else share
            shares[dtype] = 1 - own, own
        return gradient * shares[dtype][is_new]

    return Part(total, [_sum((scaled(old, False), scaled(own, True))) for old, own in pairs])


def _sum(gradients: Sequence[Tensor | None]) -> Tensor | None:
    present = [gradient for gradient in gradients if gradient is not None]
    return sum(present[1:], present[0]) if present else None


def _store(parts: Parts, leaves: list[Tensor], held: Gradients) -> Parts:
    filled = {
        key: gradients
        for key, (_, gradients) in parts.items()
        if gradients is not None and any(gradient is not None for gradient in gradients)
    }
    for leaf, before, *gradients in zip(leaves, held, *filled.values(), strict=True):
        total = _sum(gradients)
        # A parameter that has had a gradient goes on with zeros, as it does without accumulation.
        leaf.grad = zeros_like(leaf) if total is None and before is not None else total
    if len(filled) != 1:
        return parts
    return {key: Part(part.weight, None) if key in filled else part for key, part in parts.items()}
