"""Schedules that lower the rate. In the formulas, t is `last_epoch`."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sampan.framework.checks import checked, checked_count
from sampan.optimizer.lr.scheduler import Formula
from sampan.optimizer.portable import Portable


def _rising(name: str, steps: Sequence[float]) -> list[float]:
    if not hasattr(steps, "__iter__"):
        raise TypeError(f"{name} must be a list of steps, not {steps!r}")
    listed = list(steps)
    if any(checked(name, earlier) > later for earlier, later in pairwise(listed)):
        raise ValueError(f"{name} must rise, but they are {listed}")
    return listed


class _ByGamma(Formula):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.gamma = checked("gamma", self.gamma)


class NaturalExpDecay(_ByGamma):
    """learning_rate * exp(-gamma * t)."""

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_ByGamma):
    """learning_rate / (1 + gamma * t)."""

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class _Geometric(_ByGamma):
    def _check(self) -> None:
        super()._check()
        if not 0 < self.gamma <= 1:
            raise ValueError(f"gamma must be above 0 and at most 1, not {self.gamma}")


class ExponentialDecay(_Geometric):
    """learning_rate * gamma ** t."""

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class StepDecay(_Geometric):
    """Multiplies the rate by `gamma` after every `step_size` steps."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size = step_size
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.step_size = checked_count("step_size", self.step_size)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(_Geometric):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[float],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.milestones = milestones
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.milestones = _rising("milestones", self.milestones)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect(self.milestones, self.last_epoch)


class PiecewiseDecay(Formula):
    """`values[i]` while t is below `boundaries[i]`, and the last value after them all."""

    _unused = ("base_lr",)

    def __init__(
        self,
        boundaries: Sequence[float],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.boundaries = boundaries
        self.values = values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def _check(self) -> None:
        self.boundaries = _rising("boundaries", self.boundaries)
        self.values = [checked("values", value) for value in self.values]
        if len(self.values) != len(self.boundaries) + 1:
            raise ValueError(
                f"{len(self.boundaries)} boundaries need {len(self.boundaries) + 1} values, "
                f"not {len(self.values)}"
            )

    def get_lr(self) -> float:
        return self.values[bisect.bisect(self.boundaries, self.last_epoch)]


class PolynomialDecay(Formula):
    """Falls to `end_lr` as (1 - t / decay_steps) ** power, and stays there.

    With `cycle`, each time that t passes the end, the end moves on by `decay_steps`.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = decay_steps
        self.end_lr = end_lr
        self.power = power
        self.cycle = cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.decay_steps = checked_count("decay_steps", self.decay_steps)
        self.end_lr = checked("end_lr", self.end_lr)
        self.power = checked("power", self.power)

    def get_lr(self) -> float:
        rounds = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (rounds * self.decay_steps), 0)
        return (self.base_lr - self.end_lr) * math.pow(left, self.power) + self.end_lr


class LambdaDecay(Formula):
    """learning_rate * lr_lambda(t)."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda: Callable[[int], float] = Portable("lr_lambda", lr_lambda)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


@dataclass
class _Product:
    factors: int = 0
    value: float = 1.0


class MultiplicativeDecay(Formula):
    """Step t multiplies the rate by lr_lambda(t)."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda: Callable[[int], float] = Portable("lr_lambda", lr_lambda)
        # Kept so that a step costs one call, however long the run.
        self._product = _Product()
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        if self._product.factors > self.last_epoch:
            self._product = _Product()
        for step in range(self._product.factors + 1, self.last_epoch + 1):
            self._product = _Product(step, self._product.value * self.lr_lambda(step))
        return self.base_lr * self._product.value
