"""Switches for recording gradients. Each holds for the calling thread."""

from collections.abc import Callable
from typing import Any, overload

from sampan import _engine
from sampan.framework.switch import Arguments, Result, Switch


@overload
def no_grad() -> Switch: ...
@overload
def no_grad(func: Callable[Arguments, Result]) -> Callable[Arguments, Result]: ...
def no_grad(func: Any = None) -> Any:
    """Record no history, in a `with` block or a decorated function."""
    switch = Switch("gradients", False)
    return switch if func is None else switch(func)


def enable_grad() -> Switch:
    """Record history again inside `no_grad`."""
    return Switch("gradients", True)


class set_grad_enabled:
    """Turn recording on or off: at once when called, and only for the block in a `with`."""

    def __init__(self, mode: bool) -> None:
        self._previous = _engine.enable_gradients(mode)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        _engine.enable_gradients(self._previous)


def is_grad_enabled() -> bool:
    """Return whether ops on this thread record history."""
    return _engine.gradients_enabled()
