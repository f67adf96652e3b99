"""Schedules in which the rate rises and falls."""

import math
from collections.abc import Callable
from itertools import pairwise

from sampan.framework.checks import check_choice, checked, checked_count
from sampan.optimizer.lr.scheduler import Formula
from sampan.optimizer.portable import Portable


def _along_cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


class CosineAnnealingDecay(Formula):
    """Follows a cosine down to `eta_min` in `T_max` steps. After that it rises again."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.T_max = checked_count("T_max", self.T_max)
        self.eta_min = checked("eta_min", self.eta_min)

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(Formula):
    """Follows a cosine down to `eta_min` in `T_0` steps, then starts again `T_mult` times slower.

    `step` also takes a fractional epoch.
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0 = T_0
        self.T_mult = T_mult
        self.eta_min = eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.T_0 = checked_count("T_0", self.T_0)
        self.T_mult = checked_count("T_mult", self.T_mult)
        self.eta_min = checked("eta_min", self.eta_min)

    def get_lr(self) -> float:
        period = self.T_0
        position = self.last_epoch % period if self.T_mult == 1 else self.last_epoch
        while position >= period:
            position, period = position - period, period * self.T_mult
        return _along_cosine(self.base_lr, self.eta_min, position / period)


class OneCycleLR(Formula):
    """Rises for `phase_pct` of `total_steps`, then falls to `end_learning_rate` (Smith, 2018).

    It starts at max_learning_rate / divide_factor. With `three_phase` it first comes back there as
    fast as it rose. A step past `total_steps` raises.
    """

    _unused = ("base_lr",)

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.max_learning_rate = max_learning_rate
        self.total_steps = total_steps
        self.divide_factor = divide_factor
        self.end_learning_rate = end_learning_rate
        self.phase_pct = phase_pct
        self.anneal_strategy = anneal_strategy
        self.three_phase = three_phase
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def _check(self) -> None:
        self.max_learning_rate = checked("max_learning_rate", self.max_learning_rate)
        self.end_learning_rate = checked("end_learning_rate", self.end_learning_rate)
        self.total_steps = checked_count("total_steps", self.total_steps)
        self.phase_pct = checked("phase_pct", self.phase_pct, 0.5 if self.three_phase else math.inf)
        if self.phase_pct > 1:
            raise ValueError(f"phase_pct is a share, at most 1, not {self.phase_pct}")
        if not checked("divide_factor", self.divide_factor) > 0:
            raise ValueError("divide_factor must be above 0")
        check_choice("anneal_strategy", self.anneal_strategy, "cos", "linear")
        self.base_lr = self.max_learning_rate / self.divide_factor

    def get_lr(self) -> float:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR is at step {self.last_epoch}, past its total_steps of "
                f"{self.total_steps}; in fit, a step is one update"
            )
        peak = self.phase_pct * self.total_steps - 1
        corners = [(0.0, self.base_lr), (peak, self.max_learning_rate)]
        corners += [(2 * peak, self.base_lr)] if self.three_phase else []
        phases = list(pairwise([*corners, (self.total_steps - 1, self.end_learning_rate)]))
        unfinished = (phase for phase in phases if self.last_epoch <= phase[1][0])
        (first, start), (last, end) = next(unfinished, phases[-1])
        done = (self.last_epoch - first) / (last - first) if last > first else 1
        if self.anneal_strategy == "cos":
            return _along_cosine(start, end, done)
        return max(start + (end - start) * done, 0)


class CyclicLR(Formula):
    """Rises to `max_learning_rate` and falls back, again and again (Smith, 2017).

    The height stays ("triangular"), halves in each cycle ("triangular2") or shrinks by `exp_gamma`
    in each step ("exp_range"). Or `scale_fn` gives it, from the number of the cycle, counted from
    1, or with `scale_mode="iterations"` of the step.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.max_learning_rate = max_learning_rate
        self.step_size_up = step_size_up
        self.step_size_down = step_size_up if step_size_down is None else step_size_down
        self.mode = mode
        self.exp_gamma = exp_gamma
        self.scale_fn = None if scale_fn is None else Portable("scale_fn", scale_fn)
        self.scale_mode = scale_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.max_learning_rate = checked("max_learning_rate", self.max_learning_rate)
        self.step_size_up = checked_count("step_size_up", self.step_size_up)
        self.step_size_down = checked_count("step_size_down", self.step_size_down)
        self.exp_gamma = checked("exp_gamma", self.exp_gamma)
        check_choice("mode", self.mode, "triangular", "triangular2", "exp_range")
        check_choice("scale_mode", self.scale_mode, "cycle", "iterations")

    def get_lr(self) -> float:
        up, down = self.step_size_up, self.step_size_down
        cycles, position = divmod(self.last_epoch, up + down)
        height = min(position / up, (up + down - position) / down)
        if self.scale_fn is not None:
            height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode == "triangular2":
            height *= 0.5**cycles
        elif self.mode == "exp_range":
            height *= self.exp_gamma**self.last_epoch
        return self.base_lr + (self.max_learning_rate - self.base_lr) * height
