"""Gradient descent, plain and with momentum. `weight_decay` adds decay * weight to the gradient."""

from collections.abc import Mapping
from typing import Any

from sampan.nn.clip import GradientClip
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Decay, Optimizer, Parameters


class SGD(Optimizer):
    """weight -= learning_rate * gradient."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _rule(self, settings: Mapping[str, Any]) -> tuple[str, float, float, float, float]:
        return "sgd", 1.0, 0.0, 0.0, 0.0


class Momentum(Optimizer):
    """velocity = momentum * velocity + gradient; weight -= learning_rate * velocity."""

    _slots = _paddle_slots = ("velocity",)

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        *,
        rescale_grad: float = 1.0,
        name: str | None = None,
    ) -> None:
        own = {"momentum": momentum, "use_nesterov": use_nesterov, "rescale_grad": rescale_grad}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> tuple[str, float, float, float, float]:
        rule = "nesterov" if settings["use_nesterov"] else "momentum"
        return rule, settings["rescale_grad"], settings["momentum"], 0.0, 0.0
