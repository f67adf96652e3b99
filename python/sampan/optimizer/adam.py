"""Adam and its relatives."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sampan.framework.checks import checked
from sampan.nn.clip import GradientClip
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.moments import MomentOptimizer, as_float32, first_of
from sampan.optimizer.optimizer import Decay, Parameters, Rule
from sampan.optimizer.portable import Portable
from sampan.tensor.tensor import Tensor


class Adam(MomentOptimizer):
    """Adam (Kingma and Ba, 2015). `weight_decay` adds decay * weight to the gradient.

    `amsgrad` divides by the largest mean square so far. With `lazy_mode`, a sparse gradient updates
    only its own rows.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._lazy_mode = bool(lazy_mode)
        self._rule_name = "amsgrad" if amsgrad else "adam"
        if amsgrad:
            self._slots = ("moment1", "moment2", "moment2_max", "step")
            self._paddle_slots += ("moment2_max",)
        own = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return self._averaging(self._rule_name, settings)


class AdamW(Adam):
    """Adam whose decay shrinks the weights directly, by learning_rate * weight_decay.

    `lr_ratio(parameter)` multiplies a parameter's learning rate, and `apply_decay_param_fun(name)`
    says whether it decays. Each is asked once, when the parameter joins the optimizer.
    """

    _own_decay = "weight_decay"

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: GradientClip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if use_lowprecision_moment:
            raise ValueError(
                "use_lowprecision_moment is not supported; moments are at least float32"
            )
        self._lr_ratio = None if lr_ratio is None else Portable("lr_ratio", lr_ratio)
        decays = apply_decay_param_fun
        self._decays = None if decays is None else Portable("apply_decay_param_fun", decays)
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            weight_decay,
            grad_clip,
            lazy_mode,
            amsgrad=amsgrad,
        )

    def _adjustment(self, parameter: Tensor) -> tuple[float, bool]:
        ratio = 1.0 if self._lr_ratio is None else checked("lr_ratio", self._lr_ratio(parameter))
        return ratio, self._decays is None or bool(self._decays(getattr(parameter, "name", "")))


class Adamax(MomentOptimizer):
    """Adam with the largest recent gradient in place of the root of the mean square."""

    _slots = ("moment", "inf_norm", "step")
    _paddle_slots = ("moment", "inf_norm", "beta1_pow_acc")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
    ) -> None:
        own = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return self._averaging("adamax", settings)

    def _bases(self, settings: Mapping[str, Any]) -> dict[str, float]:
        return {"beta1_pow_acc": settings["beta1"]}


class NAdam(MomentOptimizer):
    """Adam with Nesterov's momentum (Dozat, 2016), which rises to `beta1` from half of it."""

    _slots = ("moment1", "moment2", "step", "momenta")
    _paddle_slots = ("moment1", "moment2", "momentum_decay_pow", "beta2_pow", "mu_product")
    _repeats_powers = True

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
    ) -> None:
        own = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "momentum_decay": momentum_decay}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return *self._averaging("nadam", settings), settings["momentum_decay"], 0.0

    def _bases(self, settings: Mapping[str, Any]) -> dict[str, float]:
        return {"momentum_decay_pow": 0.96, "beta2_pow": settings["beta2"]}

    def _saved_slots(self, position: int) -> dict[str, Tensor]:
        slots = super()._saved_slots(position)
        return slots | {
            "mu_product": self._in_paddles_form(float(slots["momenta"]), slots["moment1"])
        }

    def _from_paddle(self, position: int, slots: dict[str, Any]) -> dict[str, Any]:
        slots = super()._from_paddle(position, slots)
        return slots | {"momenta": np.array(first_of(slots["mu_product"]))}


class RAdam(MomentOptimizer):
    """Rectified Adam (Liu et al., 2020): plain momentum at first, and then Adam with a warm-up."""

    _paddle_slots = ("moment1", "moment2", "beta1_pow", "beta2_pow", "rho")
    _repeats_powers = True

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
    ) -> None:
        own = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        return self._averaging("radam", settings)

    def _bases(self, settings: Mapping[str, Any]) -> dict[str, float]:
        return {"beta1_pow": settings["beta1"], "beta2_pow": settings["beta2"]}

    def _saved_slots(self, position: int) -> dict[str, Tensor]:
        slots = super()._saved_slots(position)
        step = int(slots["step"])
        power = as_float32(self._settings_of(position)["beta2"]) ** step
        rho = step * power / (1 - power) if step else 1.0
        return slots | {"rho": self._in_paddles_form(rho, slots["moment1"])}
