"""One request against the providers, NUMA cells and PCI pools of all its candidates.

Columns settle a plain request. Any other is worked out host by host, and those answers are kept
for the next request of the same kind, until the host changes.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property, partial, reduce

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import HAS_PROVIDERS, HAS_TOPOLOGY
from moorage.engine.columns.resources import ASK_EXACTLY, UNLIMITED
from moorage.engine.context import SchedulingContext
from moorage.engine.indexed_state import IndexedState
from moorage.engine.objects.free import CapacityView, blocks, shared_view
from moorage.engine.objects.free_resources import (
    all_free,
    free_on_shared,
    free_resources,
    likely_claim,
    sharing_with,
)
from moorage.engine.objects.vetted import is_unknown_to_nova
from moorage.engine.resources.host import HostResources
from moorage.engine.resources.providers import Key
from moorage.engine.resources.rules import ResourceRules
from moorage.engine.wording import claimant_of, claimant_text
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import CPU_CLASSES, DISK_GB, MEMORY_MB, PCPU, Provider
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.vm import Vm
from moorage.model.reason import Reason
from moorage.model.request import Request

# How far a host is from taking a VM. A refusal names the nearest.
FITS, _NEARLY, _SHORT, LACKING = 0, 1, 2, 3
_DISTANCES = {
    **dict.fromkeys(("cells_short", "devices_far", "groups_clash", "search_limit"), _NEARLY),
    **dict.fromkeys(("class_short", "class_units", "not_together", "devices_short"), _SHORT),
}


def rules_for(world: IndexedState, request: Request, own: ResourceRules) -> ResourceRules:
    """A pipeline's rules, completed for one request."""
    rules = own if own.aliases else own._replace(aliases=world.resource_rules.aliases)
    if request.demand.resources.fallback:
        # Either Nova's NUMA filter has chosen among the hosts, or none has PCPU to offer.
        is_blind = request.limited or not world.fleet.facets.hosts(("class", PCPU))
        return rules._replace(blind_fallback=is_blind)
    return rules


