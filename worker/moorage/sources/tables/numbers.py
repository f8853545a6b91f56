"""Numbers as spreadsheets format them."""

import re
from collections.abc import Iterable

from moorage.model.errors import InvalidInputError
from moorage.model.resources import MIB, Amount
from moorage.sources.tables.table import Row
from moorage.wire import limits
from moorage.wire.quantity import parse_quantity

_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’\u00a0\u202f])\d{3}(\1\d{3})*")  # noqa: RUF001
_PLAIN = re.compile(r"\+?\d+([.,]\d+)?([eE]\+?\d{1,2})?", re.ASCII)
_SIZES = ("memory_mb", "used_memory_mb")  # Beside 65536.000, 512.000 has a decimal point too.
_OTHER_MARK = {".": ",", ",": "."}


def plain_number(cell: str, *, whole: bool, decimal_mark: str = "") -> str:
    """Remove a spreadsheet's formatting from a number. Raises ValueError if it is ambiguous.

    In a column of `whole` numbers, 1.024 and 1,024 mean 1024, unless that is the decimal mark.
    """
    cell = cell.removeprefix("'")
    if grouped := _GROUPED.fullmatch(cell):
        could_be_fraction = not grouped[2] and grouped[1] in (decimal_mark or ".,")
        if not could_be_fraction or (whole and not decimal_mark):
            return cell.replace(grouped[1], "")
        if not decimal_mark:
            raise ValueError(
                f"'{cell}' could be thousands or a fraction; write it without a separator"
            )
    if _PLAIN.fullmatch(cell):
        return cell.replace(",", ".")
    integral, mark, fraction = cell.rpartition("," if cell.rfind(",") > cell.rfind(".") else ".")
    if (grouped := _GROUPED.fullmatch(integral)) and grouped[1] != mark and fraction.isdigit():
        return f"{integral.replace(grouped[1], '')}.{fraction}"
    raise ValueError(f"'{cell[:40]}' is not a number of at least 0, without a unit")


def decimal_marks(cells: Iterable[str], *, whole: bool) -> set[str]:
    """The decimal marks that these numbers prove their file to have."""
    marks = set()
    for cell in cells:
        if mark := "" if cell.isdigit() else max(".,", key=cell.rfind):
            grouped = _GROUPED.fullmatch(cell)
            if grouped and grouped[1] == mark and (whole or grouped[2]):
                marks.add(_OTHER_MARK[mark])
            elif not grouped and mark in cell and cell.rpartition(mark)[2].isdigit():
                marks.add(mark)
    return marks


def amount(row: Row, column: str, unit: int = 1) -> Amount:
    """An empty cell is 0."""
    cell = row.cells.get(column, "0")
    sizes = () if cell.isdigit() else filter(None, map(row.cells.get, _SIZES))
    marks = decimal_marks(sizes, whole=False)
    mark = marks.pop() if len(marks) == 1 else ""
    try:
        number = plain_number(cell, whole=unit == MIB, decimal_mark=mark)
        value = parse_quantity(number) * unit
    except ValueError as error:
        raise InvalidInputError(str(error), column) from None
    if value > limits.QUANTITY:
        raise InvalidInputError("is absurdly large", column)
    return int(value) if value.denominator == 1 else value
