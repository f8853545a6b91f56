"""Reservation objects: holds, slots and failover reservations."""

from typing import Any

from pydantic import Field

from moorage.model.inventory.cluster import POD_HOLD, PodHold
from moorage.model.ledger import reservation as model
from moorage.wire.fields import Items, Json, Label, Map, Time, without_empty
from moorage.wire.objects.claim import Claim, claim_of, dump_claim
from moorage.wire.objects.common import (
    CORTEX,
    NO_RESOURCES,
    Document,
    Metadata,
    Part,
    Quantities,
    ResourceMap,
    Status,
    StatusCondition,
    Words,
    document,
    dump_ready,
    dump_resources,
    dump_time,
)
from moorage.wire.objects.profile import Profile, dump_profile
from moorage.wire.quantity import amounts_of, dump_amounts
from moorage.wire.quick_reader import QuickReader


class Allocation(Part):
    resources: ResourceMap = NO_RESOURCES
    creation_timestamp: Time | None = None


class SlotSpec(Part):
    project_id: str = ""
    resource_group: str = ""
    resource_name: str = ""
    commitment_uuid: str = ""
    domain_id: str = ""
    creator: str = ""
    allocations: Map[str, Allocation | None] = Field(default_factory=dict)


class FailoverSpec(Part):
    resource_group: str = ""


class HoldSpec(Part):
    # A hold becomes a VM record, so these fields have the same limits as a VirtualMachine's.
    vm_id: Label = ""
    project_id: Label = ""
    intent: str = ""
    flavor: Label = ""
    flavor_group: str = ""
    group: Label = ""
    request_id: str = ""
    origins: Items[str] = ()
    outside_inventory: bool = False
    from_nova: bool = False
    claimed_at: Time | None = None
    profile: Profile | None = None


class PodHoldSpec(Part):
    instance: str = ""
    namespace: str = ""
    pod: str = ""
    uid: str = ""
    requests: Quantities = Field(default_factory=dict)
    request_id: str = ""


class ReservationSpec(Part):
    type: str = ""
    availability_zone: str = ""
    resources: ResourceMap = NO_RESOURCES
    claim: Claim | None = Field(None, description="The providers, cells and devices that it takes.")
    start_time: Time | None = None
    end_time: Time | None = None
    target_host: Label = ""
    committed_resource_reservation: SlotSpec = SlotSpec()
    failover_reservation: FailoverSpec | None = None
    in_flight_reservation: HoldSpec = HoldSpec()
    pod_reservation: PodHoldSpec = PodHoldSpec()


class Members(Part):
    allocations: Words = Field(default_factory=dict)
    last_changed: Time | None = None
    acknowledged_at: Time | None = None


class ReservationStatus(Status):
    host: Label = ""
    committed_resource_reservation: Members = Members()
    failover_reservation: Members = Members()


class Reservation(Document):
    spec: ReservationSpec = ReservationSpec()
    status: ReservationStatus = ReservationStatus()

    def value(self) -> model.Reservation:
        spec, status = self.spec, self.status
        common: dict[str, Any] = {
            "name": self.metadata.name,
            "type": spec.type,
            "size": spec.resources.resources(),
            "target_host": spec.target_host,
            "host": status.host,
            "zone": spec.availability_zone,
            "start": spec.start_time,
            "end": spec.end_time,
            "condition": status.condition(),
            "claim": claim_of(spec.claim, spec.resources),
        }
        if spec.type == model.HOLD:
            return _hold(common, spec.in_flight_reservation)
        if spec.type == POD_HOLD:
            held = spec.pod_reservation
            common |= dict(held) | {"requests": amounts_of(held.requests)}
            return PodHold(**common)
        if spec.type == model.SLOT:
            return _slot(
                common, spec.committed_resource_reservation, status.committed_resource_reservation
            )
        if spec.type == model.FAILOVER:
            members = status.failover_reservation
            return model.Failover(
                **common,
                group=spec.failover_reservation.resource_group
                if spec.failover_reservation
                else None,
                protected=members.allocations,
                last_changed=members.last_changed,
                acknowledged_at=members.acknowledged_at,
            )
        return model.Reservation(**common)