class ResourceCheck:
    """Valid until the state changes."""

    def __init__(self, run: SchedulingContext, view: CapacityView, rules: ResourceRules) -> None:
        self._run, self._world, self._view = run, run.world, view
        self._wanted = run.request.demand.resources
        self.rules = rules_for(run.world, run.request, rules)
        self._common, self._special = shared_view(run.world, view)

    def distances(self, among: Mask) -> NDArray[np.int64]:
        """FITS for each candidate that can take the VM. Only those `among` are worked out fully."""
        candidates = self._run.candidates
        distances, exact = np.zeros(candidates.size, dtype=np.int64), self._unsettled()
        for amount, room, most in self._columns():
            exact |= most == ASK_EXACTLY
            distances[(distances == FITS) & (np.minimum(room, most) < amount)] = _SHORT
            distances[most == 0] = LACKING
        exact &= among & (distances != LACKING)
        for at in np.flatnonzero(exact & candidates.named(self._special)) if self._special else ():
            distances[at] = self._distance(self._world.hosts[candidates.names[at]])
            exact[at] = False
        if exact.any():
            question = self._wanted, self.rules, self._common, self._shared_room()
            rows = candidates.rows(exact)
            distances[exact] = self._world.resources.answers(question, rows, self._distance)
        return distances

    def counts(self, most: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many such VMs each candidate takes, up to `most`."""
        candidates, counts, exact = self._run.candidates, most.copy(), self._unsettled()
        for amount, room, unit in self._columns():
            exact |= unit == ASK_EXACTLY
            counts = np.minimum(counts, np.where(unit >= amount, room // amount, 0))
        exact = exact & (most > 0)
        shared = {name: one.copy() for name, one in self._shared.items()}
        known: dict[Hashable, int] = {}  # Many hosts are alike, above all when they are empty.
        for at in np.flatnonzero(exact):
            host = self._world.hosts[candidates.names[at]]
            sharing = [shared[one.name] for one in self._sharing_with(host)]
            free = self._own_free(host).joined(sharing)
            if (state := (free.signature(), most[at])) not in known or sharing:
                known[state] = free.fill(self._wanted, self.rules, int(most[at]))[0]
            counts[at] = known[state]
            for one in sharing:  # The next host finds less of it.
                one.room.update({key: free.room[key] for key in one.room})
        return np.maximum(counts, 0)

    def stopper(self, name: str, most: int) -> Reason | None:
        """What keeps the host from taking `most` such VMs."""
        return self._free(self._world.hosts[name]).copy().fill(self._wanted, self.rules, most)[1]

    def reasons(self, name: str) -> list[Reason]:
        """Empty if the VM fits."""
        host = self._world.hosts.get(name)
        reason = host and self._free(host).assign(self._wanted, self.rules)
        if not host or not isinstance(reason, Reason):
            return []
        zone = self._run.request.zone
        unreserved = all_free(self._world, host, self._view, zone, lambda one: isinstance(one, Vm))
        if isinstance(unreserved.assign(self._wanted, self.rules), Reason):
            return [reason]
        found = {
            claimant_text(claimant_of(one)) for one, _ in blocks(self._world, name, self._view)
        }
        return [reason, Reason("reserved", claimants=sorted(found)[:3] or ["held on other hosts"])]

    def shortfalls(self, name: str) -> dict[Key, int]:
        """By provider and class, the amounts that would have to be freed for the VM."""
        free, short = self._free(self._world.hosts[name]).copy(), dict[Key, int]()
        while isinstance(reason := free.allocate(self._wanted), Reason):
            if reason.code != "class_short":
                break
            key = reason.values["provider"], reason.values["resource"]
            short[key] = short.get(key, 0) + reason.values["amount"] - free.room[key]
            free.room[key] = reason.values["amount"]
        return short

    def stands_on_novas_word(self, name: str) -> bool:
        """For a host that Nova has vetted and we find short: whether Nova saw all that matters.

        It did unless the things that it cannot see take some of what the VM lacks.
        """
        world, request = self._world, self._run.request
        host, unseen = world.hosts[name], partial(is_unknown_to_nova, request=request)
        if not (world.index.reservations_on[name] or world.index.vms_on[name] or self._shared):
            return True
        free = all_free(world, host, self._view, request.zone, unseen)
        # Nova gives its own figures for memory and for all CPUs together, and those have passed.
        cpus = [key for key in free.room if key[1] in CPU_CLASSES]
        sized = [key for key in free.room if key[1] == MEMORY_MB] + cpus * (len(cpus) == 1)
        free.room.update(dict.fromkeys(sized, UNLIMITED))
        reason = free.assign(self._wanted, self.rules)
        if not isinstance(reason, Reason) or _distance_of(reason) == LACKING:
            return True
        bare = all_free(world, host, self._view, request.zone, lambda _: False)
        if reason.code.startswith(("devices", "cells")):
            return (
                free.pools == bare.pools if "alias" in reason.values else free.cells == bare.cells
            )
        resource = reason.values.get("resource")
        contested = (key for key in free.room if resource in {None, key[1]} and key not in sized)
        return reason.code == "class_units" or all(free.room[k] == bare.room[k] for k in contested)

    def unverified(self) -> Mask | None:
        """The hosts that lack the data for what the VM needs, if that is more than disk."""
        candidates, wanted = self._run.candidates, self._wanted
        parts = [HAS_TOPOLOGY] * bool(wanted.topology_keys and self._world.topologies)
        parts += [HAS_PROVIDERS] * (wanted.provider_keys not in {(), (DISK_GB,)})
        return reduce(np.logical_or, (~candidates.tagged(tag) for tag in parts)) if parts else None

    def _unsettled(self) -> Mask:
        """The candidates that the columns alone cannot answer for."""
        candidates, wanted = self._run.candidates, self._wanted
        if not wanted.is_flat:
            return candidates.tagged(HAS_PROVIDERS) | candidates.tagged(HAS_TOPOLOGY)
        group, exact = wanted.groups[0], candidates.none()
        if self._special:
            exact |= candidates.named(self._special)
        for trait in group.required:
            exact |= ~candidates.tagged(("trait", trait))
        for facet in ("trait", "root_trait") if group.forbidden else ():
            exact |= candidates.having_any(facet, group.forbidden)
        return exact & candidates.tagged(HAS_PROVIDERS)

    def _columns(self) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
        """For each class of a plain request: its amount, the room, and the largest unit."""
        for resource, amount in self._wanted.groups[0].amounts if self._wanted.is_flat else ():
            column = self._world.resources.room(self._common, resource)
            room, most = self._run.candidates.select(column)
            yield amount, room, most

    def _shared_room(self) -> Hashable:
        """All about the sharing providers that can change whether this one VM fits."""
        if not self._shared:
            return None
        totals = self._wanted.totals
        return self._run.request.zone, *(
            (key, min(room, totals[key[1]]))
            for one in self._shared.values()
            for key, room in one.room.items()
        )

    def _distance(self, host: Host) -> int:
        found = self._free(host).assign(self._wanted, self.rules)
        return FITS if isinstance(found, Claim) else _distance_of(found)

    def _free(self, host: Host) -> HostResources:
        free = self._own_free(host)
        if not self._shared:
            return free
        return free.joined(self._shared[one.name] for one in self._sharing_with(host))

    def _own_free(self, host: Host) -> HostResources:
        if host.name in self._special:
            return free_resources(self._world, host, self._view)
        return self._world.resources.free(host, self._common)

    def _sharing_with(self, host: Host) -> list[Provider]:
        return sharing_with(self._world, host, self._run.request.zone)

    @cached_property
    def _shared(self) -> dict[str, HostResources]:
        sharing = sorted(self._world.index.providers_of[""].items())
        return {name: free_on_shared(self._world, one, self._view) for name, one in sharing}


def _distance_of(reason: Reason) -> int:
    if reason.code == "devices_short" and not reason.values["has_pool"]:
        return LACKING
    return _DISTANCES.get(reason.code, LACKING)


def claim_for(
    world: IndexedState, request: Request, name: str, view: CapacityView, own: ResourceRules | None
) -> Claim | None:
    """What the VM takes on a host that has been chosen. None if its size says all that we know."""
    host = world.hosts.get(name)
    if host is None or not world.is_described(name):
        return None
    common, special = shared_view(world, view)
    if name in special or world.index.providers_of[""]:
        free = all_free(world, host, view, request.zone)
    else:
        free = world.resources.free(host, common)
    rules = rules_for(world, request, own or world.resource_rules)
    claim = likely_claim(world, host, request.demand.resources, free, rules)
    return claim if any(claim) else None
