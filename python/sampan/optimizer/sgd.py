"""Gradient descent, plain, with momentum, and with a mean of gradients."""

from collections.abc import Mapping
from typing import Any

from sampan import _engine
from sampan.framework.checks import checked_count
from sampan.nn.clip import GradientClip
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Decay, Optimizer, Parameters, Rule
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor


class SGD(Optimizer):
    """weight -= learning_rate * gradient."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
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
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        own = {"momentum": momentum, "use_nesterov": use_nesterov, "rescale_grad": rescale_grad}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        rule = "nesterov" if settings["use_nesterov"] else "momentum"
        return rule, settings["rescale_grad"], settings["momentum"], 0.0, 0.0


class ASGD(Optimizer):
    """Moves against the mean of the last `batch_num` gradients, and so keeps that many.

    With the batches of an epoch in a fixed order, this is the stochastic average gradient (Schmidt
    et al., 2013).
    """

    _slots = ("d", "y", "step")
    _paddle_slots = ("d", "y", "m")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        self._window = checked_count("batch_num", batch_num)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return "asgd", 1.0, 0.0, 0.0, 0.0

    def _initial_state(self, parameter: Tensor, settings: Mapping[str, Any]) -> list[Tensor]:
        return _engine.initial_state("asgd", parameter, self._window)

    def _saved_slots(self, position: int) -> dict[str, Tensor]:
        slots = super()._saved_slots(position)
        return slots | {"m": slots["step"].reshape([1])}

    def _from_paddle(self, position: int, slots: dict[str, Any]) -> dict[str, Any]:
        return slots | ({"step": int(to_tensor(slots["m"]))} if "m" in slots else {})
