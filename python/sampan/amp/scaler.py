"""Loss scaling, which keeps small gradients from vanishing in float16."""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan import _engine
from sampan.amp.casting import no_auto_cast
from sampan.framework.checks import checked, checked_count
from sampan.framework.dtype import DType
from sampan.optimizer import Optimizer
from sampan.tensor.arguments import widened
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

_OWN_KEY = "sampan.scaler"
_STATE_VERSION = 1
# The scale stays between 1 and this, unless it started outside.
_LARGEST_SCALE = 2.0**32
# A run of skips that would divide the scale by this is not the scale's fault.
_HOPELESS_CUT = 2.0**40


class _Settings(NamedTuple):
    init_loss_scaling: float
    incr_ratio: float
    decr_ratio: float
    incr_every_n_steps: int
    decr_every_n_nan_or_inf: int
    use_dynamic_loss_scaling: bool

    def checked(self) -> "_Settings":
        if checked("init_loss_scaling", self.init_loss_scaling, 2.0**127) < 2.0**-126:
            raise ValueError(f"init_loss_scaling must be above 0, not {self.init_loss_scaling}")
        if checked("incr_ratio", self.incr_ratio) <= 1:
            raise ValueError(f"incr_ratio must be above 1, not {self.incr_ratio}")
        if checked("decr_ratio", self.decr_ratio, 1) == 0:
            raise ValueError("decr_ratio must be above 0")
        return _Settings(
            float(self.init_loss_scaling),
            float(self.incr_ratio),
            float(self.decr_ratio),
            checked_count("incr_every_n_steps", self.incr_every_n_steps),
            checked_count("decr_every_n_nan_or_inf", self.decr_every_n_nan_or_inf),
            bool(self.use_dynamic_loss_scaling),
        )


class _State(NamedTuple):
    """Each is a 0-D float64 on the device."""

    scale: Tensor
    # Updates since the last skip or the last rise of the scale.
    clean: Tensor
    # Skips since the last update, and in all.
    streak: Tensor
    skipped: Tensor


def _trainable(optimizers: Sequence[Optimizer]) -> list[Tensor]:
    return [p for each in optimizers for p in each._parameter_list if _engine.requires_gradient(p)]


