"""The events by which controllers, Limes and people ask for changes to the ledger."""

import math
from typing import Annotated, Any, TypeVar

from pydantic import Field

from moorage.model import proposals as model
from moorage.model.descheduling import Phase
from moorage.model.errors import InvalidInputError
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.ledger.commitment import COMMITMENT_ID, Quota
from moorage.model.resources import MIB, Resources, whole_mib
from moorage.wire.events.base import Event, Proposal
from moorage.wire.events.plans import PLAN_EVENTS, plan_event_fields
from moorage.wire.fields import (
    Few,
    Json,
    Label,
    Many,
    MemoryMb,
    Name,
    Text,
    Time,
    Vcpus,
    without_empty,
)
from moorage.wire.objects import dump_object, read_object
from moorage.wire.objects.commitment import CommittedResourceSpec, dump_terms
from moorage.wire.objects.common import dump_time

T = TypeVar("T", Quota, GroupCapacity)
CommitmentId = Annotated[str, Field(pattern=f"^{COMMITMENT_ID}$")]
PhaseName = Annotated[Phase, Field(strict=False)]


class CommitmentTerms(CommittedResourceSpec):
    commitment_uuid: CommitmentId


class CommitmentsChanged(Proposal):
    """A batch that is applied whole or not at all. Releases come first."""

    applied: Few[CommitmentTerms] = Field([], description="The specs of CommittedResources.")
    deleted: Few[Name] = Field([], description="Commitments' uuids.")
    dry_run: bool = False

    def value(self) -> model.ChangeCommitments:
        applied = tuple(spec.terms() for spec in self.applied)
        return model.ChangeCommitments(
            applied, tuple(self.deleted), self.dry_run, deadline=self.deadline
        )


class QuotaReplaced(Proposal):
    """A project's whole quota. Zones that are left out lose their record."""

    project: Name
    items: Few[dict[str, Any]] = Field([], description="ProjectQuota objects.")

    def value(self) -> model.ReplaceQuota:
        return model.ReplaceQuota(self.project, _read(Quota, self.items), deadline=self.deadline)


class CapacityReported(Proposal):
    """All FlavorGroupCapacity objects. Those that are left out are deleted."""

    at: Time
    items: Many[dict[str, Any]] = Field([])

    def value(self) -> model.ReportCapacity:
        records = _read(GroupCapacity, self.items)
        return model.ReportCapacity(self.at, records, deadline=self.deadline)


class LedgerReviewed(Proposal):
    """Have the leader reconcile these objects."""

    commitments: Few[Name] = Field([], description="Uuids: place missing slots, drop orphans.")
    instances: Few[Name] = Field([], description="Compare their slots with the inventory.")
    projects: Few[Name] = Field([], description="Count their usage and billing assignment.")
    failovers: Few[Name] = Field([], description="Remove members that are gone or unsafe.")
    slots: Few[Name] = Field([], description="Place evicted slots that are of no commitment.")

    def value(self) -> model.Review:
        return model.Review(
            tuple(self.commitments),
            tuple(self.instances),
            tuple(self.projects),
            tuple(self.failovers),
            tuple(self.slots),
            deadline=self.deadline,
        )


class SlotEvicted(Proposal):
    """Move a slot off a host, if the host is oversubscribed and this slot is the one to go."""

    slot: Name
    host: Name

    def value(self) -> model.EvictSlot:
        return model.EvictSlot(self.slot, self.host, deadline=self.deadline)


class FailoverJoined(Proposal):
    """Cover a VM with a failover reservation, which is made if it does not exist."""

    instance: Name
    reservation: Name
    host: Name
    vcpus: Vcpus
    memory_mb: MemoryMb
    resource_group: Label = ""
    needed: int = Field(ge=1, le=10, description="Rejected if the VM has as many already.")

    def value(self) -> model.JoinFailover:
        return model.JoinFailover(
            self.instance,
            self.reservation,
            self.host,
            Resources(self.vcpus, self.memory_mb * MIB),
            self.resource_group,
            self.needed,
            deadline=self.deadline,
        )


