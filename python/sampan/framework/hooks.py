"""The handle that registering a hook returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class HookHandle:
    """Takes a hook off its layer or tensor again."""

    def __init__(
        self, hooks: dict[HookHandle, Callable[..., Any]], hook: Callable[..., Any]
    ) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def remove(self) -> bool:
        """Stop calling the hook. Returns whether it was still registered."""
        return self._hooks.pop(self, None) is not None
