"""What all learning-rate schedulers share."""

import copy
from collections.abc import Mapping
from typing import Any

from sampan.framework.checks import checked
from sampan.framework.files import is_plain


class LRScheduler:
    """A learning rate that changes with each `step()`. Pass it as an optimizer's `learning_rate`.

    `last_epoch` counts the calls of `step`, which `fit` makes after each update. A subclass sets
    its attributes, calls this constructor last, and defines `get_lr`:

        class Halving(LRScheduler):
            def get_lr(self):
                return self.base_lr / 2**self.last_epoch

    Its public attributes of plain data count as settings. Private ones, and those that
    `state_keys` lists, go into the state dict.
    """

    keys: list[str]
    # Attributes that look like settings, but on which the rate does not depend.
    _unused: tuple[str, ...] = ()

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.base_lr = self.last_lr = learning_rate
        self.last_epoch = last_epoch
        self.verbose = verbose
        self._check()
        self.last_lr = self.base_lr
        if last_epoch < -1:
            raise ValueError(f"last_epoch must be at least -1, not {last_epoch}")
        self.step()

    def _check(self) -> None:
        """Raise if a setting is wrong, and bring each into its usual type."""
        self.base_lr = checked("learning_rate", self.base_lr)

    def __call__(self) -> float:
        """Return the current rate."""
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the rate for `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Move on by one, or to `epoch`."""
        if epoch is not None:
            checked("epoch", epoch)
        before = self.last_epoch
        self.last_epoch = before + 1 if epoch is None else epoch
        try:
            self.last_lr = checked(f"the rate from {type(self).__name__}", self.get_lr())
        except BaseException:
            self.last_epoch = before
            raise
        self._announce()

    def _announce(self) -> None:
        if self.verbose:
            print(f"{type(self).__name__}: the rate at step {self.last_epoch} is {self.last_lr}")

    def state_keys(self) -> None:
        """Set `self.keys` to the names of the attributes that make up the position."""
        self.keys = ["last_epoch", "last_lr"]

    def _inner(self) -> dict[str, "LRScheduler"]:
        return {name: value for name, value in vars(self).items() if isinstance(value, LRScheduler)}

    def _state_key_of(self, inner: str) -> str:
        return inner

    def state_dict(self) -> dict[str, Any]:
        """Return the position, with that of each scheduler inside this one."""
        self.state_keys()
        state = {
            name: copy.deepcopy(value)
            for name, value in vars(self).items()
            if name in self.keys or (name.startswith("_") and is_plain(value))
        }
        inner = {
            self._state_key_of(name): each.state_dict() for name, each in self._inner().items()
        }
        return state | inner

    def check_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Raise if `set_state_dict` would."""
        self.state_keys()
        inner = {self._state_key_of(name): each for name, each in self._inner().items()}
        for key in [*(key for key in self.keys if key in vars(self)), *inner]:
            if key not in state_dict:
                raise ValueError(f"the state is not that of {type(self).__name__}: it lacks {key}")
        for key, each in inner.items():
            each.check_state_dict(state_dict[key])

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go to the position that `state_dict` gave. If it does not fit, raise and stay."""
        self.check_state_dict(state_dict)
        inner = {self._state_key_of(name): each for name, each in self._inner().items()}
        for key, value in state_dict.items():
            if key in inner:
                inner[key].set_state_dict(value)
            elif key in self.keys or key.startswith("_"):
                vars(self)[key] = copy.deepcopy(value)

    def settings(self) -> dict[str, Any]:
        """Return the class's name and the settings. Those of an inner scheduler have a prefix."""
        self.state_keys()
        left_out = {"keys", "verbose", *self.keys, *self._unused}
        found: dict[str, Any] = {"class": type(self).__name__}
        for name, value in vars(self).items():
            if isinstance(value, LRScheduler):
                found |= {f"{name}.{key}": each for key, each in value.settings().items()}
            elif name not in left_out and not name.startswith("_") and is_plain(value):
                found[name] = copy.deepcopy(value)
        return found

    def set_settings(self, settings: Mapping[str, Any]) -> None:
        """Change some of `settings()`, keeping the position. If one is wrong, change nothing."""
        before = self.settings()
        if unknown := sorted(settings.keys() - before.keys()):
            raise ValueError(f"{type(self).__name__} has no setting {', '.join(unknown)}")
        state = self.state_dict()
        try:
            self._assign(settings)
            self._revise()
            if repr(self.settings()) == repr(before):
                self.set_state_dict(state)
        except BaseException:
            self._assign(before)
            self.set_state_dict(state)
            raise

    def _assign(self, settings: Mapping[str, Any]) -> None:
        for key, value in settings.items():
            *path, name = key.split(".")
            owner = self
            for part in path:
                owner = getattr(owner, part)
            if name != "class":
                setattr(owner, name, copy.deepcopy(value))

    def _revise(self) -> None:
        """Take in new settings. A user's `get_lr` may count its calls, so it waits for `step`."""
        for each in self._inner().values():
            each._revise()
        self._check()


class Formula(LRScheduler):
    """A scheduler whose rate follows from its settings and `last_epoch` alone."""

    def _revise(self) -> None:
        super()._revise()
        if type(self).get_lr.__module__.startswith(__package__):
            self.last_lr = self.get_lr()
