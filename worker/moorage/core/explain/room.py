"""Breaks a host's capacity down by what uses it, with the same rule that placement uses."""

from typing import NamedTuple

from moorage.engine.objects.free import DEFAULT_VIEW, blocks, free
from moorage.engine.objects.free_resources import all_free, sharing_with
from moorage.engine.objects.store import ObjectStore
from moorage.engine.wording import worded
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import MEMORY_MB, PCPU, VCPU
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Reservation
from moorage.model.resources import NOTHING, Amount, Resources

PARTS = ("running", "held", "committed", "failover", "other")
_PART_OF = {HOLD: "held", SLOT: "committed", FAILOVER: "failover"}


class Room(NamedTuple):
    host: Host
    capacity: Resources
    parts: dict[str, Resources]
    free: Resources | None  # May be negative. None when the host reports no capacity.
    usable: Resources  # The free capacity that a new VM could use.
    troubles: list[str]


class Use(NamedTuple):
    """Of one resource on one host. What is held or reserved counts as taken."""

    taken: Amount
    capacity: Amount

    @property
    def share(self) -> float:
        return float(self.taken / self.capacity)


def part_of(reservation: Reservation) -> str:
    return _PART_OF.get(reservation.type, "other")


def room_of(objects: ObjectStore, host: Host) -> Room:
    parts = dict.fromkeys(PARTS, NOTHING)
    parts["running"] = objects.running(host)
    for reservation, block in blocks(objects, host.name):
        part = part_of(reservation)
        parts[part] = parts[part].plus(block)
    room, troubles = free(objects, host), [worded([fault]) for fault in host.faults]
    if room is None:
        troubles.append("it reports no capacity")
    elif not room.covers(NOTHING):
        troubles.append("more is taken than it has")
    capacity = host.capacity.or_zero
    return Room(host, capacity, parts, room, NOTHING if troubles or not room else room, troubles)


def resources_of(objects: ObjectStore) -> list[str]:
    """Memory, CPU, and the resource classes of the fleet's providers."""
    classes = {name for one in objects.providers.values() for name in one.inventories}
    # Without pinned CPUs, VCPU says the same as cpu.
    repeats = {MEMORY_MB} if PCPU in classes else {MEMORY_MB, VCPU}
    return ["memory", "cpu", *sorted(classes - repeats)]


def use_of(objects: ObjectStore, host: Host, resource: str) -> Use:
    if resource in Resources._fields:
        if (room := free(objects, host)) is None:
            return Use(0, 0)
        capacity = getattr(host.capacity, resource)
        return Use(capacity - getattr(room, resource), capacity)
    providers = objects.tree_of(host.name) + sharing_with(objects, host)
    if not (having := [one for one in providers if resource in one.inventories]):
        return Use(0, 0)
    left = all_free(objects, host, DEFAULT_VIEW).room
    capacity = sum(one.inventories[resource].capacity for one in having)
    return Use(capacity - sum(left[one.name, resource] for one in having), capacity)
