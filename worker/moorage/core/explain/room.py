"""What a host's room is taken by, by the one rule that says what is free."""

from typing import NamedTuple

from moorage.engine.free import blocks, free
from moorage.engine.objects import Objects
from moorage.model.host import Host
from moorage.model.reservation import FAILOVER, HOLD, SLOT, Reservation
from moorage.model.resources import NOTHING, Resources

PARTS = ("running", "held", "committed", "failover", "other")
_PART_OF = {HOLD: "held", SLOT: "committed", FAILOVER: "failover"}


class Room(NamedTuple):
    host: Host
    parts: dict[str, Resources]
    free: Resources | None  # May be negative. None when the host reports no capacity.

    @property
    def capacity(self) -> Resources:
        return Resources(self.host.capacity.cpu or 0, self.host.capacity.memory or 0)

    @property
    def usable(self) -> Resources:
        """The free room that a new VM could have."""
        return NOTHING if self.free is None or self.host.faults else self.free.at_least(NOTHING)

    @property
    def troubles(self) -> list[str]:
        if self.free is None:
            return [*self.host.faults, "it reports no capacity"]
        over = [] if self.free.covers(NOTHING) else ["more is taken than it has"]
        return self.host.faults + over


def part_of(reservation: Reservation) -> str:
    return _PART_OF.get(reservation.type, "other")


def room_of(objects: Objects, host: Host) -> Room:
    parts = dict.fromkeys(PARTS, NOTHING)
    parts["running"] = objects.running(host)
    for reservation, block in blocks(objects, host.name):
        part = part_of(reservation)
        parts[part] = parts[part].plus(block)
    return Room(host, parts, free(objects, host))
