"""Schedules that start by raising the rate. In the formulas, t is `last_epoch`."""

import math

from sampan.framework.checks import checked, checked_count
from sampan.optimizer.lr.plateau import ReduceOnPlateau
from sampan.optimizer.lr.scheduler import Formula, LRScheduler


class LinearWarmup(Formula):
    """Goes from `start_lr` towards `end_lr` for `warmup_steps`, and then is `learning_rate`.

    That may be a scheduler, which starts when the warm-up ends.
    """

    _unused = ("base_lr",)

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if isinstance(learning_rate, ReduceOnPlateau):
            raise TypeError(
                "LinearWarmup has no metric to give to ReduceOnPlateau; warm up to a number, and "
                "add the ReduceLROnPlateau callback"
            )
        self.learning_rate = learning_rate
        self.warmup_steps = warmup_steps
        self.start_lr = start_lr
        self.end_lr = end_lr
        super().__init__(checked("start_lr", start_lr), last_epoch, verbose)

    def _check(self) -> None:
        if not isinstance(self.learning_rate, LRScheduler):
            self.learning_rate = checked("learning_rate", self.learning_rate)
        self.warmup_steps = checked_count("warmup_steps", self.warmup_steps, least=0)
        self.start_lr = checked("start_lr", self.start_lr)
        self.end_lr = checked("end_lr", self.end_lr)
        if self.start_lr > self.end_lr:
            raise ValueError(f"start_lr, {self.start_lr}, is above end_lr, {self.end_lr}")

    def _state_key_of(self, inner: str) -> str:
        return "LinearWarmup_LR" if inner == "learning_rate" else inner

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
            return self.start_lr + rise
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        if self.learning_rate.last_epoch != self.last_epoch - self.warmup_steps:
            self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()


class NoamDecay(Formula):
    """learning_rate / sqrt(d_model) * min(1 / sqrt(t), t / warmup_steps ** 1.5)."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.d_model = d_model
        self.warmup_steps = warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        if not checked("d_model", self.d_model) > 0:
            raise ValueError("d_model must be above 0")
        self.warmup_steps = checked_count("warmup_steps", self.warmup_steps)

    def get_lr(self) -> float:
        rise = min(self.last_epoch / self.warmup_steps, 1)
        return (
            self.base_lr * rise / math.sqrt(self.d_model * max(self.last_epoch, self.warmup_steps))
        )


class LinearLR(Formula):
    """Multiplies the rate by a factor that goes from `start_factor` to `end_factor`, and stays."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.total_steps = total_steps
        self.start_factor = start_factor
        self.end_factor = end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def _check(self) -> None:
        super()._check()
        self.total_steps = checked_count("total_steps", self.total_steps)
        self.start_factor = checked("start_factor", self.start_factor)
        self.end_factor = checked("end_factor", self.end_factor)

    def get_lr(self) -> float:
        done = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor * (1 - done) + self.end_factor * done)
