"""Look-ups over hosts, reservations and VMs, kept current one change at a time."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from moorage.engine.objects.copying import Containers
from moorage.engine.objects.tallies import HeldUsage, tally
from moorage.model.inventory.cluster import Pod, PodHold
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.flavor_group import group_of
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import Failover, Hold, Reservation, Slot
from moorage.model.ledger.vm import Vm
from moorage.model.migration import Migration
from moorage.model.objects import Object
from moorage.model.resources import Amount, Resources

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Object)
_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Index(Containers, Generic[K, V]):
    """From a key to the objects filed under it, by name."""

    def __init__(self) -> None:
        self.buckets: dict[K, dict[str, V]] = {}

    def __getitem__(self, key: K) -> Mapping[str, V]:
        return self.buckets.get(key, _EMPTY)

    def update(self, key: K, obj: V, *, present: bool) -> None:
        if present:
            self.buckets.setdefault(key, {})[obj.name] = obj
            return
        bucket = self.buckets[key]
        del bucket[obj.name]
        if not bucket:
            del self.buckets[key]


@dataclass
class Expiries(Containers, Generic[V]):
    """Finds the objects whose time is up without looking at the others."""

    _waiting: dict[str, tuple[float, V]] = field(default_factory=dict)
    _heap: list[tuple[float, str]] = field(default_factory=list, compare=False)

    def update(self, obj: V, end: float | None, *, present: bool) -> None:
        if end is None:
            return
        if present:
            self._waiting[obj.name] = (end, obj)
            heapq.heappush(self._heap, (end, obj.name))
        else:
            del self._waiting[obj.name]
        # Deleted objects stay in the heap. Rebuild it now and then, so that memory stays flat.
        if len(self._heap) > 2 * len(self._waiting) + 64:
            self._heap = sorted({entry for entry in self._heap if self._current(entry)})

    def due(self, now: float) -> list[V]:
        heap = self._heap
        while heap and heap[0][0] < now and not self._current(heap[0]):
            heapq.heappop(heap)
        if not heap or heap[0][0] >= now:
            return []
        names = {entry[1] for entry in self._before(now) if self._current(entry)}
        return [self._waiting[name][1] for name in sorted(names)]

    def _current(self, entry: tuple[float, str]) -> bool:
        found = self._waiting.get(entry[1])
        return found is not None and found[0] == entry[0]

    def _before(self, now: float) -> Iterator[tuple[float, str]]:
        waiting = [0]
        while waiting:
            at = waiting.pop()
            if at < len(self._heap) and self._heap[at][0] < now:
                yield self._heap[at]
                waiting += (2 * at + 1, 2 * at + 2)


class Indexes(Containers):
    def __init__(self) -> None:
        self.reservations_on: Index[str, Reservation] = Index()
        self.holds_of: Index[str, Hold] = Index()
        self.holds_in_group: Index[str, Hold] = Index()
        self.slots_of_vm: Index[str, Slot] = Index()
        self.ready_slots: Index[tuple[str, str], Slot] = Index()  # By project and flavor group.
        self.failovers_of_vm: Index[str, Failover] = Index()
        self.placed_failovers: Index[str, Failover] = Index()  # Ready ones, by resource group.
        self.failover_counts: Counter[str] = Counter()  # Ready ones, by host.
        self.vms_on: Index[str, Vm] = Index()
        self.resized_on: Index[str, Vm] = Index()  # Those with a `size_in_allocation`.
        self.vms_in_group: Index[str, Vm] = Index()
        self.commitments_of: Index[str, Commitment] = Index()  # By project.
        self.sizes: Counter[Resources] = Counter()  # Of the VMs that are held or have landed.
        self.expiries: Expiries[Hold] = Expiries()
        self.commitments_due: Expiries[Commitment] = Expiries()
        self.commitments_by_uuid: Index[str, Commitment] = Index()
        self.slots_of_commitment: Index[str, Slot] = Index()  # By uuid; "" for those of none.
        # By project and flavor group: the host, zone and unused memory of its ready slots.
        self.slot_room: dict[tuple[str, str], Counter[tuple[str, str, Amount]]] = {}
        self.quotas_of: Index[str, Quota] = Index()  # By project.
        self.vms_of: Index[str, Vm] = Index()  # By project.
        self.held_usage = HeldUsage()
        self.flavors_in_group: Index[str, Flavor] = Index()
        self.pods_on: Index[str, Pod] = Index()
        self.pod_holds_on: Index[str, PodHold] = Index()
        self.pod_holds_of: Index[str, PodHold] = Index()
        self.pod_expiries: Expiries[PodHold] = Expiries()
        self.listed_on: dict[str, tuple[str, ...]] = {}
        self.providers_of: Index[str, Provider] = Index()  # By host; "" for the sharing ones.
        self.roots: Index[str, Provider] = Index()
        self.claims_on: Index[str, Reservation | Vm] = Index()  # By sharing provider.
        self.migrations_of: Index[str, Migration] = Index()  # By plan.
        self.migrating: Index[str, Migration] = Index()  # The active ones, by VM.
        self.written_topologies = 0  # Those that no source or shim has observed.

    def update(self, obj: Object, *, present: bool) -> None:
        if isinstance(obj, Reservation):
            self._update_reservation(obj, present=present)
        elif isinstance(obj, Vm):
            self.update_vm(obj, present=present)
        elif isinstance(obj, Host):
            self._update_listing(obj, present=present)
        elif isinstance(obj, Commitment):
            self.commitments_of.update(obj.terms.project, obj, present=present)
            self.commitments_by_uuid.update(obj.uuid, obj, present=present)
            self.commitments_due.update(obj, obj.due_at, present=present)
        elif isinstance(obj, Quota):
            self.quotas_of.update(obj.project, obj, present=present)
        elif isinstance(obj, Flavor) and (group := group_of(obj)):
            self.flavors_in_group.update(group, obj, present=present)
        elif isinstance(obj, Pod) and obj.node:
            self.pods_on.update(obj.node, obj, present=present)
        else:
            self._update_other(obj, present=present)

    def _update_other(self, obj: Object, *, present: bool) -> None:
        if isinstance(obj, Provider):
            self._update_provider(obj, present=present)
        elif isinstance(obj, Topology) and obj.observed_at is None:
            self.written_topologies += 1 if present else -1
        elif isinstance(obj, Migration):
            self.migrations_of.update(obj.plan, obj, present=present)
            if obj.phase.is_active:
                self.migrating.update(obj.move.instance, obj, present=present)

    def _update_provider(self, provider: Provider, *, present: bool) -> None:
        self.providers_of.update(provider.host, provider, present=present)
        if provider.is_root:
            self.roots.update(provider.host, provider, present=present)

    def _update_claim(self, obj: Reservation | Vm, claim: Claim, *, present: bool) -> None:
        for provider in claim.sharing_providers:
            self.claims_on.update(provider, obj, present=present)

    def update_vm(self, vm: Vm, *, present: bool) -> None:
        if vm.claim:
            self._update_claim(vm, vm.claim, present=present)
        for host in vm.hosts:
            self.vms_on.update(host, vm, present=present)
        if vm.host and vm.size_in_allocation is not None:
            self.resized_on.update(vm.host, vm, present=present)
        if vm.host and vm.size:
            tally(self.sizes, vm.size, present=present)
        if vm.group:
            self.vms_in_group.update(vm.group, vm, present=present)
        if vm.project:
            self.vms_of.update(vm.project, vm, present=present)

    def _update_listing(self, host: Host, *, present: bool) -> None:
        alone = (host.name,)
        for instance in host.instances:
            others = self.listed_on.pop(instance, ())
            if present:
                self.listed_on[instance] = tuple(sorted(others + alone)) if others else alone
            elif others != alone:
                self.listed_on[instance] = tuple(name for name in others if name != host.name)

    def _update_reservation(self, reservation: Reservation, *, present: bool) -> None:
        if reservation.claim:
            self._update_claim(reservation, reservation.claim, present=present)
        for host in reservation.hosts:
            self.reservations_on.update(host, reservation, present=present)
        if isinstance(reservation, Hold):
            self.holds_of.update(reservation.instance, reservation, present=present)
            self.expiries.update(reservation, reservation.end, present=present)
            if reservation.flavor_group:
                self.held_usage.update(reservation.instance, self.holds_of[reservation.instance])
            tally(self.sizes, reservation.size, present=present)
            if reservation.group:
                self.holds_in_group.update(reservation.group, reservation, present=present)
        elif isinstance(reservation, Slot):
            self._update_slot(reservation, present=present)
        elif isinstance(reservation, Failover):
            self._update_failover(reservation, present=present)
        elif isinstance(reservation, PodHold):
            self.pod_holds_on.update(reservation.target_host, reservation, present=present)
            self.pod_holds_of.update(reservation.instance, reservation, present=present)
            self.pod_expiries.update(reservation, reservation.end, present=present)

    def _update_slot(self, slot: Slot, *, present: bool) -> None:
        self.slots_of_commitment.update(slot.commitment, slot, present=present)
        for instance in slot.assigned:
            self.slots_of_vm.update(instance, slot, present=present)
        if slot.ready:
            owner = (slot.project, slot.group)
            self.ready_slots.update(owner, slot, present=present)
            room = self.slot_room.setdefault(owner, Counter())
            tally(room, (slot.host, slot.zone, slot.remaining.memory), present=present)
            if not room:
                del self.slot_room[owner]

    def _update_failover(self, failover: Failover, *, present: bool) -> None:
        for instance in failover.protected:
            self.failovers_of_vm.update(instance, failover, present=present)
        if failover.ready and failover.host:
            self.placed_failovers.update(failover.group or "", failover, present=present)
            tally(self.failover_counts, failover.host, present=present)
