"""Columns of a CSV, TSV or JSON Lines file, as people and spreadsheets save them."""

import csv
import io
import itertools
import json
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from sampan.datasets.text_files import filled_lines, read_text

Column: TypeAlias = str | int
_Row: TypeAlias = tuple[int, list[str]]

_SEPARATORS = "\t,;|"
_HEADER_LINES = 50
_USUAL_HEADINGS = frozenset({"label", "labels", "class", "category", "target", "sentiment"})


@dataclass
class Table:
    """The cells of the chosen columns, and the line of the file on which each row starts."""

    path: str
    lines: list[int]
    columns: list[list[str]]

    def refuse(self, rows: Sequence[int], problem: str, remedy: str = "") -> None:
        """If there are any `rows`, raise an error that gives the lines of the first few."""
        if rows:
            lines = ", ".join(str(self.lines[row]) for row in rows[:10])
            more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
            place = f"{self.path}, line{'s' if len(rows) > 1 else ''} {lines}{more}"
            raise ValueError(f"{place}: {problem}{'; ' if remedy else ''}{remedy}")


def read_table(
    path: str,
    columns: Sequence[Column],
    separator: str | None = None,
    quoted: bool | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read `columns`, which are all headings or, for a file without a header, all positions."""
    names = [column for column in columns if isinstance(column, str)]
    positions = [column for column in columns if isinstance(column, int) and column >= 0]
    if len(columns) not in (len(names), len(positions)) or len(set(columns)) != len(columns):
        raise ValueError(
            f"expected different columns, all names or all positions from 0, but got {columns}"
        )
    if separator is not None and len(separator) != 1:
        raise ValueError(f"expected a separator of one character, but got {separator!r}")
    try:
        text = read_text(path, encoding)
    except ValueError as error:
        error.add_note("A table may have another encoding=, such as 'cp1252', 'gbk' or 'utf-16'.")
        raise

    if re.search(r"\.(nd)?jsonl?(\.\w+)?$", path.lower()) or re.match(r'\s*\{\s*"', text):
        if positions or separator is not None or quoted is not None:
            raise ValueError(f"{path}: JSON Lines has named columns, and no separator or quoting")
        rows = list(_json_rows(path, text, names))
    else:
        # The csv module has one limit for the whole process, of 128 KiB unless it is raised.
        limit = csv.field_size_limit(sys.maxsize)
        try:
            if names:
                rows = _rows_by_name(path, text, names, separator or _SEPARATORS, quoted)
            else:
                rows = _rows_by_position(path, text, positions, separator or _SEPARATORS, quoted)
        finally:
            csv.field_size_limit(limit)
    if not rows:
        raise ValueError(f"{path}: the table has no rows")

    cells = [[row[place] for _, row in rows] for place in range(len(columns))]
    table = Table(path, [line for line, _ in rows], cells)
    for column, values in zip(columns, cells, strict=True):
        missing = [row for row, value in enumerate(values) if not value]
        table.refuse(missing, f"the value in column {column!r} is missing")
    return table


def _key(heading: str) -> str:
    """A heading without the letter case, spacing and marks that people do not mean."""
    plain = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r"[\s_\-\ufeff]+", "", plain).strip("#*:")


def _place(where: str, headings: Sequence[str], name: str) -> int | None:
    """The position of `name`; an exact spelling wins over one that only looks the same."""
    places = [place for place, heading in enumerate(headings) if heading == name]
    places = places or [
        place for place, heading in enumerate(headings) if _key(heading) == _key(name)
    ]
    if len(places) > 1:
        raise ValueError(f"{where}: {len(places)} columns are called {name!r}")
    return places[0] if places else None


def _json_rows(path: str, text: str, names: Sequence[str]) -> Iterator[_Row]:
    for line, content in filled_lines(text):
        where = f"{path}, line {line}"
        try:
            record = json.loads(content.removeprefix("\ufeff"), parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{where}: expected one JSON object on each line: {error}") from None
        if not isinstance(record, dict):
            raise ValueError(f"{where}: expected one JSON object on each line: {content[:40]!r}")
        keys = list(record)
        places = [_place(where, keys, name) for name in names]
        values = [None if place is None else record[keys[place]] for place in places]
        yield line, [_json_cell(where, *pair) for pair in zip(names, values, strict=True)]


def _json_cell(where: str, name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"{where}: expected one string or number as {name!r}, not several")
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def _split(path: str, text: str, first: int, separator: str, quoted: bool) -> Iterator[_Row]:
    """The rows that are not blank, from line number `first` on."""
    reader = csv.reader(
        itertools.islice(io.StringIO(text), first - 1, None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = first
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quoted cell is not closed where it should be ({error}); "
            "if quotes are ordinary characters in this file, pass quoted=False"
        ) from None


def _rows(path: str, text: str, first: int, separator: str, quoted: bool | None) -> list[_Row]:
    if quoted is not None or separator != "\t" or '"' not in text:
        return list(_split(path, text, first, separator, quoted is not False))
    # Spreadsheets quote cells between tabs, but in many corpora a quote is just a character.
    literal = list(_split(path, text, first, separator, False))
    is_regular = len({len(cells) for _, cells in literal}) == 1
    try:
        unquoted = list(_split(path, text, first, separator, True))
    except ValueError:
        return literal
    if is_regular and len(unquoted) != len(literal):
        joined = min({line for line, _ in literal} - {line for line, _ in unquoted})
        raise ValueError(
            f"{path}, line {joined}: this is either a row or part of a quoted cell; pass "
            "quoted=False if quotes are ordinary characters in this file, or else quoted=True"
        )
    return unquoted


def _width(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return max(place for place, cell in enumerate(cells, 1) if cell)


def _pick(path: str, rows: list[_Row], places: Sequence[int], width: int) -> list[_Row]:
    for line, cells in rows:
        if any(cells[width:]):
            raise ValueError(
                f"{path}, line {line}: expected {width} cells but found {_width(cells)}; "
                "a cell that holds the separator needs quotes around it"
            )
    return [(line, [cells[at] if at < len(cells) else "" for at in places]) for line, cells in rows]


def _rows_by_name(
    path: str, text: str, names: Sequence[str], separators: str, quoted: bool | None
) -> list[_Row]:
    """The header is the first line that has all of `names`, which also settles the separator."""
    head = list(itertools.islice(io.StringIO(text), _HEADER_LINES))
    for first, content in enumerate(head, 1):
        splits = {
            mark: next(csv.reader([content], delimiter=mark, skipinitialspace=True), [])
            for mark in separators
        }
        # A lone heading is read as CSV, so that a comma in a cell below it must be quoted.
        for separator in sorted(splits, key=lambda mark: (-len(splits[mark]), mark != ",")):
            header = [cell.strip() for cell in splits[separator]]
            keys = set(map(_key, header))
            if {_key(name) for name in names} <= keys:
                found = [_place(f"{path}, line {first}", header, name) for name in names]
                places = [place for place in found if place is not None]
                rows = _rows(path, text, first, separator, quoted)[1:]
                # Files that were joined end to end repeat their header.
                rows = [row for row in rows if not _repeats(row[1], header)]
                for line, cells in rows:
                    if header[1:] and _key(cells[0]) in keys and set(map(_key, cells)) == keys:
                        raise ValueError(
                            f"{path}, line {line}: the header comes again with its columns in "
                            "another order; put the columns of joined files in one order"
                        )
                return _pick(path, rows, places, _width(header))
    start = "".join(head).strip().partition("\n")[0][:200]
    raise ValueError(
        f"{path}: expected a header with the columns {list(names)} in the first {_HEADER_LINES} "
        f"lines, but the file starts with {start!r}; give the names that it has or, if it has no "
        "header, the positions of the columns"
    )


def _repeats(cells: list[str], header: list[str]) -> bool:
    return (
        len(header) > 1
        and _key(cells[0]) == _key(header[0])
        and list(map(_key, cells)) == list(map(_key, header))
    )


def _rows_by_position(
    path: str, text: str, positions: Sequence[int], separators: str, quoted: bool | None
) -> list[_Row]:
    """The separator is the one that gives every row the same number of cells, and enough."""
    fitting: dict[str, list[_Row]] = {}
    faults = []
    for separator in [mark for mark in separators if mark in text] or separators[-1]:
        try:
            rows = _rows(path, text, 1, separator, quoted)
        except ValueError as error:
            faults.append(f"with {separator!r}: {error}")
            continue
        widths = [len(cells) for _, cells in rows]
        usual = max(set(widths), key=widths.count, default=0)
        odd = [line for line, cells in rows if len(cells) != usual or usual <= max(positions)]
        if odd:
            faults.append(f"with {separator!r}, line {odd[0]} has too few or too many")
        else:
            fitting[separator] = rows
    if not fitting:
        raise ValueError(
            f"{path}: expected the same number of cells in every row, at least "
            f"{max(positions) + 1}, but {'; '.join(faults)}"
        )
    if len(fitting) > 1 and "\t" not in fitting:
        raise ValueError(f"{path}: any of {list(fitting)} could separate cells; pass separator=")
    rows = next(iter(fitting.values()))
    picked = _pick(path, rows, positions, sys.maxsize)
    for place, cell in enumerate(picked[0][1] if picked else []):
        if _key(cell) in _USUAL_HEADINGS and all(row[place] != cell for _, row in picked[1:]):
            raise ValueError(
                f"{path}, line {picked[0][0]}: {cell!r} looks like a heading; positions are for "
                f"files without a header, so give the names of the columns: {rows[0][1]}"
            )
    return picked
