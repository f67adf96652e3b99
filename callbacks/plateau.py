"""Lowering the learning rate when the evaluations no longer improve."""

from typing import Any

from sampan.callbacks.monitor import MonitoringCallback, at_least


class ReduceLROnPlateau(MonitoringCallback):
    """Multiplies every optimizer's rate, or its whole schedule, by `factor`, down to `min_lr`.

    It does so after `patience` evaluations in a row that do not beat the best by more than
    `min_delta`, and starts to count again `cooldown` evaluations later.
    """

    order = 10

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor or "", mode)
        if not 0 < factor < 1:
            raise ValueError(f"factor must be above 0 and below 1, not {factor}")
        at_least("patience", patience, 0)
        at_least("min_delta", min_delta, 0)
        at_least("cooldown", cooldown, 0)
        at_least("min_lr", min_lr, 0)
        self.factor = factor
        self.patience = patience
        self.verbose = verbose
        self.min_delta = min_delta
        self.cooldown = cooldown
        self.min_lr = min_lr
        self._reset()

    def _reset(self) -> None:
        self.best: float | None = None
        self.wait = 0
        self.cooldown_counter = 0

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self._reset()

    def on_value(self, value: float) -> None:
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self.is_better(value, self.best, self.min_delta):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience and self._reduce():
                self.wait, self.cooldown_counter = 0, self.cooldown

    def _reduce(self) -> bool:
        # The slack is for the rounding of an earlier reduction to the floor.
        floor = self.min_lr * (1 + 1e-9)
        above = [each for each in self.model.optimizers.values() if each.get_lr() > floor]
        for optimizer in above:
            optimizer.scale_lr(max(self.factor, self.min_lr / optimizer.get_lr()))
            if self.verbose and self.params["verbose"]:
                print(f"{self.monitor} has stalled: the rate is now {optimizer.get_lr():.3g}.")
        return bool(above)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "wait": self.wait, "cooldown": self.cooldown_counter}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self.best, self.wait = state["best"], state["wait"]
        self.cooldown_counter = state["cooldown"]
