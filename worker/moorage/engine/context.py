"""One request's pass through a pipeline, as its steps see it."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, reduce
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask, Vector
from moorage.engine.candidates import Candidates
from moorage.engine.columns.fleet import whole
from moorage.engine.indexed_state import IndexedState
from moorage.engine.objects.free import (
    CapacityView,
    free,
    hidden_holds,
    hosts_seen_differently,
    shared_view,
)
from moorage.model.ledger.reservation import Hold
from moorage.model.request import Request
from moorage.model.resources import MIB

_CLAIM_SECONDS = 1
NOT_CHECKED = "Not checked: "


class SchedulingContext:
    def __init__(
        self, world: IndexedState, request: Request, candidates: Candidates, now: float
    ) -> None:
        self.world = world
        self.request = request
        self.candidates = candidates
        self.now = now
        self.warnings: list[str] = []
        self.hidden_holds = hidden_holds(world, now, request.instance)
        # Hosts that stay only on Nova's word, and what the inventory has against each.
        self.disputes: list[tuple[Mask, Callable[[str], str]]] = []
        # Hosts that stay only because the inventory cannot tell whether they have what it needs.
        self.unverified: Mask | None = None

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def trusts_nova_on(self, what: str, *, inventory_has_it: bool) -> bool:
        """Whether to skip a check that Nova has made and the inventory has no data for."""
        if inventory_has_it or not self.request.limited:
            return False
        self.warn(f"No host in the inventory has {what}, so Nova's own check of it stands.")
        return True

    @property
    def may_warn(self) -> bool:
        """False for the decisions of format version 1, which must still come out as they did."""
        return self.world.policy.format_version > 1

    def goes_on_without(self, what: str) -> bool:
        """Whether to skip a check for which the inventory has no data. If so, this warns."""
        if self.may_warn:
            self.warn(f"{NOT_CHECKED}{what}, of which the inventory says nothing.")
        return self.may_warn

    @cached_property
    def offered(self) -> Mask:
        return self.candidates.named(self.request.hosts)

    @cached_property
    def reported_free(self) -> Vector:
        """Cores and bytes free in Placement, per candidate. Infinite where Nova does not say."""
        free_by_host, candidates = self.request.nova.free, self.candidates
        reported = np.full((2, candidates.size + 1), np.inf)
        if free_by_host:
            pairs = np.fromiter(chain.from_iterable(free_by_host.values()), np.float64)
            reported[:, candidates.positions(free_by_host)] = (pairs.reshape(-1, 2) * (1, MIB)).T
        return reported[:, :-1]

    def disputed(self) -> Mask:
        return reduce(np.logical_or, (hosts for hosts, _ in self.disputes), self.candidates.none())

    def objections(self, host: str) -> str:
        """What the inventory has against a host that stays on Nova's word, as a clause."""
        if host not in self.world.hosts:
            return "it does not exist"
        at = self.candidates.position[host]
        return "; ".join(dict.fromkeys(words(host) for hosts, words in self.disputes if hosts[at]))

    def may_be_over(self, hold: Hold) -> bool:
        """Whether the hold has lasted longer than Nova takes to claim a host."""
        return hold.name not in self.hidden_holds and self.now - (hold.start or 0) > _CLAIM_SECONDS

    def holds_of(self, instance: str) -> list[Hold]:
        holds = self.world.index.holds_of[instance].values()
        return [hold for hold in holds if hold.name not in self.hidden_holds]

    @cached_property
    def members(self) -> set[str]:
        """The server group's members that the request lists or the ledger knows."""
        group, index = self.request.group, self.world.index
        if group is None:
            return set()
        holds = index.holds_in_group[group.id].values()
        return {
            *group.members,
            *index.vms_in_group[group.id],
            *(hold.instance for hold in holds if hold.name not in self.hidden_holds),
        }

    @cached_property
    def members_on_their_way(self) -> set[str]:
        """The other members whose hosts nova-scheduler may not know yet."""
        vms = self.world.vms
        return {
            member
            for member in self.members - {self.request.instance}
            if self.holds_of(member) or (member in vms and vms[member].on_its_way)
        }

    def hosts_of(self, instance: str) -> set[str]:
        """Where a VM runs or is held."""
        held_on = (host for hold in self.holds_of(instance) for host in hold.hosts)
        return {*self.world.hosts_running(instance), *held_on}

    @cached_property
    def member_counts(self) -> Counter[str]:
        return Counter(host for member in self.members for host in self.hosts_of(member))

    def free(self, view: CapacityView) -> NDArray[np.int64]:
        """Whole free cores (row 0) and bytes (row 1) per candidate."""
        world, position = self.world, self.candidates.position
        shared, special = shared_view(world, view)
        room: NDArray[np.int64] = self.candidates.select(world.fleet.free(shared))
        if special:
            room = room.copy()
            for name in special:
                if name in position and (host := world.hosts.get(name)):
                    at = position[name]
                    room[0, at], room[1, at] = whole(free(world, host, view))
        return room

    def capacity(self) -> Vector:
        """Cores (row 0) and bytes (row 1) per candidate; NaN where not reported."""
        return self.candidates.select(self.world.fleet.capacity())

    def load(self) -> Vector:
        """Cores (row 0) and bytes (row 1) that run or are held, per candidate."""
        world, position = self.world, self.candidates.position
        load: Vector = self.candidates.select(world.fleet.load())
        if self.hidden_holds:
            load = load.copy()
            for name in hosts_seen_differently(world, CapacityView(hidden_holds=self.hidden_holds)):
                if name in position and (host := world.hosts.get(name)):
                    load[:, position[name]] = world.fleet.load_of(host, self.hidden_holds)
        return load
