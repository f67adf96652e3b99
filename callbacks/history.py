"""The record of a run, which `fit` returns."""

from collections.abc import Iterator
from typing import Any

from sampan.callbacks.callback import Callback


class History(Callback):
    """Holds a row for each epoch in `rows`. `history["loss"]` is a column.

    A row has `epoch`, `loss` (the sum of the losses) and each metric, and the same names after
    `eval_` if the epoch was evaluated.
    """

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []

    def _values(self, logs: dict[str, Any], prefix: str) -> dict[str, Any]:
        return {
            prefix + name: sum(logs[name]) if name == "loss" else logs[name]
            for name in self.params["metrics"]
            if name in logs
        }

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.rows.append({"epoch": epoch, **self._values(logs, "")})

    def on_eval_end(self, logs: Any = None) -> None:
        if self.rows and self.params["epochs"] is not None:
            self.rows[-1].update(self._values(logs, "eval_"))

    def set_model(self, model: object) -> None:
        """Keep no model, so that a history does not keep its weights alive."""

    def keys(self) -> list[str]:
        """Return the names of the columns."""
        return list(dict.fromkeys(key for row in self.rows for key in row))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> list[Any]:
        """Return one value for each epoch, or None where that epoch has none."""
        if name not in (names := self.keys()):
            raise KeyError(f"there is no column {name!r}; choose from {', '.join(names)}")
        return [row.get(name) for row in self.rows]

    def __repr__(self) -> str:
        return f"History({len(self.rows)} epochs, last: {self.rows[-1] if self.rows else None})"
