"""Collecting the engine's timings, and placing them among a loop's batches."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeVar

from sampan import _engine
from sampan.profiling.report import Event, Label, Report

_Batch = TypeVar("_Batch")
_MOST_EVENTS = 50_000
_DATA = Label("waiting for data", "", "data")


class profile(Report):
    """Time this thread's ops, by layer and by pass, and the planning and Python around them.

        with sampan.runtime.profile() as p:
            for images, labels in p.watch(loader):
                ...
        print(p)
        p.save_trace("trace.json")

    Totals cover the whole block. The trace skips `warmup` batches, as far as the run allows, and
    holds the next `trace_batches`. Without `watch`, it holds the first 50,000 ops.
    """

    def __init__(self, warmup: int = 3, trace_batches: int = 5) -> None:
        for name, value, least in ("warmup", warmup, 0), ("trace_batches", trace_batches, 1):
            if not isinstance(value, int) or value < least:
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")
        super().__init__()
        self._last_traced = warmup + trace_batches
        self._traced: deque[list[Event]] = deque(maxlen=trace_batches)
        self._timer: _engine.Profile | None = None
        self._is_evaluating = False
        # What has happened since the last batch, and the time up to which it is counted.
        self._recent: list[Event] = []
        self._counted_until = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_timer": None}

    def __enter__(self) -> Self:
        if self._timer is not None:
            raise RuntimeError("this profile is already running")
        self._timer = _engine.Profile()
        self._counted_until = _engine.host_seconds()
        self._collect()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self._collect()
        finally:
            self._timer = None

    def watch(self, batches: Iterable[_Batch]) -> Iterator[_Batch]:
        """Yield the batches, timing the wait for each and marking it in the trace."""
        start = self._collect()
        for batch in batches:
            start = self._end_wait(start)
            try:
                yield batch
            finally:
                # A loop that was broken off may let go of this generator after the block.
                if self._timer is not None:
                    start = self._end_batch(start)
        self._end_wait(start)

    def _collect(self, is_waiting: bool = False) -> float:
        """Take in the engine's timings and return the time. A loader's own ops count as waiting."""
        if self._timer is None:
            raise RuntimeError("the profile is not running; use it in a `with` block")
        room = _MOST_EVENTS - len(self._recent) if self.batches < self._last_traced else 0
        totals, events = self._timer.take(max(room, 0))
        if not is_waiting:
            for label, calls, seconds in totals:
                self._spent[key := self._labelled(*label)] += seconds
                self._calls[key] += calls
            self._trace(Event(self._labelled(*label), *times) for label, *times in events)
        now = _engine.host_seconds()
        self.total_seconds += now - self._counted_until
        self._counted_until = now
        return now

    def _labelled(self, name: str, layer: str, part: str) -> Label:
        if name == "planning":
            return Label(name, layer, name)
        return Label(name, layer, "evaluation" if self._is_evaluating else part)

    def _trace(self, events: Iterable[Event]) -> None:
        if self.batches < self._last_traced and len(self._recent) < _MOST_EVENTS:
            self._recent.extend(events)

    def _end_wait(self, start: float) -> float:
        now = self._collect(is_waiting=True)
        self._add_wait(now - start, now)
        return now

    def _add_wait(self, seconds: float, end: float) -> None:
        self._spent[_DATA] += seconds
        self._trace([Event(_DATA, end - seconds, seconds)])

    def _end_batch(self, start: float) -> float:
        now = self._collect()
        if self.batches < self._last_traced:
            whole = Event(Label(f"batch {self.batches}", "", "batch"), start, now - start)
            self._traced.append([*self._recent, whole])
            self._recent = []
        self.batches += 1
        return now

    def _events(self) -> list[Event]:
        return [event for events in (*self._traced, self._recent) for event in events]
