"""What a VM takes on one host, with the providers, the NUMA cells and the devices chosen.

Nova makes its own choice, so a claim is a prediction. The inventory's figures replace it.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from moorage.model.inventory.topology import DeviceKind, Pool

ANY_PROVIDER = ""


class Allocation(NamedTuple):
    provider: str
    resource: str
    amount: int
    shared: bool = False  # The provider serves other hosts too.


class CellClaim(NamedTuple):
    cell: int
    vcpus: int = 0
    pcpus: int = 0
    memory_mb: int = 0
    page_kb: int = 0  # 0 means the smallest pages.


class DeviceClaim(NamedTuple):
    kind: DeviceKind
    devices: int

    @classmethod
    def of(cls, pool: Pool, most: int) -> "DeviceClaim":
        return cls(pool.kind, min(pool.free, most))


class Claim(NamedTuple):
    allocations: tuple[Allocation, ...] = ()
    cells: tuple[CellClaim, ...] = ()
    devices: tuple[DeviceClaim, ...] = ()

    @property
    def sharing_providers(self) -> set[str]:
        return {one.provider for one in self.allocations if one.shared}

    def of_topology(self) -> "Claim | None":
        """The part that Placement knows nothing of."""
        return Claim((), self.cells, self.devices) if self.cells or self.devices else None

    def covers(self, other: "Claim") -> bool:
        """Whether it has as much of everything, wherever on the host that is."""
        return self.totals() >= other.totals() and len(other.cells) in {0, len(self.cells)}

    def totals(self) -> Counter[Hashable]:
        totals: Counter[Hashable] = Counter()
        for allocation in self.allocations:
            totals[allocation.resource] += allocation.amount
        for cell in self.cells:
            totals["cells", "vcpus"] += cell.vcpus
            totals["cells", "pcpus"] += cell.pcpus
            totals["cells", cell.page_kb] += cell.memory_mb
        for kind, devices in self.devices:
            totals[kind._replace(cell=None)] += devices
        return totals
