"""Tables with borders of `+---+`, as the `openstack` command prints them."""

import re
from collections.abc import Iterator
from pathlib import Path

from rich.cells import cell_len

from moorage.model.errors import InvalidInputError
from moorage.sources.tables.table import Table, column_name, row_of

_BORDER = re.compile(r"^[ \t]*\+(?:[-=]+\+)+[ \t]*$", re.MULTILINE)
_UUID = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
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
            yield _table(path, header, body)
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


def _table(path: Path, header: list[_Line], body: list[_Line]) -> Table:
    parts = zip(*(cells for _, cells in header), strict=True)
    headings = [" ".join(words).strip() for words in parts]
    rows: list[_Line] = []
    for number, cells in body:
        # In a narrow terminal a row goes on over several lines.
        if rows and (not cells[0] or _is_start_of_uuid(rows[-1][1][0])):
            rows[-1][1][:] = map(str.__add__, rows[-1][1], cells)
        else:
            rows.append((number, cells))
    columns = list(map(column_name, headings))
    return Table(path, header[0][0], headings, (row_of(n, columns, cells) for n, cells in rows))


def _is_start_of_uuid(cell: str) -> bool:
    return 8 < len(cell) < len(_UUID) and _UUID.startswith(re.sub("[0-9a-fA-F]", "x", cell))
