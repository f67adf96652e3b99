"""What `amp_configs` asks for: the types of a training step, and its loss scale."""

import contextlib
import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from sampan import _engine
from sampan.amp import GradScaler, auto_cast
from sampan.amp.casting import HALF_TYPES, as_half_type, no_auto_cast
from sampan.amp.lists import as_names
from sampan.framework.dtype import DType
from sampan.optimizer import Optimizer
from sampan.tensor.tensor import Tensor

AmpConfigs: TypeAlias = str | Mapping[str, Any] | None

_LISTS = ("custom_white_list", "custom_black_list")
_SCALING = (
    "init_loss_scaling",
    "incr_ratio",
    "decr_ratio",
    "incr_every_n_steps",
    "decr_every_n_nan_or_inf",
    "use_dynamic_loss_scaling",
)
_KEYS = ("level", "dtype", *_LISTS, "use_promote", *_SCALING)
_NOTHING = contextlib.nullcontext()


def _widened(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.astype(DType.float32) if value.dtype in HALF_TYPES else value
    if isinstance(value, dict):
        same_kind = copy.copy(value)
        for key, item in value.items():
            same_kind[key] = _widened(item)
        return same_kind
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(_widened, value))
    return value


class Precision:
    """Without mixed precision, each method does what a float32 step needs, mostly nothing."""

    def __init__(self, amp_configs: AmpConfigs = None) -> None:
        if amp_configs is None or isinstance(amp_configs, str):
            amp_configs = {"level": "O0" if amp_configs is None else amp_configs}
        if not isinstance(amp_configs, Mapping):
            raise TypeError(f'amp_configs must be a level like "O1" or a dict, not {amp_configs!r}')
        if unknown := [key for key in amp_configs if key not in _KEYS]:
            raise ValueError(
                f"amp_configs has no key {unknown[0]!r}; choose from {', '.join(_KEYS)}"
            )
        self._casting: dict[str, Any] = {
            "level": amp_configs.get("level", "O1"),
            "dtype": as_half_type(amp_configs.get("dtype", "float16")).name,
            "use_promote": bool(amp_configs.get("use_promote", True)),
            **{key: sorted(as_names(key, amp_configs.get(key))) for key in _LISTS},
        }
        auto_cast(**self._casting)
        self._is_mixed = self._casting["level"] != "O0"
        scaling = {key: amp_configs[key] for key in _SCALING if key in amp_configs}
        is_scaled = self._is_mixed and (bool(scaling) or self._casting["dtype"] == "float16")
        self.scaler = GradScaler(**scaling) if is_scaled else None
        # What follows the last update, unless it turns out to have been skipped.
        self._waiting: tuple[Callable[[], None], ...] = ()

    def casting(self) -> contextlib.AbstractContextManager[object]:
        """Return the block for a training step."""
        return auto_cast(**self._casting) if self._is_mixed else _NOTHING

    def paused(self) -> contextlib.AbstractContextManager[object]:
        """Return the block for losses, metrics and updates inside it."""
        return no_auto_cast() if self._is_mixed else _NOTHING

    def widened(self, outputs: Any) -> Any:
        """Return a network's outputs as losses and metrics get them."""
        return _widened(outputs) if self._is_mixed else outputs

    def seed_for(self, loss: Tensor) -> Tensor | None:
        """Return the gradient with which the backward pass starts."""
        return None if self.scaler is None else self.scaler._scale_beside(loss)

    def check_gradients(self, optimizers: Sequence[Optimizer]) -> None:
        """Fail the step on a gradient that is not finite, unless the scale may be to blame."""
        for optimizer in optimizers if self.scaler is None else ():
            _engine.require_finite_gradients(optimizer._parameter_list)

    def step(self, optimizers: Sequence[Optimizer]) -> None:
        """Update, with the rates that the outcome of the last update leads to."""
        if self.scaler is None:
            for optimizer in optimizers:
                optimizer.step()
        else:
            self.settle()
            self.scaler._step_together(optimizers)

    def end_step(self) -> None:
        """Adjust the scale."""
        if self.scaler is not None:
            self.scaler.update()

    def abandon_step(self) -> None:
        """Forget a step that has failed."""
        if self.scaler is not None:
            self.scaler._forget_step()

    def unless_skipped(self, action: Callable[[], None]) -> None:
        """Act on the last update as late as possible, so as not to wait for the device now."""
        if self.scaler is None:
            action()
        else:
            self._waiting += (action,)

    def settle(self) -> None:
        """Learn whether the last update was skipped, if anything depends on that."""
        if self._waiting and self.scaler is not None:
            actions, self._waiting = () if self.scaler.skipped_last else self._waiting, ()
            for action in actions:
                action()

    def logs(self) -> dict[str, Any]:
        """Return what training's logs gain."""
        return {} if self.scaler is None else {"skipped_steps": self.scaler.skipped_steps}

    def settings(self) -> dict[str, Any]:
        """Return what a run that resumes should have kept."""
        scaling = {} if self.scaler is None else self.scaler._settings._asdict()
        settings = self._casting | scaling if self._is_mixed else {}
        return {f"mixed precision's {name}": value for name, value in settings.items()}
