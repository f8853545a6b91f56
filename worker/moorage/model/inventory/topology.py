"""A host's NUMA cells and PCI pools. Its compute service tracks these, and Placement does not."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

Tags = tuple[tuple[str, str], ...]


class Pages(NamedTuple):
    size_kb: int
    total: int
    used: int = 0  # With those that are reserved for the host.


class Cell(NamedTuple):
    id: int
    socket: int | None = None
    shared_cpus: tuple[int, ...] = ()
    dedicated_cpus: tuple[int, ...] = ()
    pinned_cpus: tuple[int, ...] = ()
    siblings: tuple[tuple[int, ...], ...] = ()  # The threads of each core.
    memory_mb: int = 0
    used_cpus: int = 0  # Shared ones only.
    used_memory_mb: int = 0
    pages: tuple[Pages, ...] = ()  # Smallest first.


class DeviceKind(NamedTuple):
    """What the devices of one pool have in common."""

    vendor_id: str
    product_id: str
    device_type: str = ""
    cell: int | None = None
    tags: Tags = ()


class Pool(NamedTuple):
    kind: DeviceKind
    free: int


@dataclass(frozen=True, slots=True)
class Topology:
    kind: ClassVar[str] = "HostTopology"

    name: str  # The host's.
    cells: tuple[Cell, ...] = ()
    pools: tuple[Pool, ...] = ()
    observed_at: float | None = None  # None if it was written by hand.
    # The VMs that its figures include. None means those that the host lists.
    instances: frozenset[str] | None = None
    # Which of Nova's cell databases has the host. The shim gives `uuid:...`, and a read of that
    # database `database:...`, so only names with the same prefix can be compared.
    nova_cell: str = ""

    @property
    def hosts(self) -> tuple[str, ...]:
        return (self.name,)
