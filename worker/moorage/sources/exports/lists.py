"""The rows of the `openstack` command's lists, other than hypervisors."""

import ast
import re
from functools import lru_cache
from typing import Any, NamedTuple

from moorage.clients.openstack import replies
from moorage.model.demand.keys import kept_hints, kept_specs
from moorage.model.demand.profile import Hints
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor import Flavor
from moorage.model.resources import MIB
from moorage.sources.exports import health
from moorage.sources.tables.numbers import amount
from moorage.sources.tables.table import Row
from moorage.wire.fields import validated
from moorage.wire.objects.common import Metadata
from moorage.wire.objects.profile import FlavorSpec

# The bordered table has `key='value', key='value'`, and escapes no quote.
_PROPERTY = re.compile(r"([^=]+)='(.*?)'(?:, ?(?=[\w:.\- ]+=')|$)", re.DOTALL)
_HINT = re.compile(r"(\w+)=([^=]*?)(?:; ?(?=\w+=)|$)")
_NO_IMAGE = "n/a"  # The client writes "N/A (booted from volume)".


class Server(NamedTuple):
    id: str
    name: str
    status: str
    host: str  # The hypervisor's name. Older clients give the compute service's.
    host_state: str
    flavor: str
    project: str
    zone: str  # The host's.
    pinned_zone: str
    image: str
    is_bfv: bool
    group: str
    hints: Hints


class Service(NamedTuple):
    host: str
    zone: str
    states: list[str]


def flavor_of(row: Row) -> Flavor:
    fields = {
        "vcpus": amount(row, "vcpus"),
        "memoryMB": _whole(row, "ram", "memory_mb"),
        "diskGB": _whole(row, "disk", "disk_gb", "root_gb"),
        "ephemeralGB": _whole(row, "ephemeral", "ephemeral_gb"),
        "swapMB": _whole(row, "swap"),
        "extraSpecs": kept_specs(_properties(row)),
    }
    return validated(FlavorSpec, fields).flavor(name_in(row, "name"))


def server_of(row: Row) -> Server:
    hints, image = _hints(row.cells.get("scheduler_hints", "")), _text(row, "image_id")
    is_bfv = image.lower().startswith(_NO_IMAGE) or (not image and "image_id" in row.cells)
    host_status = _text(row, "host_status")
    return Server(
        name_in(row, "id"),
        row.cells.get("name", ""),
        row.required("status").upper(),
        _text(row, "host"),
        (health.meanings_in("status", [host_status]) or {}).get(host_status, health.UP),
        _text(row, "flavor") or _text(row, "flavor_name"),
        _text(row, "project_id"),
        _text(row, "zone"),
        _text(row, "pinned_availability_zone"),
        "" if is_bfv else image,
        is_bfv,
        *hints,
    )


def service_of(row: Row) -> Service | None:
    """None for the services that run no VMs."""
    if row.required("binary").lower() != "nova-compute":
        return None
    states = [
        (health.meanings_in(column, [cell]) or {}).get(cell, health.UNKNOWN)
        for column in ("state", "status", "forced_down")
        if (cell := row.cells.get(column))
    ]
    return Service(name_in(row, "host"), _text(row, "zone"), states)


def aggregate_of(row: Row) -> replies.Aggregate:
    """Older clients give no UUID."""
    name, zone = name_in(row, "name"), _text(row, "zone")
    metadata: dict[str, str | None] = {"availability_zone": zone} if zone else {}
    hosts = tuple(_listed(row, "hosts"))
    return replies.Aggregate(_text(row, "uuid") or name, name, hosts, metadata | _properties(row))


def group_of(row: Row) -> replies.Group:
    policy = next(iter(_listed(row, "policy") or _listed(row, "policies")), "").lower()
    fields = {"id": name_in(row, "id"), "members": _listed(row, "members"), "policy": policy}
    return replies.GROUPS.validate_python([fields])[0]


def project_of(row: Row) -> tuple[str, str]:
    return name_in(row, "id"), row.required("name")


def name_in(row: Row, column: str) -> str:
    return validated(Metadata, {"name": row.required(column)}).name


def _text(row: Row, column: str) -> str:
    cell = row.cells.get(column, "")
    return "" if cell.lower() == "none" else cell


def _whole(row: Row, *columns: str) -> Any:
    """From the first of these columns that has a value."""
    return next((amount(row, one, MIB) / MIB for one in columns if _text(row, one)), 0)


def _properties(row: Row) -> dict[str, str]:
    cell = _text(row, "properties") or _text(row, "extra_specs")
    if cell.startswith("{"):
        return {key: str(value) for key, value in sorted(_literal(cell, "properties").items())}
    pairs, at = {}, 0
    while at < len(cell):
        if not (pair := _PROPERTY.match(cell, at)):
            raise InvalidInputError("must have the form key='value', key='value'", "properties")
        pairs[pair[1].strip()], at = pair[2], pair.end()
    return pairs


def _listed(row: Row, column: str) -> list[str]:
    cell = _text(row, column)
    if cell.startswith("["):
        return list(map(str, _literal(cell, column)))
    return re.findall(r"[^,;\s]+", cell)


@lru_cache(maxsize=1_024)
def _hints(cell: str) -> tuple[str, Hints]:
    """The server's group, and the hints that matter for its moves."""
    if cell.startswith("{"):
        hints = _literal(cell, "scheduler_hints")
    else:
        hints = {name: re.findall(r"[^,\s]+", text) for name, text in _HINT.findall(cell)}
    group = hints.get("group") or ""
    return str(group[0] if isinstance(group, list) else group), kept_hints(hints)


def _literal(cell: str, column: str) -> Any:
    """In CSV, the client writes a list or a map as Python does."""
    try:
        value = ast.literal_eval(cell)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        value = None
    is_map = isinstance(value, dict) and all(isinstance(key, str) for key in value)
    if not (isinstance(value, list) or is_map):
        raise InvalidInputError("is cut off, or is no list or map", column)
    return value