QUICK = QuickReader(
    Reservation,
    (Metadata, ReservationSpec, ReservationStatus, HoldSpec, StatusCondition),
    shared=(ResourceMap, Profile),
)


def _hold(common: dict[str, Any], spec: HoldSpec) -> model.Hold:
    return model.Hold(
        **common,
        instance=spec.vm_id,
        project=spec.project_id,
        intent=spec.intent,
        flavor=spec.flavor,
        flavor_group=spec.flavor_group,
        group=spec.group,
        request_id=spec.request_id,
        previous_hosts=spec.origins,
        outside_inventory=spec.outside_inventory,
        from_nova=spec.from_nova,
        claimed_at=spec.claimed_at,
        profile=spec.profile.value(spec.flavor) if spec.profile else None,
    )


def _slot(common: dict[str, Any], spec: SlotSpec, members: Members) -> model.Slot:
    allocations = {vm: allocation or Allocation() for vm, allocation in spec.allocations.items()}
    return model.Slot(
        **common,
        project=spec.project_id,
        group=spec.resource_group,
        flavor=spec.resource_name,
        commitment=spec.commitment_uuid,
        domain=spec.domain_id,
        creator=spec.creator,
        assigned={
            vm: model.Assignment(allocation.resources.resources(), allocation.creation_timestamp)
            for vm, allocation in allocations.items()
        },
        seen_on=members.allocations,
    )


def dump_reservation(reservation: model.Reservation) -> Json:
    spec = without_empty(
        type=reservation.type,
        schedulingDomain="nova",
        availabilityZone=reservation.zone,
        resources=dump_resources(reservation.size),
        claim=reservation.claim and dump_claim(reservation.claim),
        startTime=dump_time(reservation.start),
        endTime=dump_time(reservation.end),
        targetHost=reservation.target_host,
    )
    status: Json = {"host": reservation.host} if reservation.host else {}
    if reservation.condition:
        status["conditions"] = dump_ready(reservation.condition)
    if isinstance(reservation, model.Hold):
        spec["inFlightReservation"] = _dump_hold(reservation)
    elif isinstance(reservation, PodHold):
        spec |= {"schedulingDomain": "pods", "podReservation": _dump_pod_hold(reservation)}
    elif isinstance(reservation, model.Slot):
        spec["committedResourceReservation"] = _dump_slot(reservation)
        status["committedResourceReservation"] = {"allocations": dict(reservation.seen_on)}
    elif isinstance(reservation, model.Failover):
        if reservation.group is not None:
            spec["failoverReservation"] = {"resourceGroup": reservation.group}
        status["failoverReservation"] = without_empty(
            allocations=dict(reservation.protected),
            lastChanged=dump_time(reservation.last_changed),
            acknowledgedAt=dump_time(reservation.acknowledged_at),
        )
    return document(CORTEX, reservation, spec, status)


def _dump_hold(hold: model.Hold) -> Json:
    return without_empty(
        vmID=hold.instance,
        projectID=hold.project,
        intent=hold.intent,
        flavor=hold.flavor,
        flavorGroup=hold.flavor_group,
        group=hold.group,
        requestID=hold.request_id,
        origins=list(hold.previous_hosts),
        outsideInventory=hold.outside_inventory,
        fromNova=hold.from_nova,
        claimedAt=dump_time(hold.claimed_at),
        profile=hold.profile and dump_profile(hold.profile),
    )


def _dump_pod_hold(hold: PodHold) -> Json:
    return without_empty(
        instance=hold.instance,
        namespace=hold.namespace,
        pod=hold.pod,
        uid=hold.uid,
        requests=dump_amounts(hold.requests),
        requestID=hold.request_id,
    )


def _dump_slot(slot: model.Slot) -> Json:
    return without_empty(
        projectID=slot.project,
        resourceGroup=slot.group,
        resourceName=slot.flavor,
        commitmentUUID=slot.commitment,
        domainID=slot.domain,
        creator=slot.creator,
        allocations={
            vm: without_empty(resources=dump_resources(size), creationTimestamp=dump_time(since))
            for vm, (size, since) in slot.assigned.items()
        },
    )
