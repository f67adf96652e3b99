"""What a profile found, as numbers, tables and a trace."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sampan.display.table import Table, escaped
from sampan.framework.atomic import write_files

_PASSES = ("forward", "backward", "update", "evaluation", "other")
_WORDS = {
    "data": "waiting for data",
    "python": "Python and recording",
    "other": "other ops",
}
_TRACE_VERSION = 1


class Label(NamedTuple):
    """What took time. `part` is a key of `Report.seconds`, and `layer` is empty outside layers."""

    name: str
    layer: str
    part: str


class Event(NamedTuple):
    """A stretch of the trace, on the engine's clock."""

    label: Label
    start: float
    seconds: float


class Report:
    """Prints as tables, in a notebook too."""

    def __init__(self) -> None:
        self.batches = 0
        self.total_seconds = 0.0
        self._spent: defaultdict[Label, float] = defaultdict(float)
        self._calls: defaultdict[Label, int] = defaultdict(int)

    def _events(self) -> Iterable[Event]:
        raise NotImplementedError

    @property
    def seconds(self) -> dict[str, float]:
        """The total, split into `data`, `planning`, `python` and the kernels of each pass."""
        parts = dict.fromkeys(("data", "planning", *_PASSES), 0.0)
        for label, seconds in self._spent.items():
            parts[label.part] += seconds
        return parts | {"python": max(0.0, self.total_seconds - sum(parts.values()))}

    @property
    def layers(self) -> dict[str, dict[str, float]]:
        """Each layer's seconds by pass, without its sublayers'. The slowest comes first."""
        return self._grouped("layer")

    @property
    def ops(self) -> dict[str, dict[str, float]]:
        """Each op's seconds by pass, the slowest first. Fused ops read `matmul+add+relu`."""
        return self._grouped("name")

    @property
    def calls(self) -> dict[str, int]:
        """How often each of the `ops` ran."""
        calls = dict.fromkeys(self.ops, 0)
        for label, count in self._calls.items():
            if label.part in _PASSES:
                calls[label.name] += count
        return calls

    def _grouped(self, field: str) -> dict[str, dict[str, float]]:
        groups: dict[str, dict[str, float]] = {}
        for label, seconds in self._spent.items():
            if label.part in _PASSES:
                group = groups.setdefault(getattr(label, field), {})
                group[label.part] = group.get(label.part, 0.0) + seconds
        return dict(sorted(groups.items(), key=lambda item: -sum(item[1].values())))

    @property
    def verdict(self) -> str:
        """Advice if anything but the kernels takes much of the time, and else nothing."""
        share = {part: self._share(seconds) for part, seconds in self.seconds.items()}
        if share["data"] >= 0.3:
            return (
                f"Data loading is the bottleneck: {share['data']:.0%} of the time went on waiting "
                "for batches. Try more num_workers, built-in transforms or smaller files."
            )
        if share["planning"] >= 0.3:
            return (
                f"Planning took {share['planning']:.0%} of the time. Each new shape is planned "
                "once, so profile a longer run, or pad the batches to fewer shapes."
            )
        if share["python"] >= 0.5:
            return f"Python took {share['python']:.0%} of the time. Larger batches spread it out."
        return ""

    def _share(self, seconds: float) -> float:
        return seconds / self.total_seconds if self.total_seconds else 0.0

    def _cells(self, seconds: float) -> list[str]:
        return [_milliseconds(seconds), f"{self._share(seconds):.1%}"]

    def _ranking(self, heading: str, groups: dict[str, dict[str, float]], rows: int) -> Table:
        passes = [name for name in _PASSES if any(name in group for group in groups.values())]
        ranked = list(groups.items())
        if rest := [group for _, group in ranked[rows:]]:
            summed = {name: sum(group.get(name, 0.0) for group in rest) for name in passes}
            ranked[rows:] = [(f"({len(rest)} more)", summed)]
        cells = [
            [
                name or "(no layer)",
                *(_milliseconds(group.get(each, 0.0)) for each in passes),
                *self._cells(sum(group.values())),
            ]
            for name, group in ranked
        ]
        return Table([heading, *passes, "total ms", "share"], cells, left=[0])

    def _tables(self, rows: int) -> list[Table]:
        parts = [
            [_WORDS.get(part, part), *self._cells(seconds)]
            for part, seconds in self.seconds.items()
            if seconds
        ]
        total = f"total, {self.batches} batches" if self.batches else "total"
        overview = Table(
            ["time", "ms", "share"], [*parts, [total, *self._cells(self.total_seconds)]], [0]
        )
        if not (ops := self.ops):
            return [overview]
        return [overview, self._ranking("layer", self.layers, rows), self._ranking("op", ops, rows)]

    def text(self, rows: int = 15) -> str:
        """Return the verdict and the tables, with this many of the slowest layers and ops."""
        tables = [table.text() for table in self._tables(rows)]
        return "\n\n".join(filter(None, [self.verdict, *tables]))

    def html(self, rows: int = 15) -> str:
        """Return the same as HTML."""
        verdict = self.verdict and f"<p><b>{escaped(self.verdict)}</b></p>"
        return verdict + "<br>".join(table.html() for table in self._tables(rows))

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline in Chrome's trace format, which Perfetto opens too."""
        events = sorted(self._events(), key=lambda event: (event.start, -event.seconds))
        trace: dict[str, Any] = {
            "traceEvents": [
                {
                    "name": label.name,
                    "cat": label.part,
                    "ph": "X",
                    "ts": (start - events[0].start) * 1e6,
                    "dur": seconds * 1e6,
                    "pid": 0,
                    "tid": 0,
                    "args": {"layer": label.layer} if label.layer else {},
                }
                for label, start, seconds in events
            ],
            "otherData": {"producer": "sampan", "version": _TRACE_VERSION},
        }
        write_files({os.fspath(path): lambda file: file.writelines([json.dumps(trace).encode()])})


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f}" if seconds else ""
