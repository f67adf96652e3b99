"""Taking a checkpoint of `fit`, finding the one to resume, and putting it back."""

from __future__ import annotations

import collections
import copy
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sampan.callbacks import Callback
from sampan.callbacks.monitor import MonitoringCallback
from sampan.hapi import conflicts
from sampan.hapi.attributes import Attributes
from sampan.hapi.checkpoints import Checkpoints
from sampan.hapi.snapshot import Learner

if TYPE_CHECKING:
    from sampan.hapi.model import Model


class Interrupted(NamedTuple):
    """Where `fit` was when it was interrupted. The model itself holds the rest."""

    state: dict[str, Any]
    save_dir: Path | None
    # Data that can be read only once, and so is still where it was.
    iterator: Iterator[Any] | None

    def is_latest(self, checkpoints: Checkpoints | None) -> bool:
        """Return whether the folder has nothing newer, and nothing of another run."""
        if checkpoints is None or (latest := checkpoints.latest_updates()) is None:
            return self.save_dir is None or checkpoints is None
        updates: int = self.state["progress"]["updates"]
        return checkpoints.save_dir == self.save_dir and latest <= updates


def learner_of(model: Model) -> Learner:
    """Return the state that training changes in a model."""
    steps = model._steps
    owners = {"": model.network, "Model": model, **steps.loss_layers()}
    return Learner(
        steps.parameters_by_name, steps.optimizers, owners, model._OWN_ATTRIBUTES, steps.precision
    )


class CallbackStates:
    """Callbacks are told apart by their class, what they monitor, and then their order."""

    def __init__(self, callbacks: list[Callback]) -> None:
        seen: collections.Counter[str] = collections.Counter()
        self._explicit: dict[str, Callback] = {}
        plain = {}
        for callback in callbacks:
            kind = type(callback)
            name = kind.__name__
            if isinstance(callback, MonitoringCallback) and callback.monitor is not None:
                name = f"{callback.monitor}'s {name}"
            seen[name] += 1
            key = name + (f" {seen[name]}" if seen[name] > 1 else "")
            ours = [base for base in kind.__mro__ if base.__module__.startswith("sampan.")]
            if kind.state_dict is not Callback.state_dict:
                self._explicit[key] = callback
            elif ours == [Callback]:
                plain[key] = callback
        self._plain = plain
        self.attributes = Attributes(plain, ["params"])

    def state(self, every_attribute: bool = False) -> dict[str, Any]:
        """Return the state of each."""
        return {
            "explicit": {key: callback.state_dict() for key, callback in self._explicit.items()},
            "attributes": self.attributes.values(every_attribute),
        }

    def check(self, state: dict[str, Any]) -> None:
        """Warn of callbacks with state that have come or gone."""
        saved = {*state["explicit"], *state["attributes"]}
        gone = sorted(saved - {*self._explicit, *self._plain})
        new = sorted(self._explicit.keys() - saved)
        problems = [f"{key} is left out" for key in gone] + [f"{key} starts afresh" for key in new]
        if problems:
            warnings.warn(f"resuming with other callbacks: {', '.join(problems)}", stacklevel=6)

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""
        for key, callback in self._explicit.items():
            if key in state["explicit"]:
                callback.set_state_dict(copy.deepcopy(state["explicit"][key]))
        self.attributes.restore(state["attributes"])


def over_first_values(attributes: Attributes, saved: dict[str, Any]) -> dict[str, Any]:
    """Return the saved attributes with all others as they are now, before any hook has run."""
    attributes.count_as_changed(saved)
    now = attributes.values(every=True)
    return {key: {**now.get(key, {}), **saved.get(key, {})} for key in {**now, **saved}}


def reconcile_learner(
    learner: Learner,
    saved: dict[str, Any],
    now: dict[str, Any],
    left: dict[str, Any],
    has_work: bool,
) -> None:
    """Check a checkpoint against the learner, and put the user's changes to the settings in it."""
    state = saved["learner"]
    learner.check(state)
    state["changes"] = conflicts.reconcile(saved["given"], state["settings"], now, left, has_work)
    state["attributes"] = over_first_values(learner.attributes, state["attributes"])
