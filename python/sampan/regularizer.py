"""Penalties on weights, for an optimizer's `weight_decay` or a ParamAttr's `regularizer`."""

from dataclasses import dataclass

from sampan.framework.checks import checked

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


@dataclass(eq=False)
class WeightDecayRegularizer:
    """What L1Decay and L2Decay share. A parameter's own replaces the optimizer's."""

    coeff: float = 0.0

    def __post_init__(self) -> None:
        self.coeff = checked("coeff", self.coeff)


class L1Decay(WeightDecayRegularizer):
    """Adds coeff * sign(weight) to the gradient."""


class L2Decay(WeightDecayRegularizer):
    """Adds coeff * weight to the gradient."""
