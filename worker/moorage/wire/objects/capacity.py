"""FlavorGroupCapacity objects."""

from typing import Annotated

from pydantic import Field

from moorage.model.ledger.capacity import FlavorCapacity, GroupCapacity
from moorage.model.resources import Resources
from moorage.wire.fields import Items, Json, Time, without_empty
from moorage.wire.objects.common import (
    CORTEX,
    Document,
    Part,
    Status,
    document,
    dump_ready,
    dump_time,
)
from moorage.wire.quantity import Quantity, format_quantity

Count = Annotated[int, Field(ge=0, lt=2**63)]


class Room(Part):
    cores: Quantity = 0
    memory: Quantity = 0

    def resources(self) -> Resources:
        return Resources(self.cores, self.memory)


_NO_ROOM = Room.model_construct()


class FlavorFigures(Part):
    flavor_name: str
    total_capacity_vm_slots: Count = 0
    total_capacity_hosts: Count = 0
    placeable_vms: Count = 0
    placeable_hosts: Count = 0
    limited_by: str = Field(
        "", description="memory, cores, both, a resource class, numa, pci, or a filter's name."
    )
    explanation: str = ""
    warnings: Items[str] = Field((), description="What the count did not check.")


class FlavorGroupCapacitySpec(Part):
    flavor_group: str = ""
    availability_zone: str = ""


class FlavorGroupCapacityStatus(Status):
    flavors: Items[FlavorFigures] = ()
    smallest_flavor_name: str = ""
    total_capacity: Room = _NO_ROOM
    free_capacity: Room = _NO_ROOM
    exclusively_free_slots: Count = 0
    exclusively_free_capacity: Room = _NO_ROOM
    committed_capacity: Count = 0
    committed_capacity_bytes: Count = 0
    running_instances: Count = 0
    running_resources: Room = _NO_ROOM
    last_reconcile_at: Time | None = None
    valid_until: Time | None = Field(None, description="After this it counts as unready.")


class FlavorGroupCapacity(Document):
    spec: FlavorGroupCapacitySpec = FlavorGroupCapacitySpec()
    status: FlavorGroupCapacityStatus = FlavorGroupCapacityStatus()

    def value(self) -> GroupCapacity:
        status = self.status
        return GroupCapacity(
            name=self.metadata.name,
            group=self.spec.flavor_group,
            zone=self.spec.availability_zone,
            flavors=tuple(FlavorCapacity(*dict(one).values()) for one in status.flavors),
            smallest_flavor=status.smallest_flavor_name,
            total=status.total_capacity.resources(),
            free=status.free_capacity.resources(),
            exclusive_slots=status.exclusively_free_slots,
            exclusive=status.exclusively_free_capacity.resources(),
            committed_slots=status.committed_capacity,
            committed_bytes=status.committed_capacity_bytes,
            running_instances=status.running_instances,
            running=status.running_resources.resources(),
            computed_at=status.last_reconcile_at,
            valid_until=status.valid_until,
            condition=status.condition(),
        )


def dump_capacity(record: GroupCapacity) -> Json:
    status = {
        "flavors": list(map(_dump_flavor, record.flavors)),
        "smallestFlavorName": record.smallest_flavor,
        "totalCapacity": _dump_room(record.total),
        "freeCapacity": _dump_room(record.free),
        "exclusivelyFreeSlots": record.exclusive_slots,
        "exclusivelyFreeCapacity": _dump_room(record.exclusive),
        "committedCapacity": record.committed_slots,
        "committedCapacityBytes": record.committed_bytes,
        "runningInstances": record.running_instances,
        "runningResources": _dump_room(record.running),
    } | without_empty(
        lastReconcileAt=dump_time(record.computed_at),
        validUntil=dump_time(record.valid_until),
        conditions=dump_ready(record.condition),
    )
    spec = {"flavorGroup": record.group, "availabilityZone": record.zone}
    return document(CORTEX, record, spec, status)


def _dump_flavor(figures: FlavorCapacity) -> Json:
    return {
        "flavorName": figures.flavor,
        "totalCapacityVmSlots": figures.total_slots,
        "totalCapacityHosts": figures.total_hosts,
        "placeableVms": figures.placeable,
        "placeableHosts": figures.placeable_hosts,
        "limitedBy": figures.limited_by,
        "explanation": figures.explanation,
    } | without_empty(warnings=list(figures.warnings))


def _dump_room(room: Resources) -> Json:
    return {"cores": format_quantity(room.cpu), "memory": format_quantity(room.memory)}
