"""Converts Limes' requests to change commitments and quota into Moorage's events."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from moorage.model.errors import InvalidInputError, MoorageError
from moorage.model.ledger.commitment import (
    ACTIVE_STATES,
    STATES,
    Quota,
    Terms,
    is_commitment_id,
    quota_name,
)
from moorage.model.proposals import ChangeCommitments, ReplaceQuota
from moorage.model.text import unknown_text
from moorage.wire import limits
from moorage.wire.fields import Few, Label, Map, Name, Text, Time
from moorage.wire.liquid.catalog import Catalog, Resource
from moorage.wire.objects.common import Part

Unsigned = Annotated[int, Field(ge=0, lt=2**64, strict=True)]
_LARGEST_QUOTA = 2**63 - 1


class BatchRejectedError(MoorageError):
    """A well-formed batch that cannot be honoured. Limes gets the reason with status 200."""


class Domain(Part):
    uuid: Label = ""
    name: Label = ""


class ProjectMetadata(Domain):
    domain: Domain = Domain()


class CommitmentChange(Part):
    uuid: Text = ""
    old_status: Label | None = None
    new_status: Label | None = None
    amount: Unsigned = 0
    confirm_by: Time | None = None
    expires_at: Time | None = None
    old_expires_at: Time | None = None


class ResourceChanges(Part):
    total_confirmed_before: Unsigned = 0
    total_confirmed_after: Unsigned = 0
    total_guaranteed_before: Unsigned = 0
    total_guaranteed_after: Unsigned = 0
    commitments: Few[CommitmentChange] = Field([])

    def growth(self) -> dict[str, int]:
        return {
            "confirmed": self.total_confirmed_after - self.total_confirmed_before,
            "guaranteed": self.total_guaranteed_after - self.total_guaranteed_before,
        }

    def needs_confirmation(self) -> bool:
        """Whether Moorage may reject this change.

        It may not if the totals stay the same, or if they change only in ways that were agreed at
        confirmation: a commitment ends, or goes from guaranteed to confirmed.
        """
        if any(one.new_status in ACTIVE_STATES and one.old_expires_at for one in self.commitments):
            return True
        agreed = dict.fromkeys(ACTIVE_STATES, 0)
        for one in self.commitments:
            if one.old_status in agreed and one.new_status in {"expired", None}:
                agreed[one.old_status] -= one.amount
            elif (one.old_status, one.new_status) == ("guaranteed", "confirmed"):
                agreed["guaranteed"] -= one.amount
                agreed["confirmed"] += one.amount
        return any(self.growth().values()) and self.growth() != agreed


class ProjectChanges(Part):
    project_metadata: ProjectMetadata = ProjectMetadata()
    by_resource: Map[Label, ResourceChanges] = Field({})


class ChangeRequest(Part):
    az: Name
    dry_run: bool = False
    info_version: int = 0
    by_project: Map[Name, ProjectChanges] = Field({})

    def each(self) -> Iterator[tuple[str, str, ResourceChanges]]:
        for project, changes in sorted(self.by_project.items()):
            for name, change in sorted(changes.by_resource.items()):
                yield project, name, change

    def needs_confirmation(self) -> bool:
        return self.dry_run or any(change.needs_confirmation() for _, _, change in self.each())

    def batch(self, catalog: Catalog, known: Mapping[str, Terms], now: float) -> ChangeCommitments:
        """Build the event. `known` has the current terms by uuid. Raises BatchRejectedError."""
        if self.dry_run:
            return self._dry_run(catalog)
        applied, deleted, rejectable = [], [], self.needs_confirmation()
        for project, name, change in self.each():
            resource = _resource(catalog, name)
            if not resource.takes_commitments:
                raise BatchRejectedError(f"resource {name} does not handle commitments")
            for one in change.commitments:
                _check(one)
                if one.new_status is None:
                    deleted.append(one.uuid)
                    continue
                # A commitment without a date starts now. One that has already started keeps its
                # date, so that a repeated request changes nothing.
                old = known.get(one.uuid)
                started = old if old and old.state in ACTIVE_STATES else None
                confirmed_at = (old and old.confirmed_at) or now
                terms = self._terms(
                    project,
                    resource,
                    one.amount,
                    uuid=one.uuid,
                    state=one.new_status,
                    start=one.confirm_by or (started.start if started else now),
                    end=one.expires_at,
                    confirmed_at=confirmed_at if one.new_status == "confirmed" else None,
                    allow_rejection=rejectable,
                )
                applied.append(terms)
        return ChangeCommitments(tuple(applied), tuple(deleted))

    def _dry_run(self, catalog: Catalog) -> ChangeCommitments:
        growth: Counter[str] = Counter()
        for _, name, change in self.each():
            growth[name] += sum(change.growth().values())
        applied = []
        for number, name in enumerate(sorted(growth)):
            resource = _resource(catalog, name)
            if growth[name] > 0 and resource.takes_commitments and resource.options.handles_dry_run:
                terms = self._terms(
                    min(self.by_project),
                    resource,
                    growth[name],
                    uuid=f"dry-run-{number}",
                    state="confirmed",
                    allow_rejection=True,
                )
                applied.append(terms)
        return ChangeCommitments(tuple(applied), dry_run=True)

    def _terms(self, project: str, resource: Resource, amount: int, **rest: Any) -> Terms:
        if resource.committed(amount) > limits.QUANTITY:
            raise BatchRejectedError(f"an amount of {amount:,} is more than any cloud has")
        domain = self.by_project[project].project_metadata.domain
        return Terms(
            project=project,
            domain=domain.uuid,
            domain_name=domain.name,
            zone=self.az,
            group=resource.group.name,
            resource_type=resource.commitment_type,
            amount=resource.committed(amount),
            **rest,
        )


def _resource(catalog: Catalog, name: str) -> Resource:
    if name not in catalog.resources:
        raise BatchRejectedError(unknown_text("resource", name, catalog.resources))
    return catalog.resources[name]


def _check(change: CommitmentChange) -> None:
    if not is_commitment_id(change.uuid):
        text = f"commitment id '{change.uuid[:50]}' must be 6 to 40 letters, digits or hyphens"
        raise BatchRejectedError(text)
    if change.new_status is not None and change.new_status not in STATES:
        raise BatchRejectedError(unknown_text("status", change.new_status, STATES))


class ZoneQuota(Part):
    quota: Annotated[int, Field(ge=0, le=_LARGEST_QUOTA, strict=True)] = 0


class ResourceQuota(Part):
    per_az: Map[Label, ZoneQuota] = Field({}, alias="perAZ")


class QuotaRequest(Part):
    resources: Map[Label, ResourceQuota] = Field({})
    project_metadata: ProjectMetadata = ProjectMetadata()

    def event(self, project: str, catalog: Catalog, zones: Collection[str]) -> ReplaceQuota:
        about = self.project_metadata
        if about.uuid not in {"", project}:
            raise InvalidInputError(
                "names another project than the path", "projectMetadata", "uuid"
            )
        by_zone: dict[str, dict[str, int]] = {}
        for name, given in sorted(self.resources.items()):
            scale = catalog.resources[name].scale if name in catalog.resources else 1
            for zone, value in given.per_az.items():
                if value.quota * scale > _LARGEST_QUOTA:
                    raise InvalidInputError("is too large", "resources", name, "perAZ", zone)
                if zone in zones:
                    by_zone.setdefault(zone, {})[name] = value.quota * scale
        owner = (project, about.name, about.domain.uuid, about.domain.name)
        quotas = (Quota(quota_name(project, z), *owner, z, by_zone[z]) for z in sorted(by_zone))
        return ReplaceQuota(project, tuple(quotas))
