"""A table, whatever form it was saved in."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from moorage.model.errors import InvalidInputError, Problem
from moorage.model.text import nearest
from moorage.sources.documents import MAX_PROBLEMS

T = TypeVar("T")

# What Nova, its client and other tools call some of our columns.
_ALIASES = {"availability_zone": "zone", "az": "zone"}
_USED = "used|allocated|in_use"
_USED_VCPUS = re.compile(rf"vcpus_({_USED})|({_USED})_vcpus")
_USED_MEMORY = re.compile(
    rf"(memory|ram)_(mi?b_({_USED})|({_USED})_mi?b)|({_USED})_(memory|ram)_mi?b"
)


class Row(NamedTuple):
    line: int
    cells: Mapping[str, str]  # By column name, trimmed; without the empty ones.
    error: str = ""  # Why the row cannot be read, if it cannot.

    def required(self, column: str) -> str:
        if column not in self.cells:
            raise InvalidInputError("is empty", column)
        return self.cells[column]


class Table(NamedTuple):
    path: Path
    line: int  # Of the header. It is 0 for JSON and YAML, whose rows are counted instead.
    headings: Sequence[str]  # As written.
    rows: Iterable[Row]
    separator: str = ""

    @property
    def columns(self) -> list[str]:
        return list(map(column_name, self.headings))

    def heading(self, column: str) -> str:
        return self.headings[self.columns.index(column)].strip()

    def read(self, convert: Callable[[Row], T]) -> list[T]:
        """Convert every row, or raise with the first problems found."""
        values, problems = [], []
        for row in self.rows:
            try:
                values.append(convert(_readable(row)))
            except InvalidInputError as invalid:
                place = row.line if self.line else f" row {row.line}"
                problems.append(Problem((), f"{self.path}:{place}: {invalid}"))
                if len(problems) == MAX_PROBLEMS:
                    break
        if problems:
            raise InvalidInputError.of(problems)
        return values

    def check_columns(self, required: Collection[str], optional: Collection[str] = ()) -> None:
        columns, place = self.columns, f"{self.path}:{self.line}" if self.line else self.path
        for column in filter(None, columns):
            if column in required or column in optional:
                if columns.count(column) > 1:
                    raise InvalidInputError(f"{place}: there are two columns '{column}'")
            elif match := nearest(column, set(optional).difference(columns), cutoff=0.85):
                text = f"{place}: unknown column '{column}'; did you mean '{match}'?"
                raise InvalidInputError(text)


@lru_cache(maxsize=1_024)
def column_name(heading: str) -> str:
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", heading.strip()).replace("%", " percent ")
    name = re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")
    if _USED_VCPUS.fullmatch(name):
        return "used_vcpus"
    return "used_memory_mb" if _USED_MEMORY.fullmatch(name) else _ALIASES.get(name, name)


def row_of(line: int, columns: Iterable[str], cells: Iterable[str]) -> Row:
    return Row(line, {name: cell for name, cell in zip(columns, cells, strict=False) if cell})


def table_of_records(path: Path, records: Sequence[Mapping[str, Any]]) -> Table:
    """JSON's or YAML's records. Their values become the text that a CSV file has for them."""
    headings = list(dict.fromkeys(str(key) for record in records for key in record))

    def rows() -> Iterator[Row]:
        for number, record in enumerate(records, start=1):
            cells = ("" if value is None else str(value).strip() for value in record.values())
            yield row_of(number, map(column_name, map(str, record)), cells)

    return Table(path, 0, headings, rows())


def missing_text(required: Collection[str], columns: Collection[str]) -> str:
    missing = [name for name in required if name not in columns]
    # For a host's size, never suggest a column of what is used or free, or one in another unit.
    others = [one for one in columns if not re.search("us(ed|age)|free|alloc|percent|_gi?b", one)]
    near = [f"'{match}' should be '{name}'" for name in missing if (match := nearest(name, others))]
    advice = f" ({', '.join(near)}?)" if near else ""
    return (
        f"no header row has the columns {', '.join(required)}; "
        f"missing: {', '.join(missing)}{advice}"
    )


def _readable(row: Row) -> Row:
    if row.error:
        raise InvalidInputError(row.error)
    return row
