"""All that training changes in networks, optimizers and random generators, as plain data."""

import random
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from sampan.framework.random import get_rng_state, set_rng_state
from sampan.hapi.attributes import Attributes
from sampan.hapi.precision import Precision
from sampan.io.randomness import NUMPY_GENERATOR
from sampan.nn import Layer
from sampan.optimizer import Optimizer
from sampan.tensor.creation import zeros_like
from sampan.tensor.tensor import Tensor

_FROZEN = "frozen parameters"


def random_states() -> dict[str, Any]:
    """Return the state of Sampan's, Python's and NumPy's global generators."""
    version, words, normal = random.getstate()
    return {
        "sampan": get_rng_state(),
        "python": (version, np.array(words, np.int64), normal),
        "numpy": NUMPY_GENERATOR.get_state(legacy=False),
    }


def set_random_states(states: dict[str, Any]) -> None:
    """Return to what `random_states` gave."""
    set_rng_state(states["sampan"])
    version, words, normal = states["python"]
    random.setstate((version, tuple(words.tolist()), normal))
    NUMPY_GENERATOR.set_state(states["numpy"])


def gradients_of(tensors: Mapping[Any, Tensor]) -> dict[Any, Tensor | None]:
    """Return those that exist, with None for zeros, under which momentum and decay go on acting."""
    gradients: dict[Any, Tensor | None] = {}
    for key, tensor in tensors.items():
        if tensor.is_leaf and (gradient := tensor.grad) is not None:
            gradients[key] = gradient if (gradient != 0).any() else None
            if gradients[key] is None:
                # Looking has made a tensor of the zeros.
                tensor.clear_gradient()
    return gradients


def set_gradients(tensors: Mapping[Any, Tensor], gradients: Mapping[Any, Tensor | None]) -> None:
    """Return to what `gradients_of` gave."""
    for key, tensor in tensors.items():
        if tensor.is_leaf:
            is_zero = key in gradients and gradients[key] is None
            tensor.grad = zeros_like(tensor) if is_zero else gradients.get(key)
            if is_zero:
                tensor.clear_gradient()


def with_members(owners: Mapping[str, Any]) -> dict[str, Any]:
    """Return these objects, and the sublayers and parameters of those that are layers."""
    every = dict(owners)
    for key, owner in owners.items():
        if isinstance(owner, Layer):
            every |= owner.named_sublayers(key)
            every |= owner.named_parameters(key)
    return every


class Learner:
    """Weights, their optimizers, and the objects whose attributes may hold state."""

    def __init__(
        self,
        tensors: Callable[[], dict[str, Tensor]],
        optimizers: Mapping[str, Optimizer],
        owners: Mapping[str, Any],
        ignored: Collection[str] = (),
        precision: Precision | None = None,
    ) -> None:
        self._precision = precision or Precision()
        self._tensors = tensors
        self._optimizers = optimizers
        self.attributes = Attributes(with_members(owners), ignored)

    def settings(self) -> dict[str, Any]:
        """Return what both the program and the run may choose, such as the learning rate."""
        frozen = [name for name, tensor in self._tensors().items() if tensor.stop_gradient]
        return {_FROZEN: frozen, **self._precision.settings()} | {
            f"{owner}'s {name}": value
            for owner, optimizer in self._optimizers.items()
            for name, value in optimizer.hyperparameters().items()
        }

    def state(self, every_attribute: bool = False) -> dict[str, Any]:
        """Return the state. Its tensors are not copies."""
        tensors, scaler = self._tensors(), self._precision.scaler
        return {
            "weights": tensors,
            "gradients": gradients_of(tensors),
            "optimizers": {name: each.state_dict() for name, each in self._optimizers.items()},
            **({} if scaler is None else {"scaler": scaler.state_dict()}),
            "settings": self.settings(),
            "attributes": self.attributes.values(every_attribute),
        }

    def check(self, state: dict[str, Any]) -> None:
        """Raise if the state is of other networks."""
        own, saved = self._tensors(), state["weights"]
        shapes = [{key: (t.shape, t.dtype) for key, t in each.items()} for each in (saved, own)]
        for key in {**saved, **own}:
            if (then := shapes[0].get(key)) != (now := shapes[1].get(key)):
                texts = [f"{x[1].name} {x[0]}" if x else "absent" for x in (then, now)]
                raise ValueError(
                    f"cannot resume with another network: {key} is {texts[0]} in the checkpoint "
                    f"and {texts[1]} here"
                )
        if list(state["optimizers"]) != list(self._optimizers):
            raise ValueError(
                f"cannot resume: the checkpoint has the optimizers {list(state['optimizers'])}, "
                f"not {list(self._optimizers)}"
            )

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave, and then any "changes" to its settings."""
        tensors, changes = self._tensors(), state.get("changes", {})
        for owner, optimizer in self._optimizers.items():
            keys = {f"{owner}'s {name}": name for name in optimizer.hyperparameters()}
            saved, changed = (
                {keys[key]: value for key, value in settings.items() if key in keys}
                for settings in (state["settings"], changes)
            )
            optimizer.set_hyperparameters(saved)
            optimizer.set_state_dict(state["optimizers"][owner])
            # A schedule with new settings works out its rate again.
            optimizer.set_hyperparameters(changed)
        if (scaler := self._precision.scaler) is not None and "scaler" in state:
            scaler._stage_state(state["scaler"], with_settings=False)()
        frozen = set(changes.get(_FROZEN, state["settings"][_FROZEN]))
        for name, tensor in tensors.items():
            tensor.set_value(state["weights"][name])
            if tensor.is_leaf:
                tensor.stop_gradient = name in frozen
        set_gradients(tensors, state["gradients"])
        self.attributes.restore(state["attributes"])
