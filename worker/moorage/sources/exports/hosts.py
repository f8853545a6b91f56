"""Reading a table of hosts."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import HYPERVISOR_TYPES, ZONE_LABEL, Aggregate, Host
from moorage.model.resources import MIB, Amount, Capacity, Resources
from moorage.model.text import list_text
from moorage.sources.exports import health
from moorage.sources.exports.host_checks import (
    LIKE_USAGE,
    OPTIONAL,
    OTHER_RESOURCE,
    check_is_host,
    check_usage_is_read,
    check_vcpus_are_capacity,
    other_warnings,
    state_warnings,
)
from moorage.sources.exports.kinds import HOST_COLUMNS, ONLY_OF_HOSTS, Kind
from moorage.sources.exports.lists import name_in
from moorage.sources.tables.numbers import amount
from moorage.sources.tables.table import Row, Table

Warn = Callable[[str], None]


def read_hosts(table: Table, kind: Kind, warn: Warn) -> list[Host]:
    """Every column that could say that a host is down or in use is read, or named in a warning."""
    name = "hypervisor_hostname" if kind is Kind.HYPERVISORS else "name"
    if kind is Kind.HYPERVISORS and not {"vcpus", "memory_mb"} <= set(table.columns):
        raise InvalidInputError(
            f"{table.path}: lists hypervisors without their sizes. Nova gives those only below "
            f"compute API 2.88, so run: {kind.value}"
        )
    table.check_columns((name, *HOST_COLUMNS), OPTIONAL)
    check_vcpus_are_capacity(table)
    rows = list(table.rows)
    further = (one for one in table.columns if one and one not in {name, *HOST_COLUMNS, *OPTIONAL})
    states, is_doubtful = dict(_states(rows, further)), ONLY_OF_HOSTS.isdisjoint(table.columns)

    def host(row: Row) -> Host:
        said = (one.get(row.cells.get(key, ""), health.UP) for key, one in states.items() if one)
        found = _host(row, name)
        if kind is Kind.HOSTS and is_doubtful:
            check_is_host(row, found.name)
        return replace(found, conditions=health.conditions_of(said, {}))

    hosts = table._replace(rows=rows).read(host)
    for text in (*state_warnings(table, states), *other_warnings(table, kind, states)):
        warn(f"{table.path}: {text}")
    if kind is not Kind.HYPERVISORS:
        return hosts
    types = [row.cells.get("hypervisor_type", "qemu").lower() for row in rows]
    typed = [(host, HYPERVISOR_TYPES.get(one)) for host, one in zip(hosts, types, strict=True)]
    if others := [host.name for host, one in typed if not one]:
        warn(f"{table.path}: left out, as they are not KVM hosts: {list_text(others, 3)}")
    return [replace(host, hypervisor_type=one) for host, one in typed if one]


def _states(rows: list[Row], columns: Iterable[str]) -> Iterator[tuple[str, dict[str, str] | None]]:
    """What the values of each column of state mean, or None if they are not understood."""
    for column in columns:
        cells = {row.cells[column] for row in rows if column in row.cells}
        meanings = health.meanings_in(column, cells)
        if meanings is not None:
            yield column, meanings
        elif (alarms := health.alarms_in(cells)) or health.looks_like_state(column):
            yield column, alarms or None


def _host(row: Row, name_column: str) -> Host:
    cells = row.cells
    check_usage_is_read(row)
    for column in (name_column, "vcpus", "memory_mb"):
        row.required(column)
    name = name_in(row, name_column)
    if re.fullmatch(r"(grand |sub)?totals?:?|sum", name, re.IGNORECASE):
        raise InvalidInputError(f"'{name}' is a row of sums and no host; remove it", "name")
    return Host(
        name=name,
        capacity=Capacity(amount(row, "vcpus"), amount(row, "memory_mb", MIB)),
        allocation=Resources(amount(row, "used_vcpus"), amount(row, "used_memory_mb", MIB)),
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
        is_size = not LIKE_USAGE.search(name)
        if column.startswith(prefix) and OTHER_RESOURCE.fullmatch(name) and is_size:
            with suppress(InvalidInputError):  # Then it is a remark, such as a GPU's model.
                yield name, amount(row, column)


def _words(row: Row, column: str) -> list[str]:
    return sorted(set(re.split(r"[\s,;|]+", row.cells.get(column, ""))) - {""})
