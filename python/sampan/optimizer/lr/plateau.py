"""The schedule that follows a metric."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sampan.framework.checks import check_choice, checked, checked_count
from sampan.optimizer.lr.scheduler import LRScheduler


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` steps without improvement.

    To improve, a value must beat the best by `threshold`, which is a share of it ("rel") or an
    amount ("abs"). After a cut, `cooldown` steps do not count. The rate stays at least `min_lr`,
    and a cut smaller than `epsilon` is left out.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        # The base constructor would take a step, for which there is no metric yet.
        self.base_lr = learning_rate
        self.mode = mode.lower()
        self.factor = factor
        self.patience = patience
        self.threshold = threshold
        self.threshold_mode = threshold_mode.lower()
        self.cooldown = cooldown
        self.min_lr = min_lr
        self.epsilon = epsilon
        self.verbose = verbose
        self._check()
        self.last_epoch, self.last_lr = 0, self.base_lr
        self.best: float | None = None
        self.cooldown_counter = self.num_bad_epochs = 0

    def _check(self) -> None:
        super()._check()
        check_choice("mode", self.mode, "min", "max")
        check_choice("threshold_mode", self.threshold_mode, "rel", "abs")
        self.factor = checked("factor", self.factor, below=1)
        self.patience = checked_count("patience", self.patience, least=0)
        self.cooldown = checked_count("cooldown", self.cooldown, least=0)
        self.threshold = checked("threshold", self.threshold)
        self.min_lr = checked("min_lr", self.min_lr)
        self.epsilon = checked("epsilon", self.epsilon)

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def get_lr(self) -> float:
        return self.last_lr

    def set_settings(self, settings: Mapping[str, Any]) -> None:
        """The cuts so far also apply to a new `base_lr`."""
        before = self.base_lr
        super().set_settings(settings)
        if self.base_lr != before:
            self.last_lr = self.base_lr * (self.last_lr / before if before else 1)

    def _improves(self, value: float) -> bool:
        if self.best is None:
            return math.isfinite(value)
        best = float(self.best)
        margin = self.threshold * (abs(best) if self.threshold_mode == "rel" else 1)
        return value < best - margin if self.mode == "min" else value > best + margin

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take the next value of the metric: a number, or a tensor, array or list with one."""
        values = np.asarray(metrics)
        if values.size != 1 or values.dtype.kind not in "iuf":
            raise TypeError(f"ReduceOnPlateau.step needs one number, not {metrics!r}")
        value = float(values.item())
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self.last_lr = lower
                self._announce()
