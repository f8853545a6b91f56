"""CSV as spreadsheets save it: any common separator, title rows, blank rows, any letter case."""

import csv
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from moorage.model.errors import InvalidInputError
from moorage.sources.tables.table import Row, Table, column_name, missing_text, row_of
from moorage.sources.text import NOT_TEXT, as_text
from moorage.wire import limits

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_COMMENT = re.compile(r"#(?!(DIV/0|REF|VALUE|NUM|NULL)!|N/A|NAME\?)")  # Not a spreadsheet's error.
_RULE = re.compile(r"[-:=+`]*")  # Markdown has one under the header, and one to end a block.

csv.field_size_limit(limits.MESSAGE_BYTES)  # One cell has all the hosts of an aggregate.


class NoHeaderError(InvalidInputError):
    """The file is no table that the caller knows."""


def read_separated(
    path: Path,
    lines: Iterable[str],
    required: Collection[str],
    is_other: Callable[[Collection[str]], object] = lambda _: False,
) -> Table:
    """The header is the first row with the `required` columns, or one that `is_other` accepts."""
    lines, best = iter(lines), list[str]()
    for number, line in enumerate(itertools.islice(lines, _MAX_TITLE_ROWS), start=1):
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                continue
            columns = list(map(column_name, cells))
            if set(required) <= set(columns) or is_other(columns):
                rows = _rows(path, lines, number, separator, columns)
                return Table(path, number, cells, rows, separator)
            best = max(best, columns, key=lambda found: (len({*required} & {*found}), len(found)))
    raise NoHeaderError(f"{path}: {missing_text(required, best)}")


def _rows(
    path: Path, lines: Iterator[str], skipped: int, separator: str, columns: list[str]
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            line = skipped + reader.line_num
            if all(map(_RULE.fullmatch, cells)) or _COMMENT.match(cells[0]):
                continue
            if _is_header(cells, columns):
                continue  # Joined exports repeat the header.
            cells = [text for text in map(as_text, cells) if text is not None]
            if len(cells) < len(raw):
                yield Row(line, {}, NOT_TEXT)
            elif any(cells[len(columns) :]):
                advice = f"put quotes around a value that holds '{separator}'"
                yield Row(line, {}, f"{len(cells)} cells under {len(columns)} columns; {advice}")
            else:
                yield row_of(line, columns, cells)
    except csv.Error as error:
        raise InvalidInputError(f"{path}:{skipped + reader.line_num}: {error}") from None


def _is_header(cells: list[str], columns: list[str]) -> bool:
    return len(cells) == len(columns) and all(map(str.__eq__, map(column_name, cells), columns))
