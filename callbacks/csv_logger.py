"""The history as a CSV file."""

import csv
import io
import itertools
import json
import os
from pathlib import Path
from typing import Any

from sampan.callbacks.callback import Callback
from sampan.framework.atomic import write_files
from sampan.metric.whole_pass import as_array


def _text(text: str) -> str:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return _text(value or "")
    plain = as_array(value).tolist()
    return json.dumps(plain, default=str) if isinstance(plain, list) else str(plain)


def _cells(rows: list[dict[str, Any]]) -> list[dict[str, str]]:
    return [{_text(key): _cell(value) for key, value in row.items()} for row in rows]


def _lines(columns: list[str], rows: list[dict[str, str]]) -> bytes:
    text = io.StringIO()
    csv.DictWriter(text, columns).writerows(rows)
    return text.getvalue().encode()


class CSVLogger(Callback):
    """Keeps the history's rows in `filename`, by default `history.csv` in fit's `save_dir`.

    An earlier run's `log.csv` is renamed `log.1.csv`, or with `append` its rows stay on top.
    """

    order = 30

    def __init__(
        self, filename: str | os.PathLike[str] | None = None, *, append: bool = False
    ) -> None:
        self.filename = filename
        self.append = append
        self._path: Path | None = None
        # The rows above this run's, or None while the file is not yet ours.
        self._earlier: list[dict[str, str]] | None = None
        # The file's top, and how many of this run's rows it holds. Only the last row can change.
        self._columns: list[str] = []
        self._top, self._settled = b"", 0

    def on_train_begin(self, logs: Any = None) -> None:
        if self.filename is None and self.params["save_dir"] is None:
            raise ValueError("CSVLogger has nowhere to write; pass it a filename or fit a save_dir")
        path = Path(self.filename or Path(self.params["save_dir"], "history.csv"))
        if path.expanduser().exists() and not path.expanduser().is_file():
            raise ValueError(f"CSVLogger needs the name of a file, which {path} is not")
        self._path = None if self.params["dry_run"] else path.expanduser().absolute()
        self._earlier, self._settled = None, 0

    def _claim(self, path: Path) -> list[dict[str, str]]:
        if not path.exists() or not path.stat().st_size:
            return []
        if self.append:
            with path.open(newline="", encoding="utf-8-sig") as file:
                return list(csv.DictReader(file))
        names = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(1))
        path.rename(next(name for name in names if not name.exists()))
        return []

    def _write(self) -> None:
        """Replace the whole file, since columns may appear and a resumed run takes rows back."""
        if self._path is None or self.params["epochs"] is None:
            return
        if self._earlier is None:
            self._earlier = self._claim(self._path)
        own = self.model.history.rows
        rows = _cells(own[self._settled :])
        if not self._settled or any(row.keys() - self._columns for row in rows):
            rows = self._earlier + _cells(own)
            self._columns = names = list(dict.fromkeys(key for row in rows for key in row))
            self._top = _lines(names, [{name: name for name in names}] if rows else [])
        self._top += _lines(self._columns, rows[:-1])
        self._settled = max(len(own) - 1, 0)
        parts = [self._top, _lines(self._columns, rows[-1:])]
        write_files({str(self._path): lambda file: file.writelines(parts)})

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._write()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._write()

    def on_eval_end(self, logs: Any = None) -> None:
        self._write()

    def on_train_end(self, logs: Any = None) -> None:
        self._write()

    def state_dict(self) -> dict[str, Any]:
        return {"earlier": self._earlier}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        self._earlier, self._settled = state["earlier"], 0
