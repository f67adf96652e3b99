"""The base of context managers that flip one of the engine's per-thread switches."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, ParamSpec, TypeVar

from sampan import _engine

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def inside(
    block: Callable[[], AbstractContextManager[object]], function: Callable[Arguments, Result]
) -> Callable[Arguments, Result]:
    """Return the function, with each call made in a new block."""
    if inspect.isgeneratorfunction(function):
        raise TypeError("a generator cannot be decorated this way; use `with` inside its body")

    @functools.wraps(function)
    def switched(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with block():
            return function(*args, **kwargs)

    return switched


class Switch(_engine.SwitchScope):
    """Works in a `with` statement and as a decorator."""

    def __init__(self, name: Literal["gradients", "eager"], setting: bool) -> None:
        super().__init__(name, setting)
        self._settings = name, setting

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        return inside(lambda: Switch(*self._settings), function)
