"""What Adam and its relatives share: two moments, and a count of steps to correct them by."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sampan.optimizer.optimizer import Optimizer, Rule
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

# Below this, float32 is about to lose a power, and further steps change nothing.
_SMALLEST_POWER = 1e-30


class MomentOptimizer(Optimizer):
    """In place of a count of steps, Paddle's state has powers, which this class converts."""

    _slots: tuple[str, ...] = ("moment1", "moment2", "step")
    _paddle_slots: tuple[str, ...] = ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")
    # If so, an exponent is the count and a power is repeated for each element. Otherwise they are
    # one more than the count and a single number.
    _repeats_powers = False

    @staticmethod
    def _averaging(rule: str, settings: Mapping[str, Any]) -> Rule:
        return rule, 1.0, settings["beta1"], settings["beta2"], settings["epsilon"]

    def _bases(self, settings: Mapping[str, Any]) -> dict[str, float]:
        """Return the base of each of Paddle's powers."""
        return {"beta1_pow_acc": settings["beta1"], "beta2_pow_acc": settings["beta2"]}

    def _in_paddles_form(self, number: float, moment: Tensor) -> Tensor:
        single = to_tensor(np.array(number), moment.dtype)
        return single.broadcast_to(moment.shape if self._repeats_powers else [1])

    def _saved_slots(self, position: int) -> dict[str, Tensor]:
        slots = super()._saved_slots(position)
        exponent = int(slots["step"]) + (not self._repeats_powers)
        return slots | {
            slot: self._in_paddles_form(as_float32(base) ** exponent, slots[self._slots[0]])
            for slot, base in self._bases(self._settings_of(position)).items()
        }

    def _from_paddle(self, position: int, slots: dict[str, Any]) -> dict[str, Any]:
        if missing := [slot for slot in self._paddle_slots if slot not in slots]:
            raise ValueError(f"{missing[0]} is missing for parameter {position}")
        settings = self._settings_of(position)
        powers = [
            (as_float32(base), first_of(slots[slot]))
            for slot, base in self._bases(settings).items()
        ]
        base, power = max(powers)
        exponent = round(math.log(max(power, _SMALLEST_POWER), base)) if base else 1
        step = exponent - (not self._repeats_powers)
        if step < 0 or not all(
            math.isclose(base**exponent, power, rel_tol=1e-3, abs_tol=1e-9)
            for base, power in powers
        ):
            raise ValueError(
                f"the state comes from an optimizer with other betas than {settings['beta1']} and "
                f"{settings['beta2']}"
            )
        return slots | {"step": step}


def as_float32(base: float) -> float:
    """Return a base as Paddle multiplies by it."""
    return float(np.float32(base))


def first_of(repeated: Any) -> float:
    """Return the number that a slot of Paddle's holds once or for each element."""
    return float(to_tensor(repeated).flatten()[0])
