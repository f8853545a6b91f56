"""Events that ask for a change to the ledger. The leader checks each, and may decline it."""

from dataclasses import dataclass

from moorage.model.descheduling import Phase
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.ledger.commitment import Quota, Terms
from moorage.model.migration import MigrationPlan, MovePhase, PlannedMove, PlanPhase
from moorage.model.resources import Resources


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
    deadline: float | None = None


@dataclass(frozen=True, slots=True)
class ChangeCommitments(Proposal):
    """All or nothing. A uuid in both lists is released first and then taken anew."""

    applied: tuple[Terms, ...] = ()
    deleted: tuple[str, ...] = ()
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class ReplaceQuota(Proposal):
    project: str
    quotas: tuple[Quota, ...] = ()


@dataclass(frozen=True, slots=True)
class ReportCapacity(Proposal):
    """The complete set of capacity records, as of `at`."""

    at: float
    records: tuple[GroupCapacity, ...] = ()


@dataclass(frozen=True, slots=True)
class Review(Proposal):
    """Reconcile these objects. The event names no outcome, so it is never out of date."""

    commitments: tuple[str, ...] = ()  # Uuids.
    instances: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    failovers: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class EvictSlot(Proposal):
    slot: str
    host: str


@dataclass(frozen=True, slots=True)
class JoinFailover(Proposal):
    """Cover a VM with this reservation, which is made if it does not exist."""

    instance: str
    reservation: str
    host: str
    size: Resources
    group: str
    needed: int  # How many the VM needs in all, so that a second controller adds none.


@dataclass(frozen=True, slots=True)
class AcknowledgeFailover(Proposal):
    """The outcome of revalidating the version of a reservation that `last_changed` names."""

    reservation: str
    last_changed: float | None = None
    failing: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Deschedule(Proposal):
    """Move a VM's Descheduling on from the phase that the sender saw. None means no record."""

    instance: str
    seen: Phase | None
    phase: Phase | None
    host: str = ""  # Where the VM is.
    code: str = ""
    message: str = ""
    most_migrating: int = 1


@dataclass(frozen=True, slots=True)
class SubmitPlan(Proposal):
    plan: MigrationPlan
    moves: tuple[PlannedMove, ...] = ()


@dataclass(frozen=True, slots=True)
class ChangePlan(Proposal):
    """No phase deletes the plan. `steps` is the plan's, as the sender saw it."""

    plan: str
    phase: PlanPhase | None
    message: str = ""
    steps: int | None = None


@dataclass(frozen=True, slots=True)
class RevisePlan(Proposal):
    """Replace the moves that have not started."""

    plan: str
    moves: tuple[PlannedMove, ...]
    message: str = ""
    steps: int | None = None


@dataclass(frozen=True, slots=True)
class ChangeMigration(Proposal):
    plan: str
    number: int
    instance: str
    seen: MovePhase
    phase: MovePhase
    message: str = ""
    host: str = ""  # Where Nova has the VM, if it is at rest.


@dataclass(frozen=True, slots=True)
class RelocateReservations(Proposal):
    hosts: tuple[str, ...]
