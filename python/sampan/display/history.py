"""The rows and the loss curve of a run, at a bounded size however long the run is."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from sampan.display.loss_chart import Points, loss_chart
from sampan.display.output import GREY, as_number, format_duration, format_number
from sampan.display.table import Table

Rows: TypeAlias = Sequence[Mapping[str, Any]]

_MOST_ROWS = 15
_MOST_CELLS = 1000
_MOST_EVALUATIONS_DRAWN = 200


def _is_rate(name: str) -> bool:
    return name == "lr" or name.startswith("lr_")


def changing_rates(rows: Rows) -> list[str]:
    """The names of the learning rates that are not the same in all rows."""
    names = filter(_is_rate, rows[-1] if rows else ())
    return [name for name in names if len({rate for _, rate in series(rows, name)}) > 1]


def value_names(rows: Rows) -> list[str]:
    """The losses and metrics that are single numbers, with those of evaluation last."""
    names = {name: None for row in rows for name in row if as_number(row[name]) is not None}
    others = ("epoch", "updates", "seconds")
    values = [name for name in names if name not in others and not _is_rate(name)]
    return sorted(values, key=lambda name: name.startswith("eval_"))


def series(rows: Rows, name: str) -> Points:
    """Pairs of updates and value, from the rows that have one."""
    pairs = ((row["updates"], as_number(row.get(name))) for row in rows)
    return [(updates, value) for updates, value in pairs if value is not None]


def _cell(row: Mapping[str, Any], name: str) -> str:
    if (value := as_number(row.get(name))) is None:
        return ""
    match name:
        case "epoch":
            return str(row[name] + 1)
        case "updates":
            return f"{row[name]:,}"
        case _ if _is_rate(name):
            return f"{value:.3g}"
        case "seconds":
            return format_duration(value)
    return format_number(value)


def _table(rows: Rows, most: int) -> Table:
    """Beyond `most` rows, a gap follows the first two."""
    shown = rows if len(rows) <= most else [*rows[:2], *rows[3 - most :]]
    splits_epochs = len({row["epoch"] for row in shown}) < len(shown)
    names = ["epoch", *["updates"] * splits_epochs, *value_names(shown), *changing_rates(shown)]
    cells = [[_cell(row, name) for name in (*names, "seconds")] for row in shown]
    if len(shown) < len(rows):
        cells.insert(2, ["..."] * (len(names) + 1))
    return Table([*names, "time"], cells)


def history_text(rows: Rows) -> str:
    """A table of the first rows and the latest."""
    return _table(rows, _MOST_ROWS).text() if rows else ""


def history_html(rows: Rows, curve: Points, *, unfolds: bool = True) -> str:
    """That table beside a plot of the loss. If it `unfolds`, a click shows more rows."""
    evaluations = [row for row in rows if "eval_loss" in row]
    stride = 1 + len(evaluations) // _MOST_EVALUATIONS_DRAWN
    table = _table(rows, _MOST_ROWS)
    panels = [
        table.html() if rows else "",
        loss_chart(curve, series(evaluations[::-stride][::-1], "eval_loss")),
    ]
    style = "display:inline-block;vertical-align:top;margin:6px 24px 0 0"
    page = "".join(f"<div style='{style}'>{panel}</div>" for panel in panels if panel)
    most = _MOST_CELLS // len(table.headings) - _MOST_ROWS
    if unfolds and min(len(rows), most) > _MOST_ROWS:
        title = f"All {len(rows)} rows" if len(rows) <= most else f"More of the {len(rows):,} rows"
        page += (
            f"<details><summary style='color:{GREY}'>{title}</summary>"
            f"{_table(rows, most).html()}</details>"
        )
    return f"<div>{page}</div>"
