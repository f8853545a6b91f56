"""Reading a table of VM arrivals and lifetimes as requests and deletions, in time order."""

import heapq
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from moorage.model.analysis.traffic import BadLine, Sent
from moorage.model.errors import InvalidInputError
from moorage.model.events import Deleted
from moorage.model.inventory.flavor import Flavor
from moorage.model.message import Message
from moorage.model.request import Request
from moorage.sources.tables.numbers import decimal_marks, plain_number
from moorage.sources.tables.separated import read_separated
from moorage.sources.tables.table import Row
from moorage.wire import limits

_REQUIRED = ("arrival_s", "vcpus")
_MEMORY = ("memory_mib", "memory_mb")
_OPTIONAL = (*_MEMORY, "lifetime_s", "lifetime_min_s", "lifetime_max_s", "zone")
_EXACT_TIMES = ("arrival_s", "lifetime_s")
_WHOLE = ("vcpus", *_MEMORY, "lifetime_max_s")
# Some traces sample at this interval, and give 0 for a shorter lifetime.
_SHORTEST_BOUND = 300
_MAX_SECONDS = 10**10


def read_trace(path: Path, lines: Iterable[str], since: float = 0) -> Iterator[Sent | BadLine]:
    """Each VM is named after its line. At equal times, deletions come before requests."""
    departures: list[tuple[float, int]] = []
    table, marks = read_separated(path, lines, _REQUIRED), set[str]()
    table.check_columns(_REQUIRED, _OPTIONAL)
    usual_mark = "." if table.separator == "," else ""
    for row in table.rows:
        # Only the file's other numbers tell whether 7.200 is two hours or seven seconds.
        for columns in (_EXACT_TIMES, _WHOLE):
            marks |= decimal_marks(
                filter(None, map(row.cells.get, columns)), whole=columns is _WHOLE
            )
        mark = "" if len(marks) > 1 else next(iter(marks), usual_mark)
        try:
            if (arrival := _seconds(row, "arrival_s", mark)) < since:
                continue
            lifetime = _lifetime(row, mark)
            flavor = _flavor(_size(row, "vcpus", limits.VCPUS), _memory(row))
        except InvalidInputError as invalid:
            yield BadLine(row.line, row.error or str(invalid))
            continue
        while departures and departures[0][0] <= arrival:
            at, line = heapq.heappop(departures)
            yield Sent(line, at, Message(Deleted(f"vm-{line}")))
        request = Request(f"vm-{row.line}", flavor, zone=row.cells.get("zone", ""))
        yield Sent(row.line, arrival, Message(request))
        if lifetime is not None:
            heapq.heappush(departures, (arrival + lifetime, row.line))


@lru_cache(maxsize=1_024)
def _flavor(vcpus: int, memory_mb: int) -> Flavor:
    return Flavor("", vcpus, memory_mb)


def _lifetime(row: Row, decimal_mark: str) -> float | None:
    if "lifetime_s" in row.cells:
        return _seconds(row, "lifetime_s", decimal_mark)
    if "lifetime_max_s" in row.cells:
        return max(_seconds(row, "lifetime_max_s"), _SHORTEST_BOUND)
    return None


def _seconds(row: Row, column: str, decimal_mark: str = "") -> float:
    if (seconds := _number(row, column, decimal_mark)) > _MAX_SECONDS:
        raise InvalidInputError("is absurdly large; it must be in seconds", column)
    return seconds


def _memory(row: Row) -> int:
    column = next((name for name in _MEMORY if name in row.cells), _MEMORY[0])
    return _size(row, column, limits.MEMORY_MB)


def _size(row: Row, column: str, most: int) -> int:
    number = _number(row, column)
    if not (1 <= number <= most and number.is_integer()):
        raise InvalidInputError(f"must be a whole number from 1 to {most:,}", column)
    return int(number)


def _number(row: Row, column: str, decimal_mark: str = "") -> float:
    cell = row.cells.get(column)
    if cell is None:
        raise InvalidInputError("is required", column)
    digits = cell.replace(".", "", 1) if decimal_mark == "." else cell
    if digits.isascii() and digits.isdigit():
        return float(cell)
    try:
        return float(plain_number(cell, whole=column in _WHOLE, decimal_mark=decimal_mark))
    except ValueError as error:
        raise InvalidInputError(str(error), column) from None
