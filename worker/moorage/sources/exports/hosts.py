"""Reading a table of hosts."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import HYPERVISOR_TYPES, ZONE_LABEL, Aggregate, Host
from moorage.model.inventory.host_names import short_name
from moorage.model.resources import MIB, Amount, Capacity, Resources
from moorage.model.text import list_text
from moorage.sources.exports import health
from moorage.sources.exports.kinds import HOST_COLUMNS, ONLY_OF_HOSTS, Kind
from moorage.sources.tables.numbers import amount
from moorage.sources.tables.table import Row, Table
from moorage.wire.fields import validated
from moorage.wire.objects.common import Metadata

Warn = Callable[[str], None]

_OPTIONAL = ("zone", "used_vcpus", "used_memory_mb", "traits", "aggregates", "cpu_arch")
_USAGE = {
    "used_vcpus": re.compile(r"(?=.*(used|free|allocated)).*(cpu|core)"),
    "used_memory_mb": re.compile(r"(?=.*(used|free|allocated)).*(mem|ram)"),
}
_LIKE_USAGE = re.compile(
    r"use|usage|util|free|alloc|avail|percent|pct|load|commit|provision|consum|assign|reserv"
    r"|demand|occup|remain|running|vram|(^|_)(vms?|instances|guests|servers)($|_)"
)
_NO_USAGE = re.compile(r"user|house")
_OTHER_RESOURCE = re.compile(r"disk(_gb)?|local_gb|v?gpus?|pcpus?|huge_?pages\w*|custom_\w+")
_CORES = re.compile(r"(num_|total_|cpu_|physical_)*(cores|threads)|logical_(cpus|processors)")
_OF_ITS_VMS = {"vram", "vms", "vms_total", "vcpus_per_core"}
_ITS_HOST = ("host", "compute_host", "hypervisor_hostname", "node", "host_name", "esxi_host")
_ADDRESS = re.compile(r"[\d.]+|[\da-f]*:[\da-f:]+", re.IGNORECASE)


def read_hosts(table: Table, kind: Kind, warn: Warn) -> list[Host]:
    """Every column that could say that a host is down or in use is read, or named in a warning."""
    name = "hypervisor_hostname" if kind is Kind.HYPERVISORS else "name"
    if kind is Kind.HYPERVISORS and not {"vcpus", "memory_mb"} <= set(table.columns):
        raise InvalidInputError(
            f"{table.path}: lists hypervisors without their sizes. Nova gives those only below "
            f"compute API 2.88, so run: {kind.value}"
        )
    table.check_columns((name, *HOST_COLUMNS), _OPTIONAL)
    _check_vcpus_are_capacity(table)
    rows = list(table.rows)
    states = {
        column: health.meanings_in(column, {r.cells[column] for r in rows if column in r.cells})
        for column in filter(health.looks_like_state, table.columns)
    }

    def host(row: Row) -> Host:
        said = (one[row.cells[key]] for key, one in states.items() if one and key in row.cells)
        return replace(_host(row, name), conditions=health.conditions_of(said, {}))

    hosts = table._replace(rows=rows).read(host)
    for text in _warnings(table, states):
        warn(f"{table.path}: {text}")
    if kind is not Kind.HYPERVISORS:
        return hosts
    types = [row.cells.get("hypervisor_type", "qemu").lower() for row in rows]
    typed = [(host, HYPERVISOR_TYPES.get(one)) for host, one in zip(hosts, types, strict=True)]
    if others := [host.name for host, one in typed if not one]:
        warn(f"{table.path}: left out, as they are not KVM hosts: {list_text(others, 3)}")
    return [replace(host, hypervisor_type=one) for host, one in typed if one]


def _check_vcpus_are_capacity(table: Table) -> None:
    """RVTools and its like give a host's size in cores, and the sum of its VMs in vCPUs."""
    columns = table.columns
    cores = next(filter(_CORES.fullmatch, columns), None)
    is_sum = table.heading("vcpus").startswith("#") or _OF_ITS_VMS.intersection(columns)
    if cores and is_sum and "used_vcpus" not in columns:
        raise InvalidInputError(
            f"{table.path}: beside '{table.heading(cores)}', '{table.heading('vcpus')}' may be "
            "what the VMs use; name the host's size vcpus, and what is in use used_vcpus"
        )


def _warnings(table: Table, states: dict[str, dict[str, str] | None]) -> Iterator[str]:
    if unread := [f"'{table.heading(key)}'" for key, one in states.items() if one is None]:
        yield (
            f"not read: {list_text(unread)}. To keep VMs off a host, "
            "write down or disabled in a column `state`"
        )
    for column, meanings in states.items():
        if odd := [f"'{v[:40]}'" for v, one in (meanings or {}).items() if one == health.UNKNOWN]:
            yield f"a host whose '{table.heading(column)}' is {list_text(odd, 3)} takes no VMs"
    unread = [
        f"'{table.heading(column)}'"
        for column in table.columns
        if _LIKE_USAGE.search(_NO_USAGE.sub("", column))
        and column not in {*_OPTIONAL, *states}
        and not _OTHER_RESOURCE.fullmatch(column.removeprefix("used_"))
    ]
    if unread:
        lacking = [column for column in _USAGE if column not in table.columns]
        effect = f", and without {' and '.join(lacking)} the hosts look empty" * bool(lacking)
        yield f"not read: {list_text(unread)}. Only used_vcpus and used_memory_mb count{effect}"


def _host(row: Row, name_column: str) -> Host:
    cells = row.cells
    for column, like in _USAGE.items():
        if column not in cells and (other := next(filter(like.match, cells), None)):
            raise InvalidInputError(
                f"is not read, so the host would look empty; use {column}", other
            )
    name, *_ = map(row.required, (name_column, "vcpus", "memory_mb"))
    name = validated(Metadata, {"name": name}).name
    if re.fullmatch(r"(grand |sub)?totals?:?|sum", name, re.IGNORECASE):
        raise InvalidInputError(f"'{name}' is a row of sums and no host; remove it", "name")
    if name_column == "name" and ONLY_OF_HOSTS.isdisjoint(cells):
        _check_is_no_vm(row, name)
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


def _check_is_no_vm(row: Row, name: str) -> None:
    for column in _ITS_HOST:
        host = row.cells.get(column, name)
        if short_name(host) != short_name(name) and not _ADDRESS.fullmatch(host):
            raise InvalidInputError(
                f"{name} is on {host[:100]}, so this looks like a list of VMs; "
                "if it lists hosts, add the column used_vcpus",
                column,
            )


def _others(row: Row, prefix: str) -> Iterator[tuple[str, Amount]]:
    for column in sorted(row.cells):
        name = column.removeprefix(prefix)
        is_size = not _LIKE_USAGE.search(name)
        if column.startswith(prefix) and _OTHER_RESOURCE.fullmatch(name) and is_size:
            with suppress(InvalidInputError):  # Then it is a remark, such as a GPU's model.
                yield name, amount(row, column)


def _words(row: Row, column: str) -> list[str]:
    return sorted(set(re.split(r"[\s,;|]+", row.cells.get(column, ""))) - {""})
