"""The capacity and usage reports."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pydantic import Field

from moorage.engine.objects.store import ObjectStore
from moorage.model.errors import UnavailableError
from moorage.model.inventory.flavor import VIDEO_RAM, Flavor
from moorage.model.inventory.flavor_group import billed_gib
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.ledger.commitment import Quota
from moorage.model.resources import GIB, MIB
from moorage.reservations.running import Running, running_in
from moorage.wire.fields import Few, Json, Label
from moorage.wire.liquid.catalog import Catalog, Resource
from moorage.wire.objects.common import Part

NO_QUOTA = -1


class ReportRequest(Part):
    all_azs: Few[Label] | None = Field(None, alias="allAZs")


def capacity_report(
    catalog: Catalog,
    records: Collection[GroupCapacity],
    zones: Sequence[str],
    served: Collection[str],
    now: float,
) -> Json:
    """The capacity report. Raises UnavailableError if a needed record is unready or missing."""
    by_key = {(record.group, record.zone): record for record in records}
    resources = {}
    for name, resource in catalog.resources.items():
        if not resource.options.has_capacity:
            continue
        per_zone = {}
        for zone in zones:
            record = by_key.get((resource.group.name, zone))
            if (record or zone in served) and not (record and record.ready(now)):
                where = f"flavor group {resource.group.name} in {zone}"
                raise UnavailableError(f"the capacity of {where} is not ready: {_why(record)}")
            per_zone[zone] = _capacity(resource, record) if record else {"capacity": 0}
        resources[name] = {"perAZ": per_zone}
    return {"infoVersion": catalog.version, "resources": resources}


def _why(record: GroupCapacity | None) -> str:
    failure = record.condition.message if record and record.condition else ""
    return failure or "there is no recent figure; is `moorage controllers` running?"


def _capacity(resource: Resource, record: GroupCapacity) -> Json:
    used, free, unit = {
        "instances": (record.running_instances, record.exclusive_slots, 1),
        "cores": (record.running.cpu, record.exclusive.cpu, 1),
        "ram": (record.running.memory, record.exclusive.memory, resource.scale * GIB),
    }[resource.measure]
    return {"capacity": (used + free) // unit, "usage": used // unit}


class ProjectFacts(NamedTuple):
    """The data for one project's usage report, copied from the state at one moment."""

    vms: Sequence[Running]
    flavors: Mapping[str, Flavor]
    quotas: Mapping[str, Quota]  # By zone.
    paid_by: Mapping[str, str]  # From a VM to its commitment.

    @classmethod
    def of(cls, objects: ObjectStore, project: str) -> "ProjectFacts":
        commitments = objects.index.commitments_of[project].values()
        return cls(
            list(running_in(objects, project)),
            dict(objects.flavors),
            {quota.zone: quota for quota in objects.index.quotas_of[project].values()},
            {vm: one.uuid for one in commitments for vm in one.assigned_instances},
        )


def usage_report(catalog: Catalog, facts: ProjectFacts, zones: Sequence[str]) -> Json:
    by_key: dict[tuple[str, str], list[Running]] = {}
    for vm in sorted(facts.vms):
        by_key.setdefault((vm.group, vm.zone), []).append(vm)
    resources = {}
    for name, resource in catalog.resources.items():
        per_zone = {}
        for zone in zones:
            vms = by_key.get((resource.group.name, zone), [])
            figures: Json = {"usage": _usage(resource, vms)}
            if resource.options.has_quota:
                limit = facts.quotas[zone].limits.get(name) if zone in facts.quotas else None
                figures["quota"] = NO_QUOTA if limit is None else limit // resource.scale
            if resource.measure == "instances" and vms:
                figures["subresources"] = [_subresource(vm, facts) for vm in vms]
            per_zone[zone] = figures
        resources[name] = {"forbidden": False, "perAZ": per_zone}
    return {"infoVersion": catalog.version, "resources": resources}


def _usage(resource: Resource, vms: Sequence[Running]) -> int:
    if resource.measure == "ram":
        return sum(billed_gib(vm.size.memory) for vm in vms) // resource.scale
    return sum(math.ceil(vm.size.cpu) for vm in vms) if resource.measure == "cores" else len(vms)


def _subresource(vm: Running, facts: ProjectFacts) -> Json:
    known = facts.flavors.get(vm.flavor)
    flavor: Json = {
        "name": vm.flavor,
        "vcpu": math.ceil(vm.size.cpu),
        "ram_mib": vm.size.memory // MIB,
        "disk_gib": known.disk_gb if known else 0,
    }
    video = known.extra_specs.get(VIDEO_RAM, "") if known else ""
    if video.isascii() and video.isdigit() and len(video) < 10:
        flavor["video_ram_mib"] = int(video)
    # The ledger does not keep a VM's display name, power state or image.
    unknown = {"status": "UNKNOWN", "os_type": "unknown"}
    attributes = {**unknown, "commitment_id": facts.paid_by.get(vm.name), "flavor": flavor}
    return {"id": vm.name, "name": vm.name, "attributes": attributes}
