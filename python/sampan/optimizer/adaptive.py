"""Optimizers that give each element a rate of its own, without Adam's correction for bias."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from sampan.nn.clip import GradientClip
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Decay, Optimizer, Parameters, Rule
from sampan.tensor.tensor import Tensor


class Adagrad(Optimizer):
    """moment += gradient²; weight -= learning_rate * gradient / (sqrt(moment) + epsilon)."""

    _slots = _paddle_slots = ("moment",)

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        own = {"epsilon": epsilon, "initial_accumulator_value": initial_accumulator_value}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return "adagrad", 1.0, 0.0, 0.0, settings["epsilon"]

    def _initial_state(self, parameter: Tensor, settings: Mapping[str, Any]) -> list[Tensor]:
        (moment,) = super()._initial_state(parameter, settings)
        return [moment.fill_(settings["initial_accumulator_value"])]


class Adadelta(Optimizer):
    """Adadelta (Zeiler, 2012). The paper's rule has a `learning_rate` of 1."""

    _slots = _paddle_slots = ("_avg_squared_grad", "_avg_squared_update")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
    ) -> None:
        own = {"epsilon": epsilon, "rho": rho}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return "adadelta", 1.0, 0.0, settings["rho"], settings["epsilon"]


class RMSProp(Optimizer):
    """velocity = momentum * velocity + learning_rate * gradient / sqrt(mean square + epsilon).

    The weight moves against the velocity. `centered` takes the variance for the mean square.
    """

    _slots = _paddle_slots = ("momentum", "mean_square", "mean_grad")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
    ) -> None:
        own = {"rho": rho, "epsilon": epsilon, "momentum": momentum, "centered": centered}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        rule = "centred_rmsprop" if settings["centered"] else "rmsprop"
        return rule, 1.0, settings["momentum"], settings["rho"], settings["epsilon"]


class Rprop(Optimizer):
    """Moves each weight against its gradient's sign, for training on whole data sets at once.

    An element's step starts at `learning_rate` and stays within `learning_rate_range`. It is
    multiplied by `etas[1]` while the sign lasts, and by `etas[0]` when that changes.
    """

    _slots = _paddle_slots = ("prevs", "learning_rates")

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: Sequence[float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: Sequence[float] = (0.5, 1.2),
        grad_clip: GradientClip | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if isinstance(learning_rate, LRScheduler):
            self._refuse_rate()
        own = {"learning_rate_range": learning_rate_range, "etas": etas}
        super().__init__(learning_rate, parameters, None, grad_clip, **own)
        if not learning_rate_range[0] <= learning_rate <= learning_rate_range[1]:
            raise ValueError(f"learning_rate {learning_rate} is outside {learning_rate_range}")
        self._first_rate = self.get_lr()

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        # `lr_find`, `fine_tune` and `set_hyperparameters` change the rate without a setter.
        if self.get_lr() != self._first_rate:
            self._refuse_rate()
        return "rprop", 1.0, *settings["etas"], 0.0, *settings["learning_rate_range"]

    def _initial_state(self, parameter: Tensor, settings: Mapping[str, Any]) -> list[Tensor]:
        previous, steps = super()._initial_state(parameter, settings)
        own = getattr(parameter, "optimize_attr", {}).get("learning_rate", 1)
        return [previous, steps.fill_(self.get_lr() * settings["learning_rate"] * own)]

    def _refuse_rate(self, *given: Any, **named: Any) -> NoReturn:
        """Raise, since Rprop adapts its own steps."""
        raise TypeError("Rprop's learning_rate is only its first step, so it cannot be changed")

    set_lr = set_lr_scheduler = scale_lr = _refuse_rate
