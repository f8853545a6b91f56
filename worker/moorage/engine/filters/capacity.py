"""The capacity filter, which keeps the hosts where the VM fits."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Vector
from moorage.engine.columns.fleet import fitting
from moorage.engine.columns.table import NO_ROOM
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.free import CapacityView, blocks, free, view_of
from moorage.engine.objects.vetted import with_novas_word
from moorage.engine.step import Defaults, NovaAwareFilter, RefusalOrder
from moorage.engine.wording import Claimant, shortage_text, worded
from moorage.model.decision import Check
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Failover, Hold, Reservation, Slot
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import Intent
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import shortfall_text, size_text


class HasEnoughCapacity(NovaAwareFilter):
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
        view = self.view(run)
        room = run.free(view)
        mask = fitting(room, run.request.demand.size)
        if view.vetted:
            mask = self._with_novas_word(run, view, room, mask)
        if run.request.intent == Intent.REBUILD:
            own = run.candidates.named(run.world.hosts_running(run.request.instance))
            mask |= own & run.candidates.known()
        return mask

    def shortfall(self, run: SchedulingContext, host: str) -> Resources | None:
        """What the host lacks. None when it is unknown or reports no capacity."""
        return _shortfall(run, host, self.view(run))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return self._reasons(run, host, self.view(run))

    def doubted(self, run: SchedulingContext, removed: Mask, *, failing: bool) -> list[str]:
        """Hosts where Placement counts less than we see running, or where a hold may be over."""
        world, reported = run.world, run.reported_free
        if not failing:  # Without figures, we only know that Placement has room for this VM.
            reported = np.where(np.isinf(reported), _wanted(run), reported)
        behind = (reported > run.capacity() - run.candidates.select(world.fleet.running())).any(0)
        holding = {
            hold.target_host
            for holds in world.index.holds_of.buckets.values()
            for hold in holds.values()
            if failing or run.may_be_over(hold)
        }
        positions = np.flatnonzero(removed & (behind | run.candidates.named(holding)))
        missing = _missing(run, run.free(self.view(run))[:, positions]).sum(axis=0)
        return run.candidates.names_of(positions[missing.argsort(kind="stable")])

    def _with_novas_word(
        self, run: SchedulingContext, view: CapacityView, room: NDArray[np.int64], ours: Mask
    ) -> Mask:
        """Applies the rule host by host, but only where the columns show that it may matter."""
        unreserved, reported = np.floor(run.capacity() - run.load()), run.reported_free
        unseen = np.fmax(unreserved - reported, 0).astype(np.int64)
        sure = fitting(room - unseen, run.request.demand.size)
        reserved = np.where(room > NO_ROOM, unreserved - room, 0)
        spare = np.where(np.isinf(reported), 0, np.fmax(reported - _wanted(run), 0))
        may_fit = ((room >= _wanted(run)) | (reserved <= spare)).all(axis=0)
        mask = ours.copy()
        for at in np.flatnonzero(run.offered & ~sure & may_fit):
            mask[at] = _shortfall(run, run.candidates.names[at], view) == NOTHING
        own_view = view._replace(vetted=None)
        run.disputes.append((mask & ~ours, lambda host: worded(self._reasons(run, host, own_view))))
        return mask

    def _reasons(self, run: SchedulingContext, host: str, view: CapacityView) -> list[Reason]:
        short = _shortfall(run, host, view)
        if short is None:
            return [Reason("capacity_unknown") if host in run.world.hosts else NOT_IN_INVENTORY]
        return [Reason("no_room", short=short, claims=self._claims(run, host, short))]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        size = run.request.demand.size
        positions = np.flatnonzero(removed)
        room = run.free(self.view(run))[:, positions]
        if (room == NO_ROOM).all():
            return super().refusal(run, removed)
        missing = _missing(run, room)
        # Name one resource alone when no host has enough of it.
        scarce = [bool((row > 0).all()) for row in missing]
        lacking = Resources(size.cpu if scarce[0] else 0, size.memory if scarce[1] else 0)
        need = shortfall_text(lacking) if sum(scarce) == 1 else f"both {size_text(size)}"
        closest = run.candidates.names[positions[missing.sum(axis=0).argmin()]]
        (reason,) = self.reasons(run, closest)
        verdict = shortage_text(**reason.values) if reason.code == "no_room" else worded([reason])
        hosts = self._hosts_lacking(run, lacking if sum(scarce) == 1 else size)
        text = f"No {hosts} has {need} free. Closest: {closest}, {verdict}."
        if (run.capacity()[:, positions] < _wanted(run)).any(axis=0).all():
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


def _shortfall(run: SchedulingContext, host: str, view: CapacityView) -> Resources | None:
    known = run.world.hosts.get(host)
    room = with_novas_word(run.world, host, free(run.world, known, view) if known else None, view)
    return None if room is None else run.request.demand.size.beyond(room)


def _wanted(run: SchedulingContext) -> Vector:
    return np.array(run.request.demand.size, dtype=np.float64)[:, None]


def _missing(run: SchedulingContext, room: NDArray[np.int64]) -> Vector:
    """The share of the request that each host lacks, by resource."""
    wanted = _wanted(run)
    missing: Vector = np.maximum(wanted - room, 0) / wanted
    return missing


def _claimant(reservation: Reservation) -> Claimant:
    if isinstance(reservation, Slot):
        return reservation.type, reservation.project
    return reservation.type, "" if isinstance(reservation, Hold | Failover) else reservation.name
