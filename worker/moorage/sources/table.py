"""CSV as spreadsheets save it: any common separator, title rows, blank rows, any letter case."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.text import nearest
from moorage.sources.text import NOT_TEXT, as_text

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’\u00a0\u202f])\d{3}(\1\d{3})*")  # noqa: RUF001
_COMMENT = re.compile(r"#(?!(DIV/0|REF|VALUE|NUM|NULL)!|N/A|NAME\?)")  # Not a spreadsheet's error.
_PLAIN = re.compile(r"\+?\d+([.,]\d+)?([eE]\+?\d{1,2})?", re.ASCII)


class Row(NamedTuple):
    line: int
    cells: Mapping[str, str]  # By column name, trimmed; without the empty ones.
    error: str = ""  # Why the row cannot be read, if it cannot.


# What Nova and the OpenStack client call some of our columns.
_ALIASES = {
    "availability_zone": "zone",
    "az": "zone",
    "vcpus_used": "used_vcpus",
    "memory_mb_used": "used_memory_mb",
}


def column_name(heading: str) -> str:
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", heading.strip())
    name = re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")
    return _ALIASES.get(name, name)


def read_table(
    path: Path, lines: Iterable[str], required: Collection[str], optional: Collection[str] = ()
) -> Iterator[Row]:
    lines = iter(lines)
    skipped, separator, columns = _find_header(path, lines, required)
    _check_columns(f"{path}:{skipped}", columns, required, optional)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            line = skipped + reader.line_num
            if not any(cells) or _COMMENT.match(cells[0]):
                continue
            if column_name(cells[0]) == columns[0] and list(map(column_name, cells)) == columns:
                continue  # Joined exports repeat the header.
            cells = [text for text in map(as_text, cells) if text is not None]
            if len(cells) < len(raw):
                yield Row(line, {}, NOT_TEXT)
                continue
            if any(cells[len(columns) :]):
                advice = f"put quotes around a value that holds '{separator}'"
                yield Row(line, {}, f"{len(cells)} cells under {len(columns)} columns; {advice}")
                continue
            yield Row(
                line, {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
            )
    except csv.Error as error:
        raise InvalidInputError(f"{path}:{skipped + reader.line_num}: {error}") from None


def _check_columns(
    place: str, columns: list[str], required: Collection[str], optional: Collection[str]
) -> None:
    for column in filter(None, columns):
        if column in required or column in optional:
            if columns.count(column) > 1:
                raise InvalidInputError(f"{place}: there are two columns '{column}'")
        elif match := nearest(column, set(optional).difference(columns), cutoff=0.85):
            raise InvalidInputError(f"{place}: unknown column '{column}'; did you mean '{match}'?")


def _find_header(
    path: Path, lines: Iterator[str], required: Collection[str]
) -> tuple[int, str, list[str]]:
    best: list[str] = []
    for number, line in enumerate(itertools.islice(lines, _MAX_TITLE_ROWS), start=1):
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                continue
            columns = list(map(column_name, cells))
            if set(required) <= set(columns):
                return number, separator, columns
            best = max(best, columns, key=lambda found: len(set(required).intersection(found)))
    missing = [name for name in required if name not in best]
    near = [f"'{match}' should be '{name}'" for name in missing if (match := nearest(name, best))]
    advice = f" ({', '.join(near)}?)" if near else ""
    raise InvalidInputError(
        f"{path}: no header row has the columns {', '.join(required)}; "
        f"missing: {', '.join(missing)}{advice}"
    )


def plain_number(cell: str, *, whole: bool) -> str:
    """Remove a spreadsheet's formatting from a number. Raises ValueError if it is ambiguous.

    In a column of `whole` numbers, 1.024 and 1,024 can only mean 1024.
    """
    cell = cell.removeprefix("'")
    if grouped := _GROUPED.fullmatch(cell):
        if whole or grouped[2] or grouped[1] not in ".,":
            return cell.replace(grouped[1], "")
        raise ValueError(f"'{cell}' could be thousands or a fraction; write it without a separator")
    if _PLAIN.fullmatch(cell):
        return cell.replace(",", ".")
    integral, mark, fraction = cell.rpartition("," if cell.rfind(",") > cell.rfind(".") else ".")
    if (grouped := _GROUPED.fullmatch(integral)) and grouped[1] != mark and fraction.isdigit():
        return f"{integral.replace(grouped[1], '')}.{fraction}"
    raise ValueError(f"'{cell[:40]}' is not a number of at least 0")
