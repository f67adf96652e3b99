"""Holding back Ctrl-C and SIGTERM until training is between two updates."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any


class _Terminated(BaseException):
    """Unwinds the stack, so that logs are closed before a signal ends the process."""


class HeldSignals:
    """`waiting` is the signal that has come, if any. A second one acts at once."""

    def __init__(self) -> None:
        self.waiting: int | None = None
        self._handlers: dict[int, Any] = {}

    @contextlib.contextmanager
    def holding(self, *numbers: int) -> Iterator[None]:
        """Hold these signals in the block. Only the main thread gets any."""
        is_main = threading.current_thread() is threading.main_thread()
        held = [n for n in numbers if is_main and signal.getsignal(n) not in (None, signal.SIG_IGN)]
        try:
            try:
                for number in held:
                    self._handlers[number] = signal.signal(number, self._receive)
                yield
            finally:
                for number in held:
                    signal.signal(number, self._handlers[number])
                if self.waiting in held:
                    self.deliver()
        except _Terminated as terminated:
            (number,) = terminated.args
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            # A container's first process ignores it.
            raise SystemExit(128 + number) from None

    def _receive(self, number: int, frame: FrameType | None) -> None:
        # Schedulers may repeat SIGTERM, and that must not cut the save short.
        is_second = self.waiting is not None and number == signal.SIGINT
        self.waiting = number
        if is_second:
            self.deliver()

    def deliver(self) -> None:
        """Do what the signal would have done. That returns only if the user's handler does."""
        number, self.waiting = self.waiting, None
        if number is None:
            return
        if not callable(handler := self._handlers[number]):
            raise _Terminated(number)
        handler(number, None)
