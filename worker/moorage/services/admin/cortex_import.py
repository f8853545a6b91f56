"""Plans which of Cortex's objects to import into the ledger, and in what order."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import Host
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import Hold, Reservation, Slot
from moorage.model.objects import Object, key_of
from moorage.wire.fields import Json
from moorage.wire.objects import read_object


class Item(NamedTuple):
    kind: str
    name: str
    outcome: str  # imported, would_import, present, skipped or rejected.
    explanation: str = ""
    obj: Object | None = None  # Set only while the object still has to be sent.


@dataclass(frozen=True)
class Destination:
    scope: str
    scope_by_zone: Mapping[str, str]
    keys: Collection[str]  # The objects that the scope already has, as Kind/name.
    now: float


def plan_import(documents: Iterable[Json], to: Destination) -> list[Item]:
    return sorted((_plan_item(document, to) for document in documents), key=_import_order)


def _plan_item(document: Json, to: Destination) -> Item:
    kind, name = document["kind"], document["metadata"]["name"]
    domain = (document.get("spec") or {}).get("schedulingDomain") or "nova"
    if domain != "nova":
        return Item(kind, name, "skipped", f"It is for {domain}, not for Nova.")
    if document["metadata"].get("deletionTimestamp"):
        return Item(kind, name, "skipped", "Cortex is deleting it.")
    try:
        obj = read_object(document)
    except InvalidInputError as invalid:
        return Item(kind, name, "rejected", f"{invalid}.")
    if key_of(obj) in to.keys:
        return Item(kind, name, "present", "The ledger's version stays.")
    if reason := _reason_to_skip(obj, to):
        return Item(kind, name, "skipped", reason)
    return Item(kind, name, "would_import", obj=obj)


def _reason_to_skip(obj: Object, to: Destination) -> str | None:
    if isinstance(obj, Hold) and obj.expired(to.now):
        return "The hold has expired."
    zone = obj.requested.zone if isinstance(obj, Commitment) else getattr(obj, "zone", "")
    if (scope := to.scope_by_zone.get(zone, to.scope)) != to.scope:
        return f"Zone {zone} belongs to scope {scope}."
    if to.scope_by_zone and not zone and isinstance(obj, Reservation):
        foreign = [host for host in obj.hosts if f"{Host.kind}/{host}" not in to.keys]
        return f"Host {foreign[0]} is not in this scope." if foreign else None
    return None


def _import_order(item: Item) -> tuple[int, str, int, str]:
    """Sort a commitment right after its slots. If it came first, it would be given new slots."""
    match item.obj:
        case Slot(commitment=uuid):
            return 1, uuid, 0, item.name
        case Commitment(requested=terms):
            return 1, terms.uuid, 1, item.name
        case Quota():
            return 2, "", 0, item.name
    return 0, item.kind, 0, item.name
