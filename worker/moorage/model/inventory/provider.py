"""Placement's resource providers: a host itself, its devices, and storage that hosts share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

VCPU, PCPU, MEMORY_MB, DISK_GB = "VCPU", "PCPU", "MEMORY_MB", "DISK_GB"
CPU_CLASSES = (VCPU, PCPU)
SIZE_CLASSES = (*CPU_CLASSES, MEMORY_MB)  # A VM's size is the sum of these.
SHARES = "MISC_SHARES_VIA_AGGREGATE"
NO_LIMIT = 2**31 - 1


class Inventory(NamedTuple):
    total: int
    reserved: int = 0
    allocation_ratio: float = 1.0
    min_unit: int = 1
    max_unit: int = NO_LIMIT
    step_size: int = 1

    @property
    def capacity(self) -> int:
        return max(int((self.total - self.reserved) * self.allocation_ratio), 0)

    def allows(self, amount: int) -> bool:
        return self.min_unit <= amount <= self.max_unit and amount % self.step_size == 0


@dataclass(frozen=True, slots=True)
class Provider:
    """A root provider also has the traits and the aggregates of its host."""

    kind: ClassVar[str] = "ResourceProvider"

    name: str
    host: str = ""  # Empty for a sharing provider.
    parent: str = ""
    traits: frozenset[str] = frozenset()
    aggregates: frozenset[str] = frozenset()
    inventories: Mapping[str, Inventory] = field(default_factory=dict)
    usages: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_root(self) -> bool:
        return bool(self.host) and not self.parent

    @property
    def hosts(self) -> tuple[str, ...]:
        return (self.host,) if self.host else ()

    def room(self, resource: str) -> int:
        """May be negative."""
        return self.inventories[resource].capacity - self.usages.get(resource, 0)
