"""Room for the VM."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from moorage.engine.arrays import Mask
from moorage.engine.columns.table import NO_ROOM
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.free import CapacityView, blocks, free
from moorage.engine.step import NOT_IN_INVENTORY, Defaults, Filter, RefusalOrder
from moorage.model.decision import Check
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Failover, Hold, Reservation, Slot
from moorage.model.request import INTERNAL, Intent
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import shortfall_text, size_text


class HasEnoughCapacity(Filter):
    name = "filter_has_enough_capacity"
    topic = "capacity"
    refusal_order = RefusalOrder.ROOM
    defaults: ClassVar[Defaults] = {
        "ignoreAllocations": False,
        "lockReserved": False,
        "ignoredReservationTypes": (),
    }

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._ignored = frozenset(params["ignoredReservationTypes"])
        if not params["ignoreAllocations"] and self._ignored.isdisjoint((HOLD, SLOT, FAILOVER)):
            self.keeps = Check.CAPACITY

    def view(self, run: SchedulingContext) -> CapacityView:
        request, options = run.request, run.request.options
        group = request.demand.hardware_version
        locked = self.params["lockReserved"] or options.lock_reservations
        may_unlock = group and not locked and request.intent not in INTERNAL
        return CapacityView(
            empty=self.params["ignoreAllocations"] or options.assume_empty_hosts,
            ignored_types=self._ignored.union(options.ignored_reservation_types),
            reusing_failover=request.intent == Intent.REUSE_FAILOVER_RESERVATION,
            instance=request.instance,
            evacuating=request.intent == Intent.EVACUATE,
            unlocked=(request.project, group) if may_unlock else None,
            hidden_holds=run.hidden_holds,
        )

    def keep(self, run: SchedulingContext) -> Mask:
        room, size = run.free(self.view(run)), run.request.demand.size
        mask: Mask = (room[0] >= size.cpu) & (room[1] >= size.memory)
        if run.request.intent == Intent.REBUILD:
            own = run.candidates.named(run.world.hosts_running(run.request.instance))
            mask |= own & run.candidates.known()
        return mask

    def shortfall(self, run: SchedulingContext, host: str) -> Resources | None:
        """What the host lacks. None when it is unknown or reports no capacity."""
        known = run.world.hosts.get(host)
        room = free(run.world, known, self.view(run)) if known else None
        return None if room is None else run.request.demand.size.beyond(room)

    def verdict(self, run: SchedulingContext, host: str) -> str:
        if host not in run.world.hosts:
            return NOT_IN_INVENTORY
        short = self.shortfall(run, host)
        if short is None:
            return "it does not report its CPU and memory capacity"
        return f"it is {shortfall_text(short)} short{self._promised(run, host, short)}"

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        size = run.request.demand.size
        positions = np.flatnonzero(removed)
        room = run.free(self.view(run))[:, positions]
        if (room == NO_ROOM).all():
            return super().refusal(run, removed)
        wanted = np.array([[size.cpu], [size.memory]], dtype=np.float64)
        missing = np.maximum(wanted - room, 0) / wanted
        # Name one resource alone when no host has enough of it.
        scarce = [bool((row > 0).all()) for row in missing]
        lacking = Resources(size.cpu if scarce[0] else 0, size.memory if scarce[1] else 0)
        need = shortfall_text(lacking) if sum(scarce) == 1 else f"both {size_text(size)}"
        closest = run.candidates.names[positions[missing.sum(axis=0).argmin()]]
        verdict = self.verdict(run, closest).removeprefix("it is ")
        hosts = self._hosts_lacking(run, lacking if sum(scarce) == 1 else size)
        text = f"No {hosts} has {need} free. Closest: {closest}, {verdict}."
        if (run.capacity()[:, positions] < wanted).any(axis=0).all():
            text += " No suitable host is that large, even when empty."
        return text

    def _hosts_lacking(self, run: SchedulingContext, need: Resources) -> str:
        """Says "suitable" only if some other host might have the room."""
        zone, room = run.request.zone, run.free(self.view(run))
        roomy = (room[0] >= need.cpu) | (need.cpu == 0)
        roomy &= (room[1] >= need.memory) | (need.memory == 0)
        if zone:
            roomy &= run.candidates.tagged(("zone", zone))
        qualified = run.candidates.weights is not None or roomy.any()
        return ("suitable host" if qualified else "host") + (f" in {zone}" if zone else "")

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is known to have room."

    def _promised(self, run: SchedulingContext, host: str, short: Resources) -> str:
        """Who else has a claim on the resources that are short."""
        claims: dict[str, Resources] = {}
        for reservation, block in blocks(run.world, host, self.view(run)):
            part = Resources(block.cpu if short.cpu else 0, block.memory if short.memory else 0)
            if part != NOTHING:
                claim = _claim_text(reservation)
                claims[claim] = claims.get(claim, NOTHING).plus(part)
        largest = sorted(claims, key=lambda claim: (-claims[claim].memory, claim))[:3]
        return "".join(_part_text(claims[claim], claim) for claim in largest)


def _part_text(part: Resources, claim: str) -> str:
    plural = part.cpu and (part.cpu != 1 or part.memory)
    return f"; {shortfall_text(part)} of it {'are' if plural else 'is'} {claim}"


def _claim_text(reservation: Reservation) -> str:
    if isinstance(reservation, Hold):
        return "held for VMs on their way"
    if isinstance(reservation, Slot):
        return f"reserved for project {reservation.project}"
    if isinstance(reservation, Failover):
        return "kept for failover"
    return f"blocked by reservation {reservation.name}"
