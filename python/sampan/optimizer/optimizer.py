"""What all optimizers share."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

from sampan import _engine
from sampan.framework.checks import checked
from sampan.nn.clip import ClipGradByGlobalNorm, ClipGradByValue, GradientClip
from sampan.optimizer import sparse
from sampan.optimizer.lr import LRScheduler
from sampan.optimizer.paddle_state import slots_by_position
from sampan.optimizer.settings import (
    checked_setting,
    flattened,
    own_attributes,
    own_settings,
    revised,
    under,
)
from sampan.regularizer import L1Decay, L2Decay
from sampan.runtime import force_eager
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]] | None
Decay: TypeAlias = float | L1Decay | L2Decay | None
# The engine's rule, the gradient's factor, the two betas and epsilon, and for some rules two more.
Rule: TypeAlias = tuple[Any, ...]
_Entries: TypeAlias = list[tuple[Tensor, list[Tensor]]]

_INDEX_KEY = "sampan.optimizer"
_SCHEDULER_KEY = "LR_Scheduler"
_STATE_VERSION = 1
_NO_LIMITS = _engine.GradientLimits(0.0, -math.inf, math.inf)


class Optimizer:
    """The base class. A subclass names the engine's rule and gives its settings.

    `parameters` is a list of tensors, or of groups as `add_param_group` takes them.
    """

    # What the state dict calls the tensors of state that each parameter has.
    _slots: tuple[str, ...] = ()
    # The same in Paddle's state dict.
    _paddle_slots: tuple[str, ...] = ()
    # The setting that holds a decay which the rule itself applies.
    _own_decay: str | None = None
    # The calls of `step`, which knows of no loss scale.
    _plain_steps = 0
    # Whether the rows that a sparse gradient lacks are left alone, whatever the rule.
    _lazy_mode = False

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: GradientClip | None = None,
        name: Any = None,
        **settings: Any,
    ) -> None:
        if parameters is None or isinstance(parameters, Tensor | Mapping):
            raise TypeError("give a list to update, as in parameters=network.parameters()")
        if not isinstance(learning_rate, LRScheduler):
            learning_rate = checked("learning_rate", learning_rate)
        self._learning_rate = learning_rate
        self.lr_scale = 1.0
        self._defaults = self._checked(
            {**settings, "weight_decay": weight_decay, "grad_clip": grad_clip}
        )
        # A group holds only the settings that it was given.
        self._param_groups: list[dict[str, Any]] = []
        self._parameter_list: list[Tensor] = []
        # By position: the result of `_adjustment`.
        self._adjustments: list[tuple[float, bool]] = []
        # By position, from the first step at which that parameter is trainable.
        self._states: dict[int, list[Tensor]] = {}
        given: list[Any] = list(parameters)
        for group in given if given and isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)
        if not self._parameter_list:
            raise ValueError("the list of parameters is empty")

    def _checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        is_regularizer = isinstance(settings.get("weight_decay"), L1Decay | L2Decay)
        if is_regularizer and self._own_decay == "weight_decay":
            raise TypeError("AdamW's weight_decay is a number; a regularizer goes to Adam")
        return {name: checked_setting(name, value) for name, value in settings.items()}

    def _adjustment(self, parameter: Tensor) -> tuple[float, bool]:
        """Return a factor for a parameter's rate, and whether it decays."""
        return 1.0, True

    def _rule(self, settings: Mapping[str, Any]) -> Rule:
        """Return what the engine needs of a group's settings."""
        raise NotImplementedError

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Also update `param_group["params"]`, which may have settings of their own.

        Its `learning_rate` multiplies the optimizer's. Its other entries, named as the
        constructor's arguments are, replace the optimizer's.
        """
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError('a parameter group is a dict like {"params": layer.parameters()}')
        settings = {"learning_rate": 1.0, **param_group}
        given: Any = settings.pop("params")
        settings.pop("name", None)
        if unknown := sorted(settings.keys() - self._defaults.keys() - {"learning_rate"}):
            raise ValueError(
                f"a parameter group of {type(self).__name__} has no setting {unknown[0]}; "
                f"choose from learning_rate, {', '.join(self._defaults)}"
            )
        if isinstance(given, set | frozenset):
            raise TypeError("a group's parameters need an order; give a list, not a set")
        given = [given] if isinstance(given, Tensor) else given
        parameters = list({id(parameter): parameter for parameter in given}.values())
        known = set(map(id, self._parameter_list))
        for parameter in parameters:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"parameters must be tensors, not {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError("a tensor that an op computed has no gradient; give its source")
            if id(parameter) in known:
                name = getattr(parameter, "name", "a tensor")
                raise ValueError(f"{name} is in more than one parameter group")
        group = {**param_group, **self._checked(settings), "params": parameters}
        self._adjustments += [self._adjustment(parameter) for parameter in parameters]
        self._param_groups.append(group)
        self._parameter_list += parameters

    def _extend(self, parameters: list[Tensor]) -> None:
        """Add parameters with the default settings, to share a global norm with the last group."""
        self.add_param_group({"params": parameters})
        *_, last, new = self._param_groups
        if last.keys() == new.keys() and last["learning_rate"] == 1:
            last["params"] += self._param_groups.pop()["params"]

    def _settings_of(self, position: int) -> dict[str, Any]:
        for group in self._param_groups:
            position -= len(group["params"])
            if position < 0:
                break
        return self._defaults | group

    def _initial_state(self, parameter: Tensor, settings: Mapping[str, Any]) -> list[Tensor]:
        return _engine.initial_state(self._rule(settings)[0], parameter, 1)

    def _new_state(self, position: int) -> list[Tensor]:
        # State must keep its value if the step that asks for it fails.
        with force_eager():
            return self._initial_state(self._parameter_list[position], self._settings_of(position))

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        self._plain_steps += 1
        self._step(None)

    def _step(self, unscale: Tensor | None) -> None:
        """The gradients are first multiplied by `unscale`. If it is zero, nothing changes."""
        states, adjustments, position = self._states, self._adjustments, -1
        updates = []
        for group in self._param_groups:
            # Parameters that are treated alike share one pass.
            alike: defaultdict[tuple[Any, ...], _Entries] = defaultdict(list)
            for parameter in group["params"]:
                position += 1
                if _engine.requires_gradient(parameter):
                    if position not in states:
                        states[position] = self._new_state(position)
                    own = parameter.__dict__
                    is_sparse = "_is_sparse" in own
                    if is_sparse and _engine.has_cleared_gradient(parameter):
                        continue
                    key = (
                        own["optimize_attr"]["learning_rate"] if "optimize_attr" in own else 1,
                        own.get("regularizer"),
                        own.get("need_clip", True),
                        adjustments[position],
                        is_sparse,
                    )
                    alike[key].append((parameter, states[position]))
            updates += self._updates(self._defaults | group, alike)
        # Whatever can fail has come before the first update.
        for update in updates:
            update(unscale)

    def _updates(
        self, settings: Mapping[str, Any], alike: Mapping[tuple[Any, ...], _Entries]
    ) -> list[Callable[[Tensor | None], None]]:
        """Compute the norms that a group's clipping needs, and return its calls of the engine."""
        rule, rescale, beta1, beta2, epsilon, *more = self._rule(settings)
        own_decay = self._own_decay
        group_rate = self.get_lr() * settings["learning_rate"]
        clip, joint_norm = settings["grad_clip"], None
        if isinstance(clip, ClipGradByGlobalNorm):
            clipped = [entry[0] for key, entries in alike.items() if key[2] for entry in entries]
            joint_norm = _engine.gradient_norm(clipped)
        updates: list[Callable[[Tensor | None], None]] = []
        for (
            own_rate,
            regularizer,
            need_clip,
            (ratio, decays),
            is_sparse,
        ), entries in alike.items():
            decoupled = settings[own_decay] if own_decay and decays else 0.0
            decay = 0.0 if own_decay == "weight_decay" else settings["weight_decay"]
            decay = decay if regularizer is None else regularizer
            coeff: Any = getattr(decay, "coeff", decay)
            l1, l2 = (coeff, 0.0) if isinstance(decay, L1Decay) else (0.0, coeff)
            limits, norms = _NO_LIMITS, []
            if need_clip and isinstance(clip, ClipGradByValue):
                limits = _engine.GradientLimits(0.0, clip.min, clip.max)
            elif need_clip and clip is not None:
                limits = _engine.GradientLimits(clip.clip_norm, -math.inf, math.inf)
                norms = [
                    _engine.gradient_norm([parameter]) if joint_norm is None else joint_norm
                    for parameter, _ in entries
                ]
            rate = group_rate * own_rate * ratio
            numbers = rate, rescale, l2, decoupled, beta1, beta2, epsilon, l1, *more
            call: Callable[..., None] = _engine.update_parameters
            if is_sparse and (self._lazy_mode or sparse.ignores_zeros(rule, l1 + l2, clip)):
                call = partial(sparse.update_rows, self._lazy_mode)
            updates.append(
                partial(call, rule, _engine.Hyperparameters(*numbers), entries, norms, limits)
            )
        return updates

    def minimize(self, loss: Tensor) -> None:
        """The same as `step`: call `loss.backward()` first."""
        self.step()

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zeros, so that momentum and decay go on acting, or else None."""
        _engine.clear_gradients(self._parameter_list, set_to_zero)

    @property
    def scheduler(self) -> LRScheduler | None:
        """The scheduler that gives the learning rate, or None if that is a number."""
        return self._learning_rate if isinstance(self._learning_rate, LRScheduler) else None

    def get_lr(self) -> float:
        """Return the rate of the next update, before the factors of groups and parameters."""
        rate = self._learning_rate
        return (rate() if isinstance(rate, LRScheduler) else rate) * self.lr_scale

    def set_lr(self, value: float) -> None:
        """Change the learning rate, if that is a number. Plans do not depend on it."""
        if self.scheduler is not None:
            raise RuntimeError("a scheduler gives this optimizer's rate; use scale_lr to change it")
        self._learning_rate, self.lr_scale = checked("learning_rate", value), 1.0

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Take the learning rate from this scheduler from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"expected an LRScheduler but got a {type(scheduler).__name__}")
        self._learning_rate, self.lr_scale = scheduler, 1.0

    def scale_lr(self, factor: float) -> None:
        """Multiply the rate from now on: the number itself, or `lr_scale` on top of a schedule."""
        if isinstance(self._learning_rate, LRScheduler):
            self.lr_scale *= checked("factor", factor)
        else:
            self._learning_rate *= checked("factor", factor)

    def hyperparameters(self) -> dict[str, Any]:
        """Return every setting as plain data, under keys like `beta1` and `scheduler.T_max`.

        Together with `state_dict`, they decide every later update.
        """
        flat: dict[str, Any] = {"class": type(self).__name__, "lr_scale": self.lr_scale}
        if self.scheduler is None:
            flat |= {"learning_rate": self._learning_rate, "scheduler.class": None}
        else:
            flat |= {f"scheduler.{key}": value for key, value in self.scheduler.settings().items()}
        flat |= flattened(self._defaults)
        for number, group in enumerate(self._param_groups):
            own = {key: value for key, value in group.items() if key not in ("params", "name")}
            flat |= {f"groups.{number}.{key}": value for key, value in flattened(own).items()}
        by_position = enumerate(map(own_settings, self._parameter_list))
        return flat | {"parameters": {position: own for position, own in by_position if own}}

    def set_hyperparameters(self, hyperparameters: Mapping[str, Any]) -> None:
        """Take any part of what `hyperparameters` gives. If one is wrong, raise and change nothing.

        The names of classes are only for the reader, and are passed over.
        """
        changes = {key: v for key, v in hyperparameters.items() if key.split(".")[-1] != "class"}
        known = set(self.hyperparameters())
        for number, group in enumerate(self._param_groups):
            known |= {f"groups.{number}.{key}" for key in flattened(self._defaults | group)}
            known -= {f"groups.{number}.params", f"groups.{number}.name"}
        if unknown := sorted(changes.keys() - known):
            raise ValueError(f"this {type(self).__name__} has no setting {', '.join(unknown)}")
        own = changes.pop("parameters", None)
        if own and not own.keys() <= set(range(len(self._parameter_list))):
            raise ValueError(
                f"the settings are for more than {len(self._parameter_list)} parameters"
            )
        rates = {
            attribute: checked(key, changes.pop(key))
            for key, attribute in [("learning_rate", "_learning_rate"), ("lr_scale", "lr_scale")]
            if key in changes
        }
        new = [(vars(self), rates), (self._defaults, revised(self._defaults, changes))]
        for number, group in enumerate(self._param_groups):
            new.append((group, revised(self._defaults | group, under(f"groups.{number}", changes))))
        for position, parameter in enumerate([] if own is None else self._parameter_list):
            new.append((vars(parameter), own_attributes(own.get(position, {}))))
        if self.scheduler is not None:
            self.scheduler.set_settings(under("scheduler", changes))
        for target, values in new:
            target.update(values)

    def _saved_slots(self, position: int) -> dict[str, Tensor]:
        return dict(zip(self._slots, self._states[position], strict=True))

    def _from_paddle(self, position: int, slots: dict[str, Any]) -> dict[str, Any]:
        """Turn a parameter's slots in Paddle's state into ours."""
        return slots

    def state_dict(self) -> dict[str, Any]:
        """Return the tensors of state, not copies, and the scheduler's position.

        The keys are Paddle's, with one more entry that ties them to the parameters' positions.
        """
        names: dict[str, int] = {}
        for position, parameter in enumerate(self._parameter_list):
            name = getattr(parameter, "name", "tensor")
            names[f"{name}@{position}" if name in names else name] = position
        state: dict[str, Any] = {
            f"{name}_{slot}_0": tensor
            for name, position in names.items()
            if position in self._states
            for slot, tensor in self._saved_slots(position).items()
        }
        if self.scheduler is not None:
            state[_SCHEDULER_KEY] = self.scheduler.state_dict()
        state[_INDEX_KEY] = {
            "version": _STATE_VERSION,
            "slots": list(self._slots),
            "parameters": list(names),
        }
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in our or Paddle's state dict. If it does not fit, raise and change nothing.

        The state also fits a network that was built again.
        """
        self._stage_state(state_dict)()

    def _stage_state(
        self, state_dict: Mapping[str, Any], named: Mapping[str, Tensor] | None = None
    ) -> Callable[[], None]:
        """Check and copy a state dict, and return what puts it in place."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"expected a state dict but got a {type(state_dict).__name__}")
        if _INDEX_KEY in state_dict:
            saved = self._slots_by_position(state_dict)
        else:
            theirs = slots_by_position(state_dict, self._paddle_slots, self._parameter_list, named)
            saved = {position: self._from_paddle(position, theirs[position]) for position in theirs}
        states = {position: self._read_state(position, slots) for position, slots in saved.items()}
        if self.scheduler is not None:
            if _SCHEDULER_KEY not in state_dict:
                raise ValueError("this optimizer has a scheduler, but the state is of one without")
            self.scheduler.check_state_dict(state_dict[_SCHEDULER_KEY])

        def commit() -> None:
            if self.scheduler is not None:
                self.scheduler.set_state_dict(state_dict[_SCHEDULER_KEY])
            self._states = states

        return commit

    def _slots_by_position(self, state_dict: Mapping[str, Any]) -> dict[int, dict[str, Any]]:
        index = state_dict[_INDEX_KEY]
        if index["version"] > _STATE_VERSION:
            raise ValueError(f"the optimizer state has version {index['version']}; upgrade Sampan")
        if tuple(index["slots"]) != self._slots:
            raise ValueError(
                f"the state holds {index['slots']}, but this optimizer needs {list(self._slots)}"
            )
        names = index["parameters"]
        if len(names) != len(self._parameter_list):
            raise ValueError(
                f"the state is for {len(names)} parameters, not {len(self._parameter_list)}"
            )
        saved: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        for position, name in enumerate(names):
            for slot in self._slots:
                if (key := f"{name}_{slot}_0") in state_dict:
                    saved[position][slot] = state_dict[key]
        return saved

    def _read_state(self, position: int, slots: Mapping[str, Any]) -> list[Tensor]:
        state = self._new_state(position)
        for slot, tensor in zip(self._slots, state, strict=True):
            value = to_tensor(slots[slot], place=tensor.place) if slot in slots else None
            if value is None or value.shape != tensor.shape:
                found = "missing" if value is None else value.shape
                raise ValueError(
                    f"{slot} is {found}, but parameter {position} needs {tensor.shape}"
                )
            tensor.set_value(value)
        return state
