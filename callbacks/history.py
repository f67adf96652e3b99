"""The record of a run, which `fit` returns."""

from collections.abc import Iterator, Sequence
from typing import Any

_MOST_POINTS = 500


class History:
    """Holds a row for each epoch, and each evaluation within one. `history["loss"]` is a column.

    A row has `epoch`, the `updates` so far, `loss` (the sum of the losses), each named loss and
    metric, `lr`, the `seconds` since the row before, and after `eval_` the evaluation's values.
    `curve` has at most 501 pairs of a number of updates and the mean loss just before it.
    """

    def __init__(self, planned_updates: int | None = None) -> None:
        self.rows: list[dict[str, Any]] = []
        self.curve: list[tuple[int, float]] = []
        self._spacing = -(-(planned_updates or 1) // _MOST_POINTS)

    def keys(self) -> list[str]:
        """Return the names of the columns."""
        return list(dict.fromkeys(key for row in self.rows for key in row))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> list[Any]:
        """Return one value for each row, or None where that row has none."""
        if name not in (names := self.keys()):
            raise KeyError(f"there is no column {name!r}; choose from {', '.join(names)}")
        return [row.get(name) for row in self.rows]

    def plot(self, names: str | Sequence[str] | None = None) -> Any:
        """Draw the loss and each metric, or those named, and return the figure."""
        from sampan.display import plot_history

        return plot_history(self.rows, self.curve, [names] if isinstance(names, str) else names)

    def to_pandas(self) -> Any:
        """Return the rows as a DataFrame."""
        import pandas

        return pandas.DataFrame(self.rows)

    def __repr__(self) -> str:
        updates = self.rows[-1]["updates"] if self.rows else 0
        return f"History({len(self.rows)} rows, {updates} updates)"

    def _add_row(self, row: dict[str, Any]) -> None:
        """An epoch that ends at an evaluation's update shares its row."""
        if self.rows and self.rows[-1]["updates"] == row["updates"]:
            self.rows[-1].update(row, seconds=self.rows[-1]["seconds"] + row["seconds"])
        else:
            self.rows.append(row)

    def _wants_point(self, updates: int) -> bool:
        return updates % self._spacing == 0

    def _add_point(self, updates: int, loss: float) -> None:
        self.curve.append((updates, loss))
        if len(self.curve) == _MOST_POINTS + 2:
            pairs = zip(self.curve[::2], self.curve[1::2], strict=True)
            self.curve[:] = [(later[0], (first[1] + later[1]) / 2) for first, later in pairs]
            self._spacing *= 2

    def _state(self) -> dict[str, Any]:
        rows = [dict(row) for row in self.rows]
        return {"rows": rows, "curve": list(self.curve), "spacing": self._spacing}

    def _set_state(self, state: dict[str, Any]) -> None:
        self.rows[:] = [dict(row) for row in state["rows"]]
        self.curve[:], self._spacing = state["curve"], state["spacing"]
