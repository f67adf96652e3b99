"""The base of context managers that flip one of the engine's per-thread switches."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Switch:
    """Works in a `with` statement and as a decorator. `exchange` returns the old setting."""

    def __init__(self, exchange: Callable[[bool], bool], setting: bool) -> None:
        self._exchange = exchange
        self._setting = setting
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(self._exchange(self._setting))

    def __exit__(self, *error: object) -> None:
        self._exchange(self._previous.pop())

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        if inspect.isgeneratorfunction(function):
            raise TypeError("a generator cannot be decorated this way; use `with` inside its body")
        exchange, setting = self._exchange, self._setting

        @functools.wraps(function)
        def switched(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with Switch(exchange, setting):
                return function(*args, **kwargs)

        return switched
