"""Tables with borders of `+---+`, as the `openstack` command prints them."""

import re
from collections.abc import Iterator
from pathlib import Path

from rich.cells import cell_len

from moorage.model.errors import InvalidInputError
from moorage.sources.tables.table import Table, column_name, row_of

_BORDER = re.compile(r"^[ \t]*\+(?:[-=]+\+)+[ \t]*$", re.MULTILINE)
_UUID = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
_FILLED = {"state", "status", "vcpus"}  # Every row of the client's lists has them.
_Line = tuple[int, list[str]]


def has_borders(text: str) -> bool:
    return _BORDER.search(text, endpos=65_536) is not None


def read_bordered(path: Path, text: str) -> Iterator[Table]:
    """Each table in the text. What stands around them, such as a shell's prompt, is skipped."""
    widths: list[int] = []
    header: list[_Line] = []
    body: list[_Line] | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not _BORDER.match(line):
            if widths and line:
                cells = _cells(f"{path}:{number}", line, widths)
                (header if body is None else body).append((number, cells))
        elif not header:
            widths = list(map(len, line.split("+")[1:-1]))
        elif body is None:
            body = []
        else:
            yield _table(path, header, body, widths)
            widths, header, body = [], [], None
    if header:
        raise InvalidInputError(f"{path}: the table has no last border, so it may be cut off")


def _cells(place: str, line: str, widths: list[int]) -> list[str]:
    pieces = line.split("|")[1:-1]
    if len(pieces) > len(widths):  # A name has a bar in it. The border shows where cells end.
        joined = [""]
        for piece in pieces:
            is_full = cell_len(joined[-1]) > widths[min(len(joined), len(widths)) - 1]
            joined[-1:] = [joined[-1], f"{piece}|"] if is_full else [f"{joined[-1]}{piece}|"]
        pieces = [cell[:-1] for cell in joined]
    if len(pieces) != len(widths):
        advice = "save it with `-f csv` or `-f json`"
        raise InvalidInputError(f"{place}: this is no row of {len(widths)} cells; {advice}")
    return [piece.strip() for piece in pieces]


def _table(path: Path, header: list[_Line], body: list[_Line], widths: list[int]) -> Table:
    parts = zip(*(cells for _, cells in header), strict=True)
    headings = [" ".join(words).strip() for words in parts]
    columns = list(map(column_name, headings))
    never_empty = [n for n, name in enumerate(columns) if columns[0] == "id" and name in _FILLED]
    rows: list[_Line] = []
    above: list[str] = []
    for number, cells in body:
        # In a narrow terminal a row goes on over several lines.
        is_blank = not all(cells[n] for n in (0, *never_empty))
        if rows and (is_blank or _continues_uuid(rows[-1][1][0], cells[0])):
            rest = map(_continuation, above, cells, widths)
            rows[-1][1][:] = map(str.__add__, rows[-1][1], rest)
        else:
            rows.append((number, [*cells]))
        above = cells
    return Table(path, header[0][0], headings, (row_of(n, columns, cells) for n, cells in rows))


def _continues_uuid(start: str, cell: str) -> bool:
    return _UUID.startswith(re.sub("[0-9a-fA-F]", "x", start + cell)) and "-" in start + cell


def _continuation(above: str, cell: str, width: int) -> str:
    """A line breaks at a space, after a hyphen, or in a word where the cell is full."""
    was_space = cell and not above.endswith("-") and cell_len(above) < width - 2
    return f" {cell}" if was_space else cell
