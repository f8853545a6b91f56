"""The capacity filter, which keeps the hosts where the VM fits."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.columns.fleet import fitting
from moorage.engine.columns.table import NO_ROOM
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.free import CapacityView, blocks, free, view_of
from moorage.engine.objects.vetted import with_novas_word
from moorage.engine.resource_check import FITS, ResourceCheck
from moorage.engine.resources.rules import CAPACITY_FILTER, PARAMS, rules_of
from moorage.engine.step import Defaults, NovaAwareFilter, RefusalOrder
from moorage.engine.wording import Claimant, claimant_of, shortage_text, worded
from moorage.model.decision import Check
from moorage.model.inventory.provider import MEMORY_MB, PCPU, VCPU
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import Intent
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import list_text, shortfall_text, size_text

_EMPTY = CapacityView(empty=True, ignored_types=frozenset({HOLD, SLOT, FAILOVER}))
_MAX_COMPARED = 50  # A refusal names the closest of this many hosts.


class HasEnoughCapacity(NovaAwareFilter):
    name = CAPACITY_FILTER
    topic = "capacity"
    refusal_order = RefusalOrder.ROOM
    defaults: ClassVar[Defaults] = {
        "ignoreAllocations": False,
        "lockReserved": False,
        "ignoredReservationTypes": (),
        **PARAMS,
    }

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self.ignored_types = frozenset(params["ignoredReservationTypes"])
        self.rules = rules_of(params)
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
        mask = self._has_size(run, view, room)
        if view.vetted:
            disputed = mask & ~fitting(room, run.request.demand.size)
            ours = view._replace(vetted=None)
            run.disputes.append((disputed, lambda host: worded(self._reasons(run, host, ours))))
        if run.world.has_described_hosts:
            mask = self._with_resources(run, view, mask)
        if run.request.intent == Intent.REBUILD:
            own = run.candidates.named(run.world.hosts_running(run.request.instance))
            mask |= own & run.candidates.known()
        return mask

    def resources(self, run: SchedulingContext) -> ResourceCheck:
        return ResourceCheck(run, self.view(run), self.rules)

    def _with_resources(self, run: SchedulingContext, view: CapacityView, mask: Mask) -> Mask:
        """Narrows the hosts that have the CPU and the memory to those that have the rest."""
        check, candidates = ResourceCheck(run, view, self.rules), run.candidates
        kept: Mask = mask & (check.distances(mask) == FITS)
        if view.vetted:
            disputed: Mask = mask & ~kept & run.offered
            for at in np.flatnonzero(disputed):
                disputed[at] = check.stands_on_novas_word(candidates.names[at])
            run.disputes.append((disputed, lambda host: worded(check.reasons(host))))
            return kept | disputed
        run.unverified = check.unverified()
        return kept

    def shortfall(self, run: SchedulingContext, host: str) -> Resources | None:
        """What the host lacks. None when it is unknown or reports no capacity."""
        return _shortfall(run, host, self.view(run))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        size, rest = self._reasons(run, host, self.view(run)), self.resources(run).reasons(host)
        if not size or not rest:
            return size or rest
        # Where the providers only repeat the shortage of CPU or memory, the size says it better.
        resource = rest[0].values.get("resource")
        if rest[0].code == "class_short" and resource in {VCPU, MEMORY_MB}:
            return size
        only_cpu = size[0].code == "no_room" and not size[0].values["short"].memory
        return rest if resource == PCPU and only_cpu else size + rest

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
        behind |= run.candidates.named(holding)
        if failing and world.providers:
            behind |= self.resources(run).distances(removed) != FITS
        positions = np.flatnonzero(removed & behind)
        missing = missing_share(run, run.free(self.view(run))[:, positions]).sum(axis=0)
        return run.candidates.names_of(positions[missing.argsort(kind="stable")])

    def _has_size(
        self, run: SchedulingContext, view: CapacityView, room: NDArray[np.int64]
    ) -> Mask:
        """The hosts that have the CPU and the memory."""
        mask = fitting(room, run.request.demand.size)
        if not view.vetted:
            return mask
        # Nova's word is applied host by host, but only where the columns show that it may matter.
        unreserved, reported = np.floor(run.capacity() - run.load()), run.reported_free
        unseen = np.fmax(unreserved - reported, 0).astype(np.int64)
        sure = fitting(room - unseen, run.request.demand.size)
        reserved = np.where(room > NO_ROOM, unreserved - room, 0)
        spare = np.where(np.isinf(reported), 0, np.fmax(reported - _wanted(run), 0))
        may_fit = ((room >= _wanted(run)) | (reserved <= spare)).all(axis=0)
        for at in np.flatnonzero(run.offered & ~sure & may_fit):
            mask[at] = _shortfall(run, run.candidates.names[at], view) == NOTHING
        return mask

    def _reasons(self, run: SchedulingContext, host: str, view: CapacityView) -> list[Reason]:
        short = _shortfall(run, host, view)
        if short is None:
            return [Reason("capacity_unknown") if host in run.world.hosts else NOT_IN_INVENTORY]
        if short == NOTHING:
            return []
        return [Reason("no_room", short=short, claims=self._claims(run, host, short))]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        # The hosts that could never take it say nothing about what is short.
        is_large = ~(run.capacity() < _wanted(run)).any(axis=0) & run.candidates.known()
        possible = removed & is_large
        if run.world.has_described_hosts:
            possible &= ResourceCheck(run, _EMPTY, self.rules).distances(removed) == FITS
        nearest = possible if possible.any() else removed
        if run.world.has_described_hosts and (
            text := self._resource_refusal(run, nearest, could_fit=bool(possible.any()))
        ):
            return text
        size = run.request.demand.size
        positions = np.flatnonzero(nearest)
        room = run.free(self.view(run))[:, positions]
        if (room == NO_ROOM).all():
            return super().refusal(run, removed)
        missing = missing_share(run, room)
        # Name one resource alone when no host has enough of it.
        scarce = [bool((row > 0).all()) for row in missing]
        lacking = Resources(size.cpu if scarce[0] else 0, size.memory if scarce[1] else 0)
        need = shortfall_text(lacking) if sum(scarce) == 1 else f"both {size_text(size)}"
        hosts = self._hosts_lacking(run, lacking if sum(scarce) == 1 else size)
        text = f"No {hosts} has {need} free."
        if not possible.any():
            return f"{text} {_never_text(run, positions[(room != NO_ROOM).all(axis=0)])}"
        closest = run.candidates.names[positions[missing.sum(axis=0).argmin()]]
        reason, *_ = self._reasons(run, closest, self.view(run))
        verdict = shortage_text(**reason.values) if reason.code == "no_room" else worded([reason])
        return f"{text} Closest: {closest}, {verdict}.{_unlisted_text(run, closest)}"

    def _resource_refusal(
        self, run: SchedulingContext, removed: Mask, *, could_fit: bool
    ) -> str | None:
        """None if CPU and memory are what the hosts lack."""
        distances, wanted = self.resources(run).distances(removed), run.request.demand.resources
        stopped, view = removed & (distances != FITS), self.view(run)
        if (with_size := stopped & self._has_size(run, view, run.free(view))).any():
            stopped = with_size
        elif not (wanted.totals[PCPU] and stopped.any()):
            return None
        nearest = np.flatnonzero(stopped & (distances == distances[stopped].min()))
        names = run.candidates.names_of(nearest[:_MAX_COMPARED])
        reasons = {name: self.reasons(run, name) for name in names}
        closest = max(names, key=lambda name: _nearness(reasons[name]))
        clause = worded(reasons[closest])
        clause = f"{closest} {clause[3:]}" if clause.startswith("it ") else f"{closest}; {clause}"
        where = f" in {run.request.zone}" if run.request.zone else ""
        text = f"No suitable host{where} has all that the VM needs"
        if could_fit:
            return f"{text}. Closest: {clause}."
        return f"{text}, even when empty. For example, {clause}."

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
                claimant = claimant_of(reservation)
                claims[claimant] = claims.get(claimant, NOTHING).plus(part)
        return claims


def _shortfall(run: SchedulingContext, host: str, view: CapacityView) -> Resources | None:
    known = run.world.hosts.get(host)
    room = with_novas_word(run.world, host, free(run.world, known, view) if known else None, view)
    return None if room is None else run.request.demand.size.short_of(room)


def _never_text(run: SchedulingContext, positions: Positions) -> str:
    """For hosts that could not take the VM even if they were empty."""
    capacity = run.capacity()[:, positions]
    share = (capacity / np.maximum(_wanted(run), 1)).min(axis=0)
    if share.max() >= 1:
        return "No suitable host has all that the VM needs, even when empty."
    largest = run.world.hosts[run.candidates.names[positions[share.argmax()]]]
    size = largest.capacity.or_zero
    text = "No suitable host is that large, even when empty"
    return f"{text}: {largest.name} has {size_text(size, up=False)} in all."


def _unlisted_text(run: SchedulingContext, name: str) -> str:
    """Names the VMs that take room only on an event's word, as a lost deletion would leave one."""
    host, overdue = run.world.hosts.get(name), run.now - run.world.policy.landed_grace_seconds
    if host is None or host.instances or not run.may_warn:
        return ""
    vms = [
        vm.name
        for vm in run.world.index.vms_on[name].values()
        if vm.since is not None and vm.since < overdue and vm.charge(name, listed=False) != NOTHING
    ]
    if not vms:
        return ""
    return f" On top of its reported usage, it is charged for {list_text(vms, 3)}."


def _nearness(reasons: list[Reason]) -> tuple[bool, int]:
    free = reasons[0].values.get("most", reasons[0].values.get("free", 0))
    return reasons[-1].code == "reserved", max(free) if isinstance(free, list) else int(free)


def _wanted(run: SchedulingContext) -> Vector:
    return np.array(run.request.demand.size, dtype=np.float64)[:, None]


def missing_share(run: SchedulingContext, room: NDArray[np.int64]) -> Vector:
    """The share of the request that each host lacks, by resource."""
    wanted = _wanted(run)
    missing: Vector = np.maximum(wanted - room, 0) / np.where(wanted, wanted, np.inf)
    return missing
