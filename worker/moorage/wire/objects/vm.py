"""Flavor and VirtualMachine objects."""

import sys
from typing import Any

from pydantic import Field, model_validator

from moorage.model.inventory import flavor as flavors
from moorage.model.ledger.vm import ResizeSource, Vm, resting_state, shared_facts
from moorage.wire import limits
from moorage.wire.fields import Items, Json, Label, Text, Time, without_empty
from moorage.wire.objects.claim import Claim, claim_of, dump_claim
from moorage.wire.objects.common import (
    MOORAGE,
    Document,
    Metadata,
    Part,
    ResourceMap,
    document,
    dump_resources,
    dump_time,
)
from moorage.wire.objects.profile import FlavorSpec, Profile, dump_flavor_spec, dump_profile
from moorage.wire.quick_reader import QuickReader

__all__ = ["Flavor", "FlavorSpec", "VirtualMachine", "dump_flavor", "dump_vm"]


class Flavor(Document):
    spec: FlavorSpec

    def value(self) -> flavors.Flavor:
        return self.spec.flavor(self.metadata.name)


def dump_flavor(flavor: flavors.Flavor) -> Json:
    return document(MOORAGE, flavor, dump_flavor_spec(flavor))


class VirtualMachineSpec(Part):
    host: Label = ""
    display_name: Text = Field("", description="The server's name. `metadata.name` is its id.")
    project: Label = ""
    flavor: Label = ""
    group: Label = Field("", description="The id of its server group.")
    resources: ResourceMap | None = Field(None, description="Its size; the flavor's if absent.")
    profile: Profile | None = Field(None, description="If absent, its flavor says what it needs.")
    availability_zone: Label = Field("", description="The zone that it was asked to be in.")
    group_policy: Label = Field("", description="Its server group's, if it has no profile.")
    max_server_per_host: int = Field(1, ge=1, le=limits.LIST_LENGTH)

    @model_validator(mode="before")
    @classmethod
    def _with_flat_group(cls, fields: Any) -> Any:
        """Also accept a group in the form that a request uses."""
        if not (isinstance(fields, dict) and isinstance(group := fields.get("group"), dict)):
            return fields
        limit = group.get("max_server_per_host") or 1
        stated = {"groupPolicy": group.get("policy") or "", "maxServerPerHost": limit}
        return stated | fields | {"group": group.get("id", "")}


class ResizeSourceStatus(Part):
    host: str
    resources: ResourceMap
    seen: bool = False
    claim: Claim | None = None


class VirtualMachineStatus(Part):
    since: Time | None = None
    reported_at: Time | None = None
    seen: bool = False
    origins: Items[str] = ()
    resize_source: ResizeSourceStatus | None = None
    counted: ResourceMap | None = None
    flavor_group: str = ""
    created_at: Time | None = None
    arriving: bool = False
    state: Label = Field(
        "", description="Its status in Nova, such as SHUTOFF, if it is not running."
    )
    claim: Claim | None = None


class VirtualMachine(Document):
    spec: VirtualMachineSpec
    status: VirtualMachineStatus = VirtualMachineStatus()

    def value(self) -> Vm:
        spec, status, source = self.spec, self.status, self.status.resize_source
        return Vm(
            name=sys.intern(self.metadata.name),
            host=sys.intern(spec.host),
            size=spec.resources.resources() if spec.resources else None,
            flavor=sys.intern(spec.flavor),
            project=sys.intern(spec.project),
            group=spec.group,
            since=status.since,
            reported_at=status.reported_at,
            listed_by_host=status.seen,
            previous_hosts=status.origins,
            source=ResizeSource(
                source.host, source.resources.resources(), source.seen, claim_of(source.claim)
            )
            if source
            else None,
            size_in_allocation=status.counted.resources() if status.counted else None,
            flavor_group=sys.intern(status.flavor_group),
            created=status.created_at,
            arriving=status.arriving,
            profile=spec.profile.value(spec.flavor) if spec.profile else None,
            claim=claim_of(status.claim, spec.resources),
            server=shared_facts(
                spec.availability_zone,
                resting_state(status.state),
                spec.group_policy.lower(),
                spec.max_server_per_host,
            ),
            display_name=spec.display_name,
        )


QUICK = QuickReader(
    VirtualMachine,
    (Metadata, VirtualMachineSpec, VirtualMachineStatus),
    shared=(ResourceMap, Profile),
)


def dump_vm(vm: Vm) -> Json:
    source = vm.source
    spec = without_empty(
        host=vm.host,
        displayName=vm.display_name,
        project=vm.project,
        flavor=vm.flavor,
        group=vm.group,
        resources=vm.size and dump_resources(vm.size),
        profile=vm.profile and dump_profile(vm.profile),
        availabilityZone=vm.server.zone,
        groupPolicy=vm.server.group_policy,
        maxServerPerHost=vm.server.group_limit > 1 and vm.server.group_limit,
    )
    status = without_empty(
        since=dump_time(vm.since),
        reportedAt=dump_time(vm.reported_at),
        seen=vm.listed_by_host,
        origins=list(vm.previous_hosts),
        resizeSource=source
        and {
            "host": source.host,
            "resources": dump_resources(source.size),
            "seen": source.listed_by_host,
            **without_empty(claim=source.claim and dump_claim(source.claim)),
        },
        counted=vm.size_in_allocation and dump_resources(vm.size_in_allocation),
        flavorGroup=vm.flavor_group,
        createdAt=dump_time(vm.created),
        arriving=vm.arriving,
        state=vm.server.state,
        claim=vm.claim and dump_claim(vm.claim),
    )
    return document(MOORAGE, vm, spec, status)