class FailoverAcknowledged(Proposal):
    """The outcome of checking that each member could be evacuated into the reservation."""

    reservation: Name
    last_changed: Time | None = Field(None, description="Of the version that was checked.")
    failing: Many[Name] = Field([])

    def value(self) -> model.AcknowledgeFailover:
        return model.AcknowledgeFailover(
            self.reservation, self.last_changed, tuple(self.failing), deadline=self.deadline
        )


class DeschedulingChanged(Proposal):
    """Record that a VM should leave its host, or how far that has come."""

    instance: Name
    seen: PhaseName | None = Field(None, description="Rejected if it has another phase by now.")
    phase: PhaseName | None = Field(None, description="Absent to delete the record.")
    host: Label = ""
    code: Label = ""
    message: Text = ""
    most_migrating: int = Field(1, ge=1, description="Rejected if as many are migrating.")

    def value(self) -> model.Deschedule:
        return model.Deschedule(
            self.instance,
            self.seen,
            self.phase,
            self.host,
            self.code,
            self.message,
            self.most_migrating,
            deadline=self.deadline,
        )


PROPOSALS: dict[str, type[Event]] = {
    "commitments.changed": CommitmentsChanged,
    "quota.replaced": QuotaReplaced,
    "capacity.reported": CapacityReported,
    "ledger.reviewed": LedgerReviewed,
    "slot.evicted": SlotEvicted,
    "failover.joined": FailoverJoined,
    "failover.acknowledged": FailoverAcknowledged,
    "descheduling.changed": DeschedulingChanged,
    **PLAN_EVENTS,
}


def dump_proposal(proposal: model.Proposal) -> Json:
    return without_empty(**_fields(proposal), deadline=dump_time(proposal.deadline))


def _fields(proposal: model.Proposal) -> Json:
    match proposal:
        case model.ChangeCommitments(applied, deleted, dry_run):
            changes = {"applied": list(map(dump_terms, applied)), "deleted": list(deleted)}
            return {"type": "commitments.changed", **changes, "dry_run": dry_run}
        case model.ReplaceQuota(project, quotas):
            items = list(map(dump_object, quotas))
            return {"type": "quota.replaced", "project": project, "items": items}
        case model.ReportCapacity(at, records):
            items = list(map(dump_object, records))
            return {"type": "capacity.reported", "at": dump_time(at), "items": items}
        case model.Review():
            lists = ("commitments", "instances", "projects", "failovers", "slots")
            return {"type": "ledger.reviewed"} | {one: [*getattr(proposal, one)] for one in lists}
        case model.EvictSlot(slot, host):
            return {"type": "slot.evicted", "slot": slot, "host": host}
        case model.JoinFailover():
            return {
                "type": "failover.joined",
                "instance": proposal.instance,
                "reservation": proposal.reservation,
                "host": proposal.host,
                "vcpus": math.ceil(proposal.size.cpu),
                "memory_mb": whole_mib(proposal.size.memory),
                "resource_group": proposal.group,
                "needed": proposal.needed,
            }
        case model.AcknowledgeFailover(reservation, last_changed, failing):
            checked = {"last_changed": dump_time(last_changed), "failing": list(failing)}
            return {"type": "failover.acknowledged", "reservation": reservation, **checked}
        case model.Deschedule():
            names = DeschedulingChanged.model_fields.keys() - {"type", "deadline"}
            given = {name: getattr(proposal, name) for name in sorted(names)}
            return {"type": "descheduling.changed", **given}
    return plan_event_fields(proposal)


def _read(kind: type[T], items: list[Json]) -> tuple[T, ...]:
    objects = []
    for number, item in enumerate(items):
        try:
            objects.append(read_object(item, (kind.kind,)))
        except InvalidInputError as invalid:
            raise invalid.under("items", number) from None
    return tuple(obj for obj in objects if isinstance(obj, kind))
