"""CommittedResource and ProjectQuota objects."""

from typing import Annotated

from pydantic import Field

from moorage.model.ledger.commitment import Commitment, Quota, Terms
from moorage.wire.fields import Items, Json, Map, Time, without_empty
from moorage.wire.objects.common import (
    CORTEX,
    NO_RESOURCES,
    Document,
    Part,
    ResourceMap,
    Status,
    document,
    dump_ready,
    dump_resources,
    dump_time,
)
from moorage.wire.quantity import Quantity, format_quantity

Counts = Map[str, Annotated[int, Field(ge=-(2**63), lt=2**63)]]


class CommittedResourceSpec(Part):
    commitment_uuid: str = ""
    project_id: str = ""
    domain_id: str = ""
    domain_name: str = ""
    availability_zone: str = ""
    flavor_group_name: str = ""
    resource_type: str = ""
    amount: Quantity = 0
    state: str = ""
    start_time: Time | None = None
    end_time: Time | None = None
    confirmed_at: Time | None = None
    allow_rejection: bool = False

    def terms(self) -> Terms:
        return Terms(
            uuid=self.commitment_uuid,
            project=self.project_id,
            domain=self.domain_id,
            zone=self.availability_zone,
            group=self.flavor_group_name,
            resource_type=self.resource_type,
            amount=self.amount,
            state=self.state,
            start=self.start_time,
            end=self.end_time,
            confirmed_at=self.confirmed_at,
            allow_rejection=self.allow_rejection,
            domain_name=self.domain_name,
        )


class CommittedResourceStatus(Status):
    accepted_spec: CommittedResourceSpec | None = None
    accepted_at: Time | None = None
    assigned_instances: Items[str] = ()
    used_resources: ResourceMap = NO_RESOURCES
    last_usage_reconcile_at: Time | None = None
    failed_attempts: int = Field(0, ge=0, lt=2**31)
    next_attempt_at: Time | None = None


class CommittedResource(Document):
    spec: CommittedResourceSpec = CommittedResourceSpec()
    status: CommittedResourceStatus = CommittedResourceStatus()

    def value(self) -> Commitment:
        status = self.status
        return Commitment(
            name=self.metadata.name,
            requested=self.spec.terms(),
            accepted=status.accepted_spec.terms() if status.accepted_spec else None,
            accepted_at=status.accepted_at,
            assigned_instances=status.assigned_instances,
            used=status.used_resources.resources(),
            condition=status.condition(),
            counted_at=status.last_usage_reconcile_at,
            failures=status.failed_attempts,
            retry_at=status.next_attempt_at,
        )


def dump_terms(terms: Terms) -> Json:
    return without_empty(
        commitmentUUID=terms.uuid,
        schedulingDomain="nova",
        projectID=terms.project,
        domainID=terms.domain,
        domainName=terms.domain_name,
        availabilityZone=terms.zone,
        flavorGroupName=terms.group,
        resourceType=terms.resource_type,
        amount=format_quantity(terms.amount),
        state=terms.state,
        startTime=dump_time(terms.start),
        endTime=dump_time(terms.end),
        confirmedAt=dump_time(terms.confirmed_at),
        allowRejection=terms.allow_rejection,
    )


def dump_commitment(commitment: Commitment) -> Json:
    status = without_empty(
        acceptedSpec=commitment.accepted and dump_terms(commitment.accepted),
        acceptedAt=dump_time(commitment.accepted_at),
        assignedInstances=list(commitment.assigned_instances),
        usedResources=dump_resources(commitment.used),
        lastUsageReconcileAt=dump_time(commitment.counted_at),
        failedAttempts=commitment.failures,
        nextAttemptAt=dump_time(commitment.retry_at),
        conditions=dump_ready(commitment.condition),
    )
    return document(CORTEX, commitment, dump_terms(commitment.requested), status)


class ProjectQuotaSpec(Part):
    project_id: str = ""
    project_name: str = ""
    domain_id: str = ""
    domain_name: str = ""
    availability_zone: str = ""
    quota: Counts = Field(default_factory=dict)


class ProjectQuotaStatus(Part):
    total_usage: Counts = Field(default_factory=dict)
    payg_usage: Counts = Field(default_factory=dict)
    last_reconcile_at: Time | None = None


class ProjectQuota(Document):
    spec: ProjectQuotaSpec = ProjectQuotaSpec()
    status: ProjectQuotaStatus = ProjectQuotaStatus()

    def value(self) -> Quota:
        spec = self.spec
        return Quota(
            name=self.metadata.name,
            project=spec.project_id,
            project_name=spec.project_name,
            domain=spec.domain_id,
            domain_name=spec.domain_name,
            zone=spec.availability_zone,
            limits=spec.quota,
            total_usage=self.status.total_usage,
            payg_usage=self.status.payg_usage,
            counted_at=self.status.last_reconcile_at,
        )


def dump_quota(quota: Quota) -> Json:
    spec = without_empty(
        projectID=quota.project,
        projectName=quota.project_name,
        domainID=quota.domain,
        domainName=quota.domain_name,
        availabilityZone=quota.zone,
        quota=dict(quota.limits),
    )
    status = without_empty(
        totalUsage=dict(quota.total_usage),
        paygUsage=dict(quota.payg_usage),
        lastReconcileAt=dump_time(quota.counted_at),
    )
    return document(CORTEX, quota, spec, status)
