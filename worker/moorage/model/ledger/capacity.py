"""How much of a flavor group a zone can hold."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from moorage.model.ledger.reservation import Condition
from moorage.model.resources import NOTHING, Amount, Resources


class FlavorCapacity(NamedTuple):
    """One flavor, counted as if it were alone. Figures of different flavors do not add up."""

    flavor: str
    total_slots: int = 0
    total_hosts: int = 0
    placeable: int = 0
    placeable_hosts: int = 0
    # memory, cores, both, a resource class, numa, pci or, if no host suits, the filter's name.
    limited_by: str = ""
    explanation: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class GroupCapacity:
    kind: ClassVar[str] = "FlavorGroupCapacity"

    name: str
    group: str  # Empty for the flavors that are in no group, which have only `flavors`.
    zone: str
    flavors: tuple[FlavorCapacity, ...] = ()
    smallest_flavor: str = ""
    total: Resources = NOTHING
    free: Resources = NOTHING
    exclusive_slots: int = 0
    exclusive: Resources = NOTHING
    committed_slots: int = 0
    committed_bytes: Amount = 0
    running_instances: int = 0
    running: Resources = NOTHING
    computed_at: float | None = None
    valid_until: float | None = None
    condition: Condition | None = None

    def ready(self, now: float) -> bool:
        stale = self.valid_until is not None and self.valid_until < now
        return not stale and self.condition is not None and self.condition.status == "True"


def capacity_name(group: str, zone: str) -> str:
    """The digest keeps group a-b in zone c apart from group a in zone b-c."""
    digest = hashlib.blake2b(f"{group}\0{zone}".encode(), digest_size=3).hexdigest()
    name = "-".join(filter(None, (group[:100] or "ungrouped", zone[:100], digest)))
    return "".join(filter(str.isprintable, name))
