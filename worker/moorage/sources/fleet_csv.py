"""Reading hosts from a CSV file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from moorage.model.errors import InvalidInputError, Problem
from moorage.model.inventory.host import ZONE_LABEL, Aggregate, Host
from moorage.model.resources import MIB, Amount, Capacity, Resources
from moorage.sources.documents import MAX_PROBLEMS
from moorage.sources.table import Row, plain_number, read_table
from moorage.wire import limits
from moorage.wire.fields import validated
from moorage.wire.objects.common import Metadata
from moorage.wire.quantity import parse_quantity

_REQUIRED = ("name", "vcpus", "memory_mb")
_OPTIONAL = ("zone", "used_vcpus", "used_memory_mb", "traits", "aggregates", "cpu_arch")
_USAGE = {
    "used_vcpus": re.compile(r"(?=.*(used|free|allocated)).*(cpu|core)"),
    "used_memory_mb": re.compile(r"(?=.*(used|free|allocated)).*(mem|ram)"),
}
_OTHER_RESOURCE = re.compile(r"disk(_gb)?|local_gb|v?gpus?|pcpus?|huge_?pages\w*|custom_\w+")


def read_hosts(path: Path, text: str) -> list[Host]:
    hosts, problems = [], []
    for row in read_table(path, text.splitlines(keepends=True), _REQUIRED, _OPTIONAL):
        try:
            hosts.append(_host(row))
        except InvalidInputError as invalid:
            problems.append(Problem((), f"{path}:{row.line}: {invalid}"))
            if len(problems) == MAX_PROBLEMS:
                break
    if problems:
        raise InvalidInputError.of(problems)
    return hosts


def _host(row: Row) -> Host:
    if row.error:
        raise InvalidInputError(row.error)
    cells = row.cells
    for column, like in _USAGE.items():
        if column not in cells and (other := next(filter(like.match, cells), None)):
            raise InvalidInputError(
                f"is not read, so the host would look empty; use {column}", other
            )
    for column in _REQUIRED:
        if column not in cells:
            raise InvalidInputError("is empty", column)
    name = validated(Metadata, {"name": cells["name"]}).name
    if re.fullmatch(r"(grand |sub)?totals?:?|sum", name, re.IGNORECASE):
        raise InvalidInputError(f"'{name}' is a row of sums and no host; remove it", "name")
    return Host(
        name=name,
        capacity=Capacity(_amount(row, "vcpus", 1), _amount(row, "memory_mb", MIB)),
        allocation=Resources(_amount(row, "used_vcpus", 1), _amount(row, "used_memory_mb", MIB)),
        labels={ZONE_LABEL: cells["zone"]} if "zone" in cells else {},
        traits=frozenset(_words(row, "traits")),
        aggregates=tuple(Aggregate(uuid, {}) for uuid in _words(row, "aggregates")),
        hypervisor_type="kvm",
        cpu_arch=cells.get("cpu_arch", ""),
        other_capacity=tuple(_others(row, "")),
        other_allocation=tuple(_others(row, "used_")),
    )


def _others(row: Row, prefix: str) -> Iterator[tuple[str, Amount]]:
    for column in sorted(row.cells):
        name = column.removeprefix(prefix)
        if column.startswith(prefix) and _OTHER_RESOURCE.fullmatch(name):
            with suppress(InvalidInputError):  # Then it is a remark, such as a GPU's model.
                yield name, _amount(row, column, 1)


def _amount(row: Row, column: str, unit: int) -> Amount:
    try:
        number = plain_number(row.cells.get(column, "0"), whole=unit == MIB)
        amount = parse_quantity(number) * unit
    except ValueError as error:
        raise InvalidInputError(str(error), column) from None
    if amount > limits.QUANTITY:
        raise InvalidInputError("is absurdly large", column)
    return int(amount) if amount.denominator == 1 else amount


def _words(row: Row, column: str) -> list[str]:
    return sorted(set(re.split(r"[\s,;|]+", row.cells.get(column, ""))) - {""})
