"""How progress looks in a log file, in a terminal and in a notebook."""

import dataclasses
import math
import shutil
import sys
import time
from typing import Any

from sampan.display.history import Rows, history_html, history_text
from sampan.display.loss_chart import Points
from sampan.display.output import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    format_duration,
    in_notebook,
    printable,
    publish,
)
from sampan.display.table import escaped


@dataclasses.dataclass
class Pass:
    """One pass over data. A resumed one starts with `first` of its steps done."""

    title: str
    steps: int | None
    epoch: int | None = None
    first: int = 0
    done: int = 0
    values: dict[str, str] = dataclasses.field(default_factory=dict)
    start: float = dataclasses.field(default_factory=lambda: time.perf_counter())

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.start

    @property
    def count(self) -> str:
        return f"{self.done}/{self.steps}" if self.steps else str(self.done)

    @property
    def readings(self) -> list[str]:
        return [f"{printable(name)}: {value}" for name, value in self.values.items()]


@dataclasses.dataclass
class Run:
    """A call of `fit`. Its history is read when it is drawn."""

    model: Any
    epochs: int

    @property
    def has_stopped_early(self) -> bool:
        return bool(self.model.stop_training or self.model.progress.is_out_of_time)


class Screen:
    """Plain lines. `passes` are those under way, such as an epoch and an evaluation inside it."""

    redraws = False
    _seconds_between_draws = 30.0

    def __init__(self) -> None:
        self.passes: list[Pass] = []
        self._last_cost = 0.0
        self.next_draw = time.perf_counter() + (0 if self.redraws else self._seconds_between_draws)

    def draw(self) -> None:
        """Show how far the work has come."""
        start = time.perf_counter()
        self._draw()
        end = time.perf_counter()
        # Drawing that is slow twice running becomes rare, and so takes a hundredth of the time.
        rest = min(100 * self._last_cost, 100 * (end - start), 2)
        self.next_draw, self._last_cost = end + max(self._seconds_between_draws, rest), end - start

    def end_pass(self) -> None:
        """Show the result of the innermost pass, and leave it."""
        self.draw()
        self.passes.pop()

    def close(self, error: BaseException | None) -> None:
        """Show the final state."""
        if error is not None and self.passes:
            self._draw(_ending(error))

    def _draw(self, ending: str = "") -> None:
        current = self.passes[-1]
        pace = f"{1000 * current.seconds / max(1, current.done - current.first):.1f}ms/step"
        parts = [current.title, f"step {current.count}", *current.readings, ending or pace]
        print(" - ".join(parts), flush=True)


def _ending(error: BaseException) -> str:
    return f"Failed with {type(error).__name__}" if isinstance(error, Exception) else "Interrupted"


class _Terminal(Screen):
    """A bar, which leaves a line behind for each pass."""

    redraws = True
    _seconds_between_draws = 0.2
    _ERASE = "\x1b[1G\x1b[K"

    def end_pass(self) -> None:
        print(self._ERASE + self._line(), flush=True)
        self.passes.pop()

    def _line(self) -> str:
        from tqdm import tqdm

        current = self.passes[-1]
        layout = "{desc} {n} [{elapsed}]"
        if current.steps:
            layout = "{desc} |{bar:20}| {n}/{total} [{elapsed}<{remaining}]"
        bar = tqdm.format_meter(
            current.done,
            current.steps or 0,
            current.seconds,
            prefix=current.title,
            ascii=not (sys.stdout.encoding or "").lower().startswith("utf"),
            bar_format=layout,
            initial=current.first,
        )
        return " - ".join([bar, *current.readings])

    def _draw(self, ending: str = "") -> None:
        from tqdm.utils import disp_trim

        if ending:
            print(f"{self._ERASE}{self._line()} - {ending}", flush=True)
            return
        # A line that wraps cannot be redrawn.
        line = disp_trim(self._line(), shutil.get_terminal_size().columns - 1)
        print(self._ERASE + line, end="", flush=True)
        if not getattr(sys.stdout, "write_through", True):
            # This waits in the buffer, and clears the bar away for whatever is printed next.
            sys.stdout.write(self._ERASE)


