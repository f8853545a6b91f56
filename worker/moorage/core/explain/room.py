"""Breaks a host's capacity down by what uses it, with the same rule that placement uses."""

from typing import NamedTuple

from moorage.engine.objects.free import blocks, free
from moorage.engine.objects.store import ObjectStore
from moorage.engine.wording import worded
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Reservation
from moorage.model.resources import NOTHING, Resources

PARTS = ("running", "held", "committed", "failover", "other")
_PART_OF = {HOLD: "held", SLOT: "committed", FAILOVER: "failover"}


class Room(NamedTuple):
    host: Host
    capacity: Resources
    parts: dict[str, Resources]
    free: Resources | None  # May be negative. None when the host reports no capacity.
    usable: Resources  # The free capacity that a new VM could use.
    troubles: list[str]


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
    capacity = Resources(host.capacity.cpu or 0, host.capacity.memory or 0)
    return Room(host, capacity, parts, room, NOTHING if troubles or not room else room, troubles)
