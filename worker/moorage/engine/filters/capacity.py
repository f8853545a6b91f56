"""The capacity filter, which keeps the hosts where the VM fits."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from moorage.engine.arrays import Mask
from moorage.engine.columns.fleet import fitting
from moorage.engine.columns.table import NO_ROOM
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.free import CapacityView, blocks, free, view_of
from moorage.engine.step import Defaults, Filter, RefusalOrder
from moorage.engine.wording import Claimant, shortage_text, worded
from moorage.model.decision import Check
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Failover, Hold, Reservation, Slot
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import Intent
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
        self.ignored_types = frozenset(params["ignoredReservationTypes"])
        if not params["ignoreAllocations"] and self.ignored_types.isdisjoint(
            (HOLD, SLOT, FAILOVER)
        ):
            self.keeps = Check.CAPACITY

    def view(self, run: SchedulingContext) -> CapacityView:
        empty, locked = self.params["ignoreAllocations"], self.params["lockReserved"]
        return view_of(
            run.request, run.hidden_holds, self.ignored_types, empty=empty, locked=locked
        )

    def keep(self, run: SchedulingContext) -> Mask:
        mask = fitting(run.free(self.view(run)), run.request.demand.size)
        if run.request.intent == Intent.REBUILD:
            own = run.candidates.named(run.world.hosts_running(run.request.instance))
            mask |= own & run.candidates.known()
        return mask

    def shortfall(self, run: SchedulingContext, host: str) -> Resources | None:
        """What the host lacks. None when it is unknown or reports no capacity."""
        known = run.world.hosts.get(host)
        room = free(run.world, known, self.view(run)) if known else None
        return None if room is None else run.request.demand.size.beyond(room)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        short = self.shortfall(run, host)
        if short is None:
            return [Reason("capacity_unknown")]
        return [Reason("no_room", short=short, claims=self._claims(run, host, short))]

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
        (reason,) = self.reasons(run, closest)
        verdict = shortage_text(**reason.values) if reason.code == "no_room" else worded([reason])
        hosts = self._hosts_lacking(run, lacking if sum(scarce) == 1 else size)
        text = f"No {hosts} has {need} free. Closest: {closest}, {verdict}."
        if (run.capacity()[:, positions] < wanted).any(axis=0).all():
            text += " No suitable host is that large, even when empty."
        return text

    def _hosts_lacking(self, run: SchedulingContext, need: Resources) -> str:
        """Says "suitable" only if some other host might have the room."""
        zone, room = run.request.zone, run.free(self.view(run))
        roomy = fitting(np.maximum(room, 0), need)
        if zone:
            roomy &= run.candidates.tagged(("zone", zone))
        qualified = run.candidates.weights is not None or roomy.any()
        return ("suitable host" if qualified else "host") + (f" in {zone}" if zone else "")

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is known to have room."

    def _claims(
        self, run: SchedulingContext, host: str, short: Resources
    ) -> dict[Claimant, Resources]:
        """What reservations block on the host, of the resources that are short."""
        claims: dict[Claimant, Resources] = {}
        for reservation, block in blocks(run.world, host, self.view(run)):
            part = Resources(block.cpu if short.cpu else 0, block.memory if short.memory else 0)
            if part != NOTHING:
                claimant = _claimant(reservation)
                claims[claimant] = claims.get(claimant, NOTHING).plus(part)
        return claims


def _claimant(reservation: Reservation) -> Claimant:
    if isinstance(reservation, Slot):
        return reservation.type, reservation.project
    return reservation.type, "" if isinstance(reservation, Hold | Failover) else reservation.name
