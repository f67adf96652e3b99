"""A table as text and as HTML."""

import dataclasses
import html
import unicodedata
from collections.abc import Collection, Sequence

from sampan.display.output import GREY, in_notebook, printable, publish


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def escaped(text: str) -> str:
    """`text` for HTML. Jupyter typesets what lies between two dollar signs of one element."""
    return html.escape(printable(text)).replace("$", "<span>$</span>")


@dataclasses.dataclass
class Table:
    """Cells are set to the right, but for the columns in `left`. The rows in `faint` are grey."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Collection[int] = ()
    faint: Collection[int] = ()
    # Lines below the table.
    notes: Sequence[str] = ()

    def show(self) -> None:
        """Print the table, or in a notebook display it."""
        if in_notebook():
            publish({"text/html": self.html(), "text/plain": self.text()})
        else:
            print(self.text())

    def text(self) -> str:
        """Aligned columns, with a rule below the headings."""
        rows = [list(map(printable, row)) for row in (self.headings, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

        def padded(column: int, cell: str) -> str:
            space = " " * (widths[column] - _width(cell))
            return cell + space if column in self.left else space + cell

        lines = ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]
        rule = "-" * (sum(widths) + 2 * len(widths) - 2)
        return "\n".join([lines[0], rule, *lines[1:], *[rule] * bool(self.notes), *self.notes])

    def html(self) -> str:
        """The theme gives the colours. An untrusted notebook keeps inline styles only."""

        def line(tag: str, row: Sequence[str], is_faint: bool = False) -> str:
            cells = "".join(
                f"<{tag}{' style=text-align:left' * (column in self.left)}>{escaped(cell)}</{tag}>"
                for column, cell in enumerate(row)
            )
            return f"<tr{f' style=color:{GREY}' * is_faint}>{cells}</tr>"

        body = "".join(line("td", row, index in self.faint) for index, row in enumerate(self.rows))
        if self.notes:
            notes = "<br>".join(map(escaped, self.notes))
            body += f"<tr><td colspan={len(self.headings)} style=text-align:left>{notes}</td></tr>"
        return (
            "<table style='margin:0;white-space:nowrap;table-layout:auto'>"
            f"<thead>{line('th', self.headings)}</thead><tbody>{body}</tbody></table>"
        )
