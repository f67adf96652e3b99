"""Adam and AdamW."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sampan.framework.checks import checked
from sampan.nn.clip import GradientClip
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.optimizer import Decay, Optimizer, Parameters
from sampan.optimizer.portable import Portable
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

# In place of a count of steps, Paddle keeps beta ** (steps + 1) for each beta.
_POWERS = {"beta1": "beta1_pow_acc", "beta2": "beta2_pow_acc"}
# Below this, float32 is about to lose a power, and further steps change nothing.
_SMALLEST_POWER = 1e-30


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). `weight_decay` adds decay * weight to the gradient."""

    _slots = ("moment1", "moment2", "step")
    _paddle_slots = ("moment1", "moment2", *_POWERS.values())

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        *,
        name: str | None = None,
    ) -> None:
        own = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, **own)

    def _rule(self, settings: Mapping[str, Any]) -> tuple[str, float, float, float, float]:
        return "adam", 1.0, settings["beta1"], settings["beta2"], settings["epsilon"]

    def _saved_slots(self, position: int) -> dict[str, Tensor]:
        slots, settings = super()._saved_slots(position), self._settings_of(position)
        exponent, dtype = int(slots["step"]) + 1, slots["moment1"].dtype
        return slots | {
            slot: to_tensor(np.array([settings[beta] ** exponent]), dtype)
            for beta, slot in _POWERS.items()
        }

    def _from_paddle(self, position: int, slots: dict[str, Any]) -> dict[str, Any]:
        if missing := [slot for slot in _POWERS.values() if slot not in slots]:
            raise ValueError(f"{missing[0]} is missing for parameter {position}")
        settings = self._settings_of(position)
        # Paddle multiplies by the betas as float32 has them.
        powers = [
            (float(np.float32(settings[beta])), float(to_tensor(slots[slot])))
            for beta, slot in _POWERS.items()
        ]
        beta, power = max(powers)
        exponent = round(math.log(max(power, _SMALLEST_POWER), beta)) if beta else 1
        if exponent < 1 or not all(
            math.isclose(beta**exponent, power, rel_tol=1e-3, abs_tol=1e-9)
            for beta, power in powers
        ):
            raise ValueError(
                f"the state comes from an optimizer with other betas than {settings['beta1']} and "
                f"{settings['beta2']}"
            )
        return slots | {"step": exponent - 1}


class AdamW(Adam):
    """Adam whose decay shrinks the weights directly, by learning_rate * weight_decay.

    `lr_ratio(parameter)` multiplies a parameter's learning rate, and `apply_decay_param_fun(name)`
    says whether it decays. Each is asked once, when the parameter joins the optimizer.
    """

    _decouples_decay = True

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: GradientClip | None = None,
        *,
        name: str | None = None,
    ) -> None:
        self._lr_ratio = None if lr_ratio is None else Portable("lr_ratio", lr_ratio)
        decays = apply_decay_param_fun
        self._decays = None if decays is None else Portable("apply_decay_param_fun", decays)
        super().__init__(learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip)

    def _adjustment(self, parameter: Tensor) -> tuple[float, bool]:
        ratio = 1.0 if self._lr_ratio is None else checked("lr_ratio", self._lr_ratio(parameter))
        return ratio, self._decays is None or bool(self._decays(getattr(parameter, "name", "")))
