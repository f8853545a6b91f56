"""Our own events. Every typed event can be written as one, so the journal uses them."""

from typing import Any

from pydantic import Field

from moorage.model import events as model
from moorage.model.errors import InvalidInputError
from moorage.model.request import Intent
from moorage.model.resources import MIB, Resources
from moorage.model.text import unknown_text
from moorage.wire.events.base import Event as Event  # noqa: PLC0414
from moorage.wire.events.proposals import PROPOSALS, dump_proposal
from moorage.wire.events.topology import TopologyReported
from moorage.wire.fields import (
    Few,
    Json,
    Label,
    MemoryMb,
    Name,
    Time,
    Vcpus,
    validated,
    without_empty,
)
from moorage.wire.objects import FLEET_KINDS, dump_object, kind_of, name_of, read_object
from moorage.wire.objects.common import dump_time


class _SizedVm(Event):
    instance: Name
    vcpus: Vcpus | None = Field(None, description="With memory_mb; the hold's size if absent.")
    memory_mb: MemoryMb | None = None
    flavor: Label | None = None
    project: Label | None = None
    at: Time | None = Field(None, description="When it happened. Older events lose to newer ones.")

    def size(self) -> Resources | None:
        if (self.vcpus is None) != (self.memory_mb is None):
            raise InvalidInputError("is required", "memory_mb" if self.vcpus else "vcpus")
        if self.vcpus and self.memory_mb:
            return Resources(self.vcpus, self.memory_mb * MIB)
        return None


class VmArrived(_SizedVm):
    """The VM is on a host."""

    host: Label | None = Field(None, description="Optional when a resize is confirmed or reverted.")
    group: Label | None = None

    def value(self) -> model.Landed:
        how = model.Arrival(self.type)
        if not self.host and how not in {how.RESIZE_CONFIRMED, how.RESIZE_REVERTED}:
            raise InvalidInputError("is required", "host")
        names = self.flavor or "", self.project or "", self.group or ""
        return model.Landed(self.instance, self.host or "", how, self.size(), *names, self.at)


class VmLeft(Event):
    """The VM has left `host` for another or, without a host, was shelved."""

    instance: Name
    host: Label | None = None
    at: Time | None = None

    def value(self) -> model.Left:
        return model.Left(self.instance, self.host or "", self.at)


class VmDeleted(Event):
    instance: Name

    def value(self) -> model.Deleted:
        return model.Deleted(self.instance)


class HoldClaimed(_SizedVm):
    """Nova has claimed `host` for the VM, whose hold moves there if it is elsewhere."""

    host: Name
    request_id: Label | None = None
    intent: Intent | None = Field(None, strict=False, description="For a VM that has no hold.")

    def value(self) -> model.Claimed:
        names = self.intent.value if self.intent else "", self.flavor or "", self.project or ""
        return model.Claimed(
            self.instance, self.host, self.request_id or "", self.size(), *names, self.at
        )


class HoldReleased(Event):
    instance: Name
    host: Label | None = Field(None, description="Only the hold on this host.")
    request_id: Label | None = Field(None, description="Only the holds of this Nova request.")
    may_still_land: bool | None = Field(None, description="Remember its size and group for a day.")
    host_failed: bool | None = Field(None, description="Count a failure against `host`.")
    ending: model.Ending | None = Field(None, strict=False, description="How the request ended.")
    at: Time | None = Field(None, description="When the host failed, if that was not just now.")

    def value(self) -> model.Released:
        flags = bool(self.may_still_land), bool(self.host_failed)
        return model.Released(
            self.instance, self.host or "", self.request_id or "", *flags, self.ending, self.at
        )


class ServiceChanged(Event):
    host: Name
    disabled: bool | None = None
    forced_down: bool | None = None
    at: Time | None = None

    def value(self) -> model.ServiceChanged:
        return model.ServiceChanged(self.host, bool(self.disabled), bool(self.forced_down), self.at)


class ObjectChanged(Event):
    object: dict[str, Any] = Field(description="Any object that a fleet file may hold.")

    def value(self) -> model.ObjectApplied | model.ObjectDeleted:
        try:
            if self.type == "object.applied":
                return model.ObjectApplied(read_object(self.object, FLEET_KINDS))
            kind = kind_of(self.object, FLEET_KINDS)
            return model.ObjectDeleted(kind, name_of(kind, self.object))
        except InvalidInputError as invalid:
            raise invalid.under("object") from None


class Noted(Event):
    """A Nova notification without effect, as the journal keeps it."""

    event_type: Label

    def value(self) -> model.Noted:
        return model.Noted(self.event_type)


class DeadLettersPurged(Event):
    """Moorage sends this before it purges dead letters, so that the journal says who did."""

    ids: Few[Label]

    def value(self) -> model.DeadLettersPurged:
        return model.DeadLettersPurged(tuple(self.ids))


EVENTS: dict[str, type[Event]] = {
    **{how.value: VmArrived for how in model.Arrival},
    "vm.left": VmLeft,
    "vm.deleted": VmDeleted,
    "hold.claimed": HoldClaimed,
    "hold.released": HoldReleased,
    "service.changed": ServiceChanged,
    "topology.reported": TopologyReported,
    "object.applied": ObjectChanged,
    "object.deleted": ObjectChanged,
    "nova.noted": Noted,
    "dead_letters.purged": DeadLettersPurged,
    **PROPOSALS,
}


def read_event(fields: Json) -> model.Event:
    name = fields.get("type")
    if not isinstance(name, str):
        raise InvalidInputError("is required", "type")
    if name not in EVENTS:
        raise InvalidInputError(unknown_text("event type", name, EVENTS), "type")
    return validated(EVENTS[name], fields).value()


def dump_event(event: model.Event) -> Json:  # noqa: C901 - One case for each event.
    match event:
        case model.Landed():
            return without_empty(
                type=event.how.value,
                **_sized_vm(event),
                group=event.group,
            )
        case model.Left(instance, host, at):
            return without_empty(type="vm.left", instance=instance, host=host, at=dump_time(at))
        case model.Deleted(instance):
            return {"type": "vm.deleted", "instance": instance}
        case model.Claimed():
            return without_empty(
                type="hold.claimed",
                **_sized_vm(event),
                request_id=event.request_id,
                intent=event.intent,
            )
        case model.Released():
            return without_empty(
                type="hold.released",
                instance=event.instance,
                host=event.host,
                request_id=event.request_id,
                may_still_land=event.may_still_land,
                host_failed=event.host_failed,
                ending=event.ending and event.ending.value,
                at=dump_time(event.at),
            )
        case model.ServiceChanged(host, disabled, forced_down, at):
            flags = without_empty(disabled=disabled, forced_down=forced_down, at=dump_time(at))
            return {"type": "service.changed", "host": host, **flags}
        case model.ObjectApplied(obj):
            return {"type": "object.applied", "object": dump_object(obj)}
        case model.ObjectDeleted(kind, name):
            return {"type": "object.deleted", "object": {"kind": kind, "metadata": {"name": name}}}
        case model.Noted(event_type):
            return {"type": "nova.noted", "event_type": event_type}
        case model.DeadLettersPurged(ids):
            return {"type": "dead_letters.purged", "ids": list(ids)}
        case _:
            return dump_proposal(event)


def _sized_vm(event: model.Landed | model.Claimed) -> Json:
    size = event.size
    return {
        "instance": event.instance,
        "host": event.host,
        "vcpus": size and int(size.cpu),
        "memory_mb": size and size.memory // MIB,
        "flavor": event.flavor,
        "project": event.project,
        "at": dump_time(event.at),
    }
