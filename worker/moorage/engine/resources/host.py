"""What is free on one host, provider by provider and cell by cell, and what a VM would claim."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from moorage.engine.resources.cells import CellRoom, Ratios
from moorage.engine.resources.numa import choose_cells
from moorage.engine.resources.pci import choose_devices, without
from moorage.engine.resources.providers import Key, Supplier, allocate
from moorage.engine.resources.rules import ResourceRules
from moorage.model.demand.demand import ResourceRequest
from moorage.model.inventory.provider import MEMORY_MB, VCPU, Provider
from moorage.model.inventory.topology import Pool, Topology
from moorage.model.ledger.claim import ANY_PROVIDER, Allocation, Claim
from moorage.model.reason import Reason

_NO_CLAIM = Claim()
_both = lru_cache(maxsize=1_024)(frozenset[str].union)  # Most hosts have the same traits.


@dataclass(slots=True)
class HostResources:
    """Without suppliers or a topology, that part is unknown, and a VM is not checked against it."""

    suppliers: tuple[Supplier, ...] = ()
    room: dict[Key, int] = field(default_factory=dict)  # May be negative.
    has_topology: bool = False
    cells: tuple[CellRoom, ...] = ()
    pools: tuple[Pool, ...] = ()
    ratios: Ratios = Ratios()  # noqa: RUF009 - It is a tuple.

    @classmethod
    def of(
        cls,
        providers: Sequence[Provider],
        topology: Topology | None = None,
        host_traits: frozenset[str] = frozenset(),
        *,
        empty: bool = False,
    ) -> "HostResources":
        """What the inventory leaves free, or with `empty`, all that there is."""
        free = cls()
        for one in providers:
            traits = _both(one.traits, host_traits) if one.is_root else one.traits
            free.suppliers += (Supplier(one.name, traits, one.inventories, not one.host),)
            for resource, inventory in one.inventories.items():
                used = 0 if empty else one.usages.get(resource, 0)
                free.room[one.name, resource] = inventory.capacity - used
            if one.is_root and topology:
                ratios = (one.inventories.get(resource) for resource in (VCPU, MEMORY_MB))
                free.ratios = Ratios(*(r.allocation_ratio if r else 1.0 for r in ratios))
        if topology:
            free.has_topology, free.pools = True, topology.pools
            free.cells = tuple(CellRoom.of(cell, empty=empty) for cell in topology.cells)
        return free

    def copy(self) -> "HostResources":
        return replace(self, room=dict(self.room))

    def signature(self) -> Hashable:
        """Equal for hosts that differ only in their names."""
        suppliers = ((one.traits, *one.inventories.items()) for one in self.suppliers)
        return *suppliers, *self.room.values(), self.has_topology, self.cells, self.pools

    def joined(self, others: Iterable["HostResources"]) -> "HostResources":
        """A copy that can also draw on these sharing providers."""
        whole = self.copy()
        for other in others:
            whole.suppliers += other.suppliers
            whole.room.update(other.room)
        return whole

    def take(self, claim: Claim, times: int = 1) -> None:
        """Parts of the claim that are not here are passed over. `times` is for allocations only."""
        room = self.room
        for provider, resource, amount, _ in claim.allocations:
            key = provider, resource
            if provider == ANY_PROVIDER:
                key = max((one for one in room if one[1] == resource), key=room.get, default=key)  # type: ignore[arg-type]
            if key in room:
                room[key] -= times * amount
        for taken in claim.cells:
            self.cells = tuple(c.without(taken) if c.id == taken.cell else c for c in self.cells)
        for devices in claim.devices:
            self.pools = without(self.pools, devices)

    def covers(self, claim: Claim) -> bool:
        """Whether the claim's amounts, pinned CPUs, pages and devices are all free."""
        cells, pools = {cell.id: cell for cell in self.cells}, dict(self.pools)
        return (
            all(amount <= self.room.get((p, r), 0) for p, r, amount, _ in claim.allocations)
            and all(devices <= pools.get(kind, 0) for kind, devices in claim.devices)
            and all(
                (cell := cells.get(one.cell)) is not None
                and one.pcpus <= sum(cell.cores)
                and all(p.used <= p.total for p in cell.without(one).pages if p[0] == one.page_kb)
                for one in claim.cells
            )
        )

    def assign(self, wanted: ResourceRequest, rules: ResourceRules) -> Claim | Reason:
        """What the VM would claim here, or why it does not fit."""
        allocations = first = self.allocate(wanted)
        if isinstance(first, Reason) and wanted.fallback and self._may_fall_back(rules):
            allocations = allocate(
                self.suppliers, self.room, wanted.fallback, isolate=wanted.isolate
            )
        if isinstance(allocations, Reason):
            return first if isinstance(first, Reason) else allocations
        claim = self.arrange(wanted, rules)
        if isinstance(claim, Reason):
            return first if isinstance(first, Reason) else claim
        return Claim(allocations, claim.cells, claim.devices)

    def allocate(self, wanted: ResourceRequest) -> tuple[Allocation, ...] | Reason:
        """The part that Placement decides."""
        if not self.suppliers:
            return ()
        if wanted.refusal:
            return Reason("query_refused", why=wanted.refusal)
        return allocate(self.suppliers, self.room, wanted.groups, isolate=wanted.isolate)

    def arrange(self, wanted: ResourceRequest, rules: ResourceRules) -> Claim | Reason:
        """The part that Nova's NUMA and PCI filters decide."""
        if not self.has_topology:
            return _NO_CLAIM
        if wanted.guest and rules.numa:
            return choose_cells(
                self.cells, self.pools, self.ratios, wanted.guest, wanted.devices, rules
            )
        devices = choose_devices(self.pools, wanted.devices, rules) if rules.pci else ()
        return devices if isinstance(devices, Reason) else Claim(devices=devices)

    def fill(
        self, wanted: ResourceRequest, rules: ResourceRules, most: int
    ) -> tuple[int, Reason | None]:
        """Take as many such VMs as fit, up to `most`. Gives how many, and what stops the next."""
        count = 0
        while count < most:
            claim = self.assign(wanted, rules)
            if isinstance(claim, Reason):
                return count, claim
            times = 1
            if len(wanted.groups) == 1 and not claim.of_topology():
                fitting = (self.room[p, r] // amount for p, r, amount, _ in claim.allocations)
                times = min([most - count, *fitting])
            self.take(claim, times)
            count += times
        return count, None

    def _may_fall_back(self, rules: ResourceRules) -> bool:
        can_tell = self.has_topology or rules.blind_fallback or not rules.numa
        return rules.pcpu_fallback and can_tell
