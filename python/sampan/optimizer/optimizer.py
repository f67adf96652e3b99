"""What all optimizers share."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sampan import _engine
from sampan.runtime import force_eager
from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor

_INDEX_KEY = "sampan.optimizer"
_STATE_VERSION = 1


def checked(name: str, value: Any, below: float = math.inf) -> float:
    """Return a setting as a float, if it lies in [0, below)."""
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not a {type(value).__name__}")
    if not 0 <= float(value) < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}")
    return float(value)


class Optimizer:
    """The base class. A subclass names the engine's rule and gives its settings."""

    _rule: str
    # What the state dict calls the tensors of state that each parameter has.
    _slots: tuple[str, ...] = ()

    def __init__(
        self,
        learning_rate: float,
        parameters: Iterable[Tensor] | None,
        weight_decay: float | None,
        grad_clip: None,
    ) -> None:
        if grad_clip is not None:
            raise NotImplementedError("gradient clipping is not supported")
        if parameters is None or isinstance(parameters, Tensor):
            raise TypeError("give a list to update, as in parameters=network.parameters()")
        self._parameter_list = list({id(parameter): parameter for parameter in parameters}.values())
        if not self._parameter_list:
            raise ValueError("the list of parameters is empty")
        for parameter in self._parameter_list:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"parameters must be tensors, not {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError("a tensor that an op computed has no gradient; give its source")
        self._learning_rate = checked("learning_rate", learning_rate)
        self._weight_decay = checked("weight_decay", weight_decay or 0)
        # By position, from the first step at which that parameter is trainable.
        self._states: dict[int, list[Tensor]] = {}

    def _settings_for(self, parameter: Tensor) -> tuple[float, float]:
        """Return a parameter's learning rate and weight decay."""
        own = vars(parameter).get("optimize_attr")
        return self._learning_rate * (own["learning_rate"] if own else 1), self._weight_decay

    def _hyperparameters(self, learning_rate: float, decay: float) -> _engine.Hyperparameters:
        raise NotImplementedError

    def _new_state(self, parameter: Tensor) -> list[Tensor]:
        # State must keep its value if the step that asks for it fails.
        with force_eager():
            return _engine.initial_state(self._rule, parameter)

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        groups: defaultdict[tuple[float, float], list[tuple[Tensor, list[Tensor]]]] = defaultdict(
            list
        )
        for position, parameter in enumerate(self._parameter_list):
            if _engine.requires_gradient(parameter):
                if position not in self._states:
                    self._states[position] = self._new_state(parameter)
                groups[self._settings_for(parameter)].append((parameter, self._states[position]))
        for settings, entries in groups.items():
            _engine.update_parameters(self._rule, self._hyperparameters(*settings), entries)

    def minimize(self, loss: Tensor) -> None:
        """The same as `step`: call `loss.backward()` first."""
        self.step()

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zeros, so that momentum and decay go on acting, or else None."""
        _engine.clear_gradients(self._parameter_list, set_to_zero)

    clear_gradients = clear_grad

    def get_lr(self) -> float:
        """Return the learning rate."""
        return self._learning_rate

    def set_lr(self, value: float) -> None:
        """Change the learning rate. Plans do not depend on it."""
        self._learning_rate = checked("learning_rate", value)

    def state_dict(self) -> dict[str, Any]:
        """Return the tensors of state, not copies, and an entry that ties them to positions."""
        names: dict[str, int] = {}
        for position, parameter in enumerate(self._parameter_list):
            name = getattr(parameter, "name", "tensor")
            names[f"{name}@{position}" if name in names else name] = position
        state: dict[str, Any] = {
            f"{name}_{slot}_0": tensor
            for name, position in names.items()
            if position in self._states
            for slot, tensor in zip(self._slots, self._states[position], strict=True)
        }
        state[_INDEX_KEY] = {
            "version": _STATE_VERSION,
            "slots": list(self._slots),
            "parameters": list(names),
        }
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in what `state_dict` gave. If it does not fit, raise and change nothing.

        Parameters are matched by position, so the state fits a network that was built again.
        """
        self._states = self._read_states(state_dict)

    def _read_states(self, state_dict: Mapping[str, Any]) -> dict[int, list[Tensor]]:
        index = state_dict.get(_INDEX_KEY)
        if index is None:
            raise ValueError("this is not the state dict of a Sampan optimizer")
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
        states = {}
        for position, name in enumerate(names):
            keys = [f"{name}_{slot}_0" for slot in self._slots]
            if not any(key in state_dict for key in keys):
                continue
            states[position] = self._new_state(self._parameter_list[position])
            for key, tensor in zip(keys, states[position], strict=True):
                value = to_tensor(state_dict[key]) if key in state_dict else None
                if value is None or value.shape != tensor.shape:
                    found = "missing" if value is None else value.shape
                    raise ValueError(
                        f"{key} is {found}, but parameter {position} needs {tensor.shape}"
                    )
                tensor.set_value(value)
        return states
