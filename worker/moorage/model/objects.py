"""Everything that state is made of, and the changes to it that the journal records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from moorage.model.descheduling import Descheduling
from moorage.model.inventory.cluster import MachinePool, Node, Pod
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import Host
from moorage.model.inventory.knowledge import Knowledge
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.migration import Migration, MigrationPlan
from moorage.model.pipeline import PipelineSpec
from moorage.model.policy import Policy

# In the order in which they must be applied: a VM needs its flavor and its host.
Object = (
    Policy
    | PipelineSpec
    | Flavor
    | Host
    | Provider
    | Topology
    | Knowledge
    | Vm
    | Commitment
    | Quota
    | Reservation
    | GroupCapacity
    | Node
    | Pod
    | MachinePool
    | Descheduling
    | MigrationPlan
    | Migration
)
KINDS: tuple[str, ...] = tuple(cls.kind for cls in get_args(Object))
# A source can create objects of these kinds, but only the ledger changes or deletes them.
LEDGER_KINDS = frozenset({Reservation.kind, Commitment.kind, Quota.kind})


# Format version 1 has neither these kinds nor claims.
RESOURCE_KINDS = frozenset({Provider.kind, Topology.kind})


def needs_format_2(obj: Object) -> bool:
    """Whether a release that reads only version 1 would decide wrongly with this object."""
    if isinstance(obj, Reservation | Vm):
        return obj.claim is not None
    if isinstance(obj, MigrationPlan | Migration):
        return True
    return obj.kind in RESOURCE_KINDS or (isinstance(obj, PipelineSpec) and obj.default)


def key_of(obj: Object) -> str:
    return f"{obj.kind}/{obj.name}"


class Change(NamedTuple):
    """One object written or deleted. `before` makes it undoable."""

    before: Object | None
    after: Object | None
    reason: str = ""

    @property
    def subject(self) -> Object:
        subject = self.after or self.before
        if subject is None:
            raise ValueError("a change needs an object")
        return subject

    def inverse(self) -> "Change":
        return Change(self.after, self.before)


@dataclass(frozen=True, slots=True)
class SourceStatus:
    """What the journal knows of one source of objects."""

    name: str
    inventory: bool = True  # False for the pipelines and settings.
    live: bool = False  # An API that follows the cloud, as opposed to a file.
    observed_at: float | None = None  # None until one observation has been applied whole.
    error: str = ""
    failing_since: float | None = None
    read_at: float | None = None  # A recent time at which a live source was read.


@dataclass(frozen=True, slots=True)
class SourceChange:
    """A source's new status, and the digests of its changed objects. None means dropped."""

    name: str
    status: SourceStatus | None
    digests: Mapping[str, str | None] = field(default_factory=dict)
    status_before: SourceStatus | None = None
    digests_before: Mapping[str, str | None] = field(default_factory=dict)

    def inverse(self) -> "SourceChange":
        return SourceChange(
            self.name, self.status_before, self.digests_before, self.status, self.digests
        )


AnyChange = Change | SourceChange