class GradScaler:
    """Multiplies the loss, divides the gradients again, and skips an update that overflowed.

        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    The scale falls by `decr_ratio` after `decr_every_n_nan_or_inf` skips in a row, and rises by
    `incr_ratio` after `incr_every_n_steps` updates in a row. All this happens on the device. A run
    of skips too long for any scale to cure, 40 by default, raises FloatingPointError.
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 65536.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enable = bool(enable)
        self._settings = _Settings(
            init_loss_scaling,
            incr_ratio,
            decr_ratio,
            incr_every_n_steps,
            decr_every_n_nan_or_inf,
            use_dynamic_loss_scaling,
        ).checked()
        self._start_from(self._settings.init_loss_scaling, 0, 0, 0)

    def _start_from(self, *numbers: float) -> None:
        self._state = _State(*(to_tensor(np.float64(x), place="cpu") for x in numbers))
        # The run of skips cannot be too long before so many more updates.
        self._safe_updates = 0
        self._forget_step()

    def _forget_step(self) -> None:
        # Whether the gradients were finite, for each check since `update`.
        self._verdicts: list[Tensor] = []
        # By the optimizer's id.
        self._unscaled: dict[int, Tensor] = {}
        self._stepped: set[int] = set()

    def _scale_beside(self, x: Tensor) -> Tensor:
        if _engine.is_on_gpu(x) != _engine.is_on_gpu(self._state.scale):
            self._state = _State(*(part.to(x.place) for part in self._state))
        return self._state.scale

    def scale(self, var: Tensor) -> Tensor:
        """Return the loss times the scale, in at least float32."""
        if not isinstance(var, Tensor):
            raise TypeError(f"scale takes the loss as a tensor, not a {type(var).__name__}")
        if not self._enable:
            return var
        with no_auto_cast():
            loss = widened(var)
            return loss * self._scale_beside(loss).astype(loss.dtype)

    def _check(self, parameters: list[Tensor]) -> Tensor:
        """Return whether the gradients are finite."""
        if self._safe_updates <= 0:
            self._require_progress()
        self._verdicts.append(_engine.isfinite(_engine.gradient_norm(parameters)))
        return self._verdicts[-1]

    def _require_progress(self) -> None:
        settings, streak = self._settings, int(self._state.streak)
        cuts = math.ceil(math.log2(_HOPELESS_CUT) / -math.log2(settings.decr_ratio))
        self._safe_updates = cuts * settings.decr_every_n_nan_or_inf - streak
        if self._safe_updates <= 0:
            scale, clean, _, skipped = map(float, self._state)
            self._start_from(scale, clean, 0, skipped)
            raise FloatingPointError(
                f"the last {streak} updates were all skipped, as their gradients were not finite "
                f"even at a loss scale of {scale:g}. Train in bfloat16 or float32, where the error "
                "names the op at fault"
            )

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the optimizer's gradients by the scale now, to look at them or to change them."""
        if not self._enable:
            return
        if id(optimizer) in self._stepped or id(optimizer) in self._unscaled:
            raise RuntimeError("unscale_ comes once before step, and not again until update()")
        self._unscale([optimizer])

    def _unscale(self, optimizers: Sequence[Optimizer]) -> Tensor:
        parameters = _trainable(optimizers)
        is_finite, inverse = self._check(parameters), 1 / self._state.scale
        factors = {dtype: inverse.astype(dtype) for dtype in {p.dtype for p in parameters}}
        with no_auto_cast():
            for parameter in {id(p): p for p in parameters}.values():
                if (gradient := parameter.grad) is not None:
                    _engine.assign(gradient, gradient * factors[gradient.dtype])
        self._unscaled |= {id(each): is_finite for each in optimizers}
        return is_finite

    def step(self, optimizer: Optimizer) -> None:
        """Update from the unscaled gradients, unless one of them is not finite."""
        if not self._enable:
            optimizer.step()
            return
        if id(optimizer) in self._stepped:
            if self._settings.use_dynamic_loss_scaling:
                raise RuntimeError("this optimizer has had its step; call update() before the next")
            self.update()
        self._step_together([optimizer])

    def _step_together(self, optimizers: Sequence[Optimizer]) -> None:
        """Update with all of them, or with none."""
        is_finite = self._unscaled.get(id(optimizers[0]))
        if any(getattr(each.step, "__func__", None) is not Optimizer.step for each in optimizers):
            # Other code than ours is to read the gradients, so the host has to decide.
            if self._unscale(optimizers) if is_finite is None else is_finite:
                for optimizer in optimizers:
                    # This call does not bypass the scale, so it is not to count as one that does.
                    plain_steps = optimizer._plain_steps
                    optimizer.step()
                    optimizer._plain_steps = plain_steps
        else:
            if is_finite is None:
                is_finite = self._check(_trainable(optimizers))
                unscale = _engine.where(is_finite, 1 / self._state.scale, 0)
            else:
                unscale = is_finite.astype(DType.float64)
            for optimizer in optimizers:
                optimizer._step(unscale)
        for optimizer in optimizers:
            self._unscaled.pop(id(optimizer), None)
            self._stepped.add(id(optimizer))

    def update(self) -> None:
        """End the step: count a skip if any optimizer made one, and adjust the scale."""
        verdicts, state, settings = self._verdicts, self._state, self._settings
        self._forget_step()
        if not verdicts:
            return
        self._safe_updates -= 1
        is_finite = functools.reduce(operator.and_, verdicts)
        _engine.assign(state.streak, _engine.where(is_finite, 0, state.streak + 1))
        _engine.assign(state.skipped, _engine.where(is_finite, state.skipped, state.skipped + 1))
        if not settings.use_dynamic_loss_scaling:
            return
        clean = _engine.where(is_finite, state.clean + 1, 0)
        rises = clean >= settings.incr_every_n_steps
        lowered = state.scale * settings.decr_ratio
        if (every := settings.decr_every_n_nan_or_inf) > 1:
            is_due = (state.streak / every).floor() * every == state.streak
            lowered = _engine.where(is_due, lowered, state.scale)
        kept = _engine.where(rises, state.scale * settings.incr_ratio, state.scale)
        first = settings.init_loss_scaling
        scale = _engine.where(is_finite, kept, lowered)
        _engine.assign(
            state.scale, _engine.clip(scale, min(first, 1.0), max(first, _LARGEST_SCALE))
        )
        _engine.assign(state.clean, _engine.where(rises, 0, clean))

    def minimize(self, optimizer: Optimizer, loss: Tensor | None = None) -> None:
        """The same as `step` and then `update`: call the scaled loss's `backward` first."""
        self.step(optimizer)
        self.update()

    @property
    def loss_scale(self) -> float:
        """The scale of the next step. Reading this or the next two waits for the device."""
        return float(self._state.scale) if self._enable else 1.0

    @property
    def skipped_steps(self) -> int:
        """How many steps have been skipped in all."""
        return int(self._state.skipped)

    @property
    def skipped_last(self) -> bool:
        """Whether the last step was skipped. A scheduler should then wait."""
        return int(self._state.streak) > 0

    def state_dict(self) -> dict[str, Any]:
        """Return the scale, counts and settings under Paddle's keys, with one more of ours."""
        if not self._enable:
            return {}
        scale, clean, streak, skipped = map(float, self._state)
        settings = self._settings._asdict()
        own = {"version": _STATE_VERSION, "streak": int(streak), "skipped": int(skipped)}
        own["init_loss_scaling"] = settings.pop("init_loss_scaling")
        return settings | {
            "scale": np.array([scale]),
            "incr_count": int(clean),
            "decr_count": int(streak) % self._settings.decr_every_n_nan_or_inf,
            _OWN_KEY: own,
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take back our or Paddle's state. If it does not fit, raise and change nothing."""
        self._stage_state(state_dict, with_settings=True)()

    set_state_dict = load_state_dict

    def _stage_state(self, state: Mapping[str, Any], with_settings: bool) -> Callable[[], None]:
        """Check a state dict, and return what puts it in place."""
        if not self._enable:
            return lambda: None
        names = _Settings._fields[1:]
        if missing := [
            key for key in ("scale", "incr_count", "decr_count", *names) if key not in state
        ]:
            raise ValueError(f"this is no state of an enabled GradScaler: {missing[0]} is missing")
        scale = checked("scale", np.asarray(state["scale"]).item())
        own = state.get(_OWN_KEY) or {
            "version": _STATE_VERSION,
            "streak": state["decr_count"],
            "skipped": 0,
            "init_loss_scaling": scale,
        }
        if own["version"] > _STATE_VERSION:
            raise ValueError(f"the scaler's state has version {own['version']}; upgrade Sampan")
        saved = _Settings(own["init_loss_scaling"], *(state[name] for name in names)).checked()
        saved._replace(init_loss_scaling=scale).checked()
        settings = saved if with_settings else self._settings
        if not (with_settings or settings.use_dynamic_loss_scaling):
            scale = settings.init_loss_scaling
        counts = [
            checked_count("a count of steps", count, 0)
            for count in (state["incr_count"], own["streak"], own["skipped"])
        ]

        def commit() -> None:
            self._settings = settings
            self._start_from(scale, *counts)

        return commit

    def _set(self, **changes: Any) -> None:
        self._settings, self._safe_updates = self._settings._replace(**changes).checked(), 0

    def is_enable(self) -> bool:
        """Return whether the loss is scaled at all."""
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        """Return whether the scale moves."""
        return self._settings.use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        """Return the first scale."""
        return self._settings.init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Go on from this scale."""
        self._set(init_loss_scaling=new_init_loss_scaling)
        _engine.assign(self._state.scale, self._settings.init_loss_scaling)

    def get_incr_ratio(self) -> float:
        """Return the factor by which the scale rises."""
        return self._settings.incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        """Choose the factor by which the scale rises."""
        self._set(incr_ratio=new_incr_ratio)

    def get_decr_ratio(self) -> float:
        """Return the factor by which the scale falls."""
        return self._settings.decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        """Choose the factor by which the scale falls."""
        self._set(decr_ratio=new_decr_ratio)

    def get_incr_every_n_steps(self) -> int:
        """Return how many updates in a row raise the scale."""
        return self._settings.incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        """Choose how many updates in a row raise the scale."""
        self._set(incr_every_n_steps=new_incr_every_n_steps)

    def get_decr_every_n_nan_or_inf(self) -> int:
        """Return how many skips in a row lower the scale."""
        return self._settings.decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        """Choose how many skips in a row lower the scale."""
        self._set(decr_every_n_nan_or_inf=new_decr_every_n_nan_or_inf)
