"""Refusals and warnings that keep a table of hosts from being misread."""

import re
from collections.abc import Collection, Iterator

from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host_names import short_name
from moorage.model.text import list_text
from moorage.sources.exports import health
from moorage.sources.exports.kinds import ONLY_OF_HOSTS, Kind
from moorage.sources.tables.table import Row, Table

OPTIONAL = ("zone", "used_vcpus", "used_memory_mb", "traits", "aggregates", "cpu_arch")
_USAGE = {
    "used_vcpus": re.compile(r"(?=.*(used|free|allocated)).*(cpu|core)"),
    "used_memory_mb": re.compile(r"(?=.*(used|free|allocated)).*(mem|ram)"),
}
LIKE_USAGE = re.compile(
    r"use|usage|util|free|alloc|avail|percent|pct|load|commit|provision|consum|assign|reserv"
    r"|demand|occup|remain|running|vram|(^|_)(vms?|instances|guests|servers|machines)($|_)"
    r"|^(cpu|mem|memory|ram)$"
)
_NO_USAGE = re.compile(r"user|house")
OTHER_RESOURCE = re.compile(r"disk(_gb)?|local_gb|v?gpus?|pcpus?|huge_?pages\w*|custom_\w+")
_CORES = re.compile(r"(num_|total_|cpu_|physical_)*(cores|threads)|logical_(cpus|processors)")
_OF_ITS_VMS = {"vram", "vms", "vms_total", "vcpus_per_core"}
_ITS_HOST = ("host", "compute_host", "hypervisor_hostname", "node", "host_name", "esxi_host")
# Lists of hosts have these too, so they only cause a warning.
_OF_MANY_VM_LISTS = {"project", "project_id", "project_name", "tenant", "tenant_id", "device"}
_KIND_OF_HYPERVISOR = re.compile(r"(?i)(kvm|qemu|ch|cloud|libvirt|vmware|esxi?|xen|hyper|ahv)\b.*")
_FLAVOR_NAME = re.compile(r"[a-z]\w{0,4}\.(nano|micro|tiny|small|medium|\d*x*large)")
_ADDRESS = re.compile(r"[\d.]+|[\da-f]*:[\da-f:]+", re.IGNORECASE)


def check_vcpus_are_capacity(table: Table) -> None:
    """RVTools and its like give a host's size in cores, and the sum of its VMs in vCPUs."""
    columns = table.columns
    cores = next(filter(_CORES.fullmatch, columns), None)
    is_sum = table.heading("vcpus").startswith("#") or _OF_ITS_VMS.intersection(columns)
    if cores and is_sum and "used_vcpus" not in columns:
        raise InvalidInputError(
            f"{table.path}: beside '{table.heading(cores)}', '{table.heading('vcpus')}' may be "
            "what the VMs use; name the host's size vcpus, and what is in use used_vcpus"
        )


def check_usage_is_read(row: Row) -> None:
    cells = row.cells
    for column, like in _USAGE.items():
        if column not in cells and (other := next(filter(like.match, cells), None)):
            raise InvalidInputError(
                f"is not read, so the host would look empty; use {column}", other
            )


def check_is_host(row: Row, name: str) -> None:
    advice = "if it lists hosts, add the column used_vcpus"
    if _FLAVOR_NAME.fullmatch(name):
        raise InvalidInputError(f"{name} looks like a flavor; {advice}", "name")
    has_kind = _KIND_OF_HYPERVISOR.fullmatch(row.cells.get("hypervisor", ""))
    for column in _ITS_HOST if has_kind else (*_ITS_HOST, "hypervisor"):
        host = row.cells.get(column, name)
        if short_name(host) != short_name(name) and not _ADDRESS.fullmatch(host):
            text = f"{name} is on {host[:100]}, so this looks like a list of VMs; {advice}"
            raise InvalidInputError(text, column)


def state_warnings(table: Table, states: dict[str, dict[str, str] | None]) -> Iterator[str]:
    if unread := [f"'{table.heading(key)}'" for key, one in states.items() if one is None]:
        yield (
            f"not read: {list_text(unread)}. To keep VMs off a host, "
            "write down or disabled in a column `state`"
        )
    for column, meanings in states.items():
        values = meanings or {}
        # A column that calls no host ready may be about something else.
        is_suspect = health.UP not in values.values()
        if odd := [
            f"'{v[:40]}'" for v, one in values.items() if is_suspect or one == health.UNKNOWN
        ]:
            yield f"a host whose '{table.heading(column)}' is {list_text(odd, 3)} takes no VMs"


def other_warnings(table: Table, kind: Kind, states: Collection[str]) -> Iterator[str]:
    if ONLY_OF_HOSTS.isdisjoint(table.columns) and (
        owners := [f"'{table.heading(one)}'" for one in table.columns if one in _OF_MANY_VM_LISTS]
    ):
        yield (
            f"read as hosts, although {list_text(owners)} suggests VMs. "
            "If it does list hosts, add the column used_vcpus"
        )
    lacking = [column for column in _USAGE if column not in table.columns]
    unread = [
        f"'{table.heading(column)}'"
        for column in table.columns
        if LIKE_USAGE.search(_NO_USAGE.sub("", column))
        and column not in {*OPTIONAL, *states}
        and not OTHER_RESOURCE.fullmatch(column.removeprefix("used_"))
    ]
    if unread:
        effect = f", and without {' and '.join(lacking)} the hosts look empty" * bool(lacking)
        yield f"not read: {list_text(unread)}. Only used_vcpus and used_memory_mb count{effect}"
    elif lacking and kind is Kind.HYPERVISORS:
        yield f"does not tell all that is in use, so the hosts look empty. Run: {kind.value}"