class _Notebook(Screen):
    """One output, with a bar for the whole run, and the history."""

    redraws = True
    _seconds_between_draws = 0.35

    def __init__(self, run: Run | None) -> None:
        super().__init__()
        self._run = run
        self._output: Any = None
        self._start = time.perf_counter()
        self._first_share: float | None = None
        # The latest epoch or, outside `fit`, the only pass.
        self._main: Pass | None = None

    def end_pass(self) -> None:
        self._note_main()
        self.passes.pop()

    def close(self, error: BaseException | None) -> None:
        self._note_main()
        if error is not None and (self._main or self._output):
            self._draw(_ending(error), RED if isinstance(error, Exception) else ORANGE)
        elif error is None:
            stopped = self._run is not None and self._run.has_stopped_early
            self._draw("Stopped" if stopped else "Done", GREEN)

    def _note_main(self) -> None:
        if self.passes and (self._run is None or self.passes[0].epoch is not None):
            self._main = self.passes[0]
            if self._first_share is None:
                self._first_share = self._share(self._main.first)

    def _share(self, done: int) -> float | None:
        """How much of the work is done after `done` steps of the main pass, if that is known."""
        if (main := self._main) is None:
            return None
        if self._run is None or main.epoch is None:
            return done / main.steps if main.steps else None
        return min(1, (main.epoch + (done / main.steps if main.steps else 0)) / self._run.epochs)

    def _draw(self, ending: str = "", colour: str = BLUE) -> None:
        self._note_main()
        main, run = self._main, self._run
        rows: Rows = [] if run is None else run.model.history.rows
        curve: Points = [] if run is None else run.model.history.curve
        share = 1 if ending == "Done" else self._share(main.done if main else 0)
        seconds = time.perf_counter() - self._start
        words = [] if main is None else [f"step {main.count}"]
        if self.passes and self.passes[-1] is not main:
            words.append(f"evaluating {self.passes[-1].count}")
        words += [ending] * bool(ending)
        words.append(format_duration(seconds))
        if not ending and share and (gain := share - (self._first_share or 0)) > 0 and seconds > 1:
            left = math.ceil(seconds * (1 - share) / gain)
            words.append(f"{left}s left" if left < 60 else f"{format_duration(left)} left")
        title, readings = (main.title, main.readings) if main else ("Training", [])
        if ending and rows and not self.passes:
            # The table's last row has the rest.
            readings = [text for text in readings if text.startswith(("avg_", "ips: "))]
        # An empty line keeps the table from jumping between epochs.
        page = _bar_html(title, words, readings or [""] * (not ending), share, colour)
        text = " - ".join([title, *words, *readings])
        if run is not None:
            page += history_html(rows, curve, unfolds=bool(ending))
            text += f"\n{history_text(rows)}"
        self._output = publish({"text/html": page, "text/plain": text.rstrip()}, self._output)


def _bar_html(
    title: str, words: list[str], readings: list[str], share: float | None, colour: str
) -> str:
    bar = (
        "<div style='display:inline-block;vertical-align:middle;width:220px;margin-right:12px;"
        "border-radius:4px;background-color:rgba(128,128,128,0.25)'>"
        f"<div style='width:{share or 0:.1%};height:8px;border-radius:4px;"
        f"background-color:{colour}'></div></div>"
    )
    return (
        f"<div>{bar * (share is not None)}<b>{title}</b>"
        f"<span style='color:{GREY}'>{escaped(' · '.join(['', *words]))}</span></div>"
        f"<div>{''.join(f'{escaped(text)}&emsp; ' for text in readings)}</div>"
    )


def open_screen(run: Run | None) -> Screen:
    """The screen that suits standard output, for `run` or else for a single pass."""
    if in_notebook():
        return _Notebook(run)
    return _Terminal() if sys.stdout.isatty() else Screen()
