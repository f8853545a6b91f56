"""Compares Limes' list of commitments with Moorage's, and plans the changes to match it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pydantic import BaseModel

from moorage.model.errors import InvalidInputError
from moorage.model.ledger.commitment import (
    FINAL_STATES,
    STATES,
    Commitment,
    Terms,
    is_commitment_id,
)
from moorage.wire import limits
from moorage.wire.fields import Json, Label, Time, validated
from moorage.wire.liquid.catalog import Catalog
from moorage.wire.liquid.changes import Unsigned


class Listed(NamedTuple):
    project: str
    domain: str
    domain_name: str
    entry: Json


class _Entry(BaseModel):
    uuid: Label
    resource_name: Label
    availability_zone: Label
    amount: Unsigned
    status: Label = ""
    unit: Label = ""
    created_at: Time | None = None
    confirm_by: Time | None = None
    confirmed_at: Time | None = None
    expires_at: Time | None = None


@dataclass(slots=True)
class SyncPlan:
    applied: list[Terms] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # From an id to the reason.
    # Commitments that Limes does not list. They are kept.
    unlisted: list[str] = field(default_factory=list)


def plan_limes_sync(
    listing: Iterable[Listed],
    ours: Mapping[str, Commitment],
    catalog: Catalog,
    zones: set[str],
    now: float,
) -> SyncPlan:
    """Plan the sync. `ours` is keyed by uuid.

    No change in the plan may be rejected, because Limes has already promised it.
    """
    plan, seen = SyncPlan(), set()
    for listed in listing:
        if not str(listed.entry.get("resource_name")).startswith("hw_version_"):
            continue
        uuid = str(listed.entry.get("uuid"))[:100]
        seen.add(uuid)
        old = ours.get(uuid)
        try:
            terms = _terms(listed, old.requested if old else None, catalog, zones)
        except InvalidInputError as invalid:
            plan.skipped[uuid] = str(invalid)
            continue
        if old is None and terms.over(now):
            continue
        if old is None or old.void or replace(old.requested, allow_rejection=False) != terms:
            plan.applied.append(terms)
    ends = {uuid: one.goal.end for uuid, one in ours.items()}
    ends |= {terms.uuid: terms.end for terms in plan.applied}
    plan.deleted = sorted(uuid for uuid, end in ends.items() if end is not None and end < now)
    plan.applied = [terms for terms in plan.applied if terms.end is None or now <= terms.end]
    unlisted = ours.keys() - seen - set(plan.deleted)
    plan.unlisted = sorted(one for one in unlisted if ours[one].goal.state not in FINAL_STATES)
    return plan


def _terms(listed: Listed, old: Terms | None, catalog: Catalog, zones: set[str]) -> Terms:
    entry = validated(_Entry, listed.entry)
    resource = catalog.resources.get(entry.resource_name)
    if not is_commitment_id(entry.uuid):
        raise InvalidInputError("its id is malformed")
    if entry.status not in STATES:
        raise InvalidInputError(f"its state '{entry.status}' is unknown")
    if resource is None or resource.measure == "instances":
        raise InvalidInputError(f"{entry.resource_name} is no flavor group's RAM or cores")
    if (entry.unit or "piece") != resource.unit:
        raise InvalidInputError(f"its unit is '{entry.unit}', and ours is '{resource.unit}'")
    if old and old.zone != entry.availability_zone:
        raise InvalidInputError(f"its zone changed from {old.zone} to {entry.availability_zone}")
    if old is None and entry.availability_zone not in zones:
        raise InvalidInputError(f"this scope has no host in {entry.availability_zone}")
    if resource.committed(entry.amount) > limits.QUANTITY:
        raise InvalidInputError("its amount is too large")
    start = entry.confirm_by or entry.confirmed_at or entry.created_at
    return Terms(
        uuid=entry.uuid,
        project=listed.project,
        domain=listed.domain,
        domain_name=listed.domain_name,
        zone=entry.availability_zone,
        group=resource.group.name,
        resource_type=resource.commitment_type,
        amount=resource.committed(entry.amount),
        state=entry.status,
        # Keep the stored dates. They differ from Limes' by the duration of a call, which should not
        # count as a change.
        start=old.start if old and old.state == entry.status else start,
        end=entry.expires_at or None,
        confirmed_at=(old.confirmed_at if old else None) or entry.confirmed_at,
    )
