"""Nova's versioned notifications. As with requests, the models are the allow-list."""

from typing import Any

from pydantic import Field

from moorage.model.errors import InvalidInputError
from moorage.model.events import (
    Arrival,
    Claimed,
    Deleted,
    Event,
    Landed,
    Left,
    Noted,
    Released,
    ServiceChanged,
)
from moorage.model.request import Intent
from moorage.wire.fields import Json, Label, Name, Time, parse_json, validated
from moorage.wire.requests.common import RequestFlavor, Strict
from moorage.wire.requests.nova import MaybeWrapped, Wrapped

_ENVELOPE = "oslo.message"
_ARRIVALS = {
    "instance.create.end": Arrival.RUNNING,
    "instance.unshelve.end": Arrival.RUNNING,
    "instance.live_migration_post_dest.end": Arrival.RUNNING,
    "instance.rebuild.end": Arrival.RUNNING,
    "instance.resize_finish.end": Arrival.RESIZED,
    "instance.resize_confirm.end": Arrival.RESIZE_CONFIRMED,
    "instance.resize_revert.end": Arrival.RESIZE_REVERTED,
}
# The publisher starts work on a VM. For an alternate, this is the first that we hear of its claim.
_CLAIMS = {
    "instance.create.start": Intent.CREATE,
    "instance.unshelve.start": Intent.CREATE,
    "instance.resize_prep.start": Intent.RESIZE,
    "instance.live_migration_pre.start": Intent.LIVE_MIGRATION,
    "instance.rebuild.start": Intent.EVACUATE,
}
_FAILED_ON_PUBLISHER = {
    "instance.create.error",
    "instance.resize.error",
    "instance.rebuild.error",
    "instance.live_migration_rollback_dest.end",
}
# A deletion, or a server group's late check, ends a build through no fault of the host.
_BLAMELESS = {"InstanceNotFound", "UnexpectedDeletingTaskStateError", "GroupAffinityViolation"}
_GIVEN_UP = {
    "compute_task.build_instances.error",
    "compute_task.migrate_server.error",
    "compute_task.rebuild_server.error",
    "instance.live_migration_rollback.end",
}
_DELETED = "instance.delete.end"
_SHELVED = "instance.shelve_offload.end"
_SOURCE_FREED = "instance.live_migration_post.end"
_SERVICE = "service.update"
_ABOUT_VMS = {*_ARRIVALS, *_CLAIMS, *_FAILED_ON_PUBLISHER, *_GIVEN_UP}
_ABOUT_VMS |= {_DELETED, _SHELVED, _SOURCE_FREED}


class Fault(Strict):
    exception: Label | None = None


class Payload(Strict):
    uuid: Label | None = None
    instance_uuid: Label | None = None
    host: Label | None = None
    tenant_id: Label | None = None
    request_id: Label | None = None
    flavor: Wrapped[RequestFlavor] | None = None
    new_flavor: Wrapped[RequestFlavor] | None = None
    fault: MaybeWrapped[Fault] | None = None
    binary: Label | None = None
    disabled: bool | None = None
    forced_down: bool | None = None


class Heading(Strict):
    event_type: Name
    message_id: Label | None = None


class Notification(Heading):
    publisher_id: Label | None = None
    timestamp: Time | None = None
    request_id: Label | None = Field(None, alias="_context_request_id")
    payload: Wrapped[Payload]

    @property
    def publisher(self) -> str:
        return (self.publisher_id or "").partition(":")[2]


def is_notification(fields: Json) -> bool:
    return _ENVELOPE in fields or ("event_type" in fields and "type" not in fields)


def changes_inventory(event: Event) -> bool:
    """Whether it reports a change to hosts or flavors that only the inventory can fetch."""
    if isinstance(event, Noted):
        name = event.event_type
        return name.startswith(("aggregate.", "flavor.", "service.")) and ".start" not in name
    return isinstance(event, ServiceChanged)


def unwrap(fields: Json) -> Json:
    """The notification inside oslo.messaging's envelope, which one of its drivers leaves out."""
    inner: Any = fields.get(_ENVELOPE, fields)
    try:
        inner = parse_json(inner) if isinstance(inner, str) else inner
    except InvalidInputError as invalid:
        raise invalid.under(_ENVELOPE) from None
    if not isinstance(inner, dict):
        raise InvalidInputError("must hold a JSON object", _ENVELOPE)
    return inner


def read_notification(fields: Json) -> Event:
    """Takes what `unwrap` gives."""
    event_type = validated(Heading, fields).event_type
    if event_type not in _ABOUT_VMS and event_type != _SERVICE:
        return Noted(event_type)
    notification = validated(Notification, fields)
    payload = notification.payload.data
    if event_type != _SERVICE:
        return _vm_event(notification, payload)
    if payload.binary != "nova-compute" or not payload.host:
        return Noted(event_type)
    return ServiceChanged(
        payload.host, bool(payload.disabled), bool(payload.forced_down), notification.timestamp
    )


def _vm_event(notification: Notification, payload: Payload) -> Event:
    event_type, at = notification.event_type, notification.timestamp
    instance = payload.instance_uuid or payload.uuid
    if not instance:
        raise InvalidInputError("is required", "payload", "uuid")
    if event_type == _DELETED:
        return Deleted(instance)
    if event_type == _SHELVED:
        return Left(instance, at=at)
    request_id = payload.request_id or notification.request_id or ""
    if event_type in _GIVEN_UP:
        return Released(instance, request_id=request_id)

    # After an evacuation or a failure, the payload's host is the dead source or null.
    trust_payload = event_type in _ARRIVALS and event_type != "instance.rebuild.end"
    host = (payload.host if trust_payload else None) or notification.publisher
    if not host:
        raise InvalidInputError("must name a host, as in nova-compute:HOST", "publisher_id")
    if event_type in _FAILED_ON_PUBLISHER:
        fault = payload.fault and payload.fault.data
        blamed = not fault or fault.exception not in _BLAMELESS
        return Released(instance, host, request_id, may_still_land=True, host_failed=blamed, at=at)
    if event_type == _SOURCE_FREED:
        return Left(instance, host, at)
    wrapped = payload.new_flavor or payload.flavor
    flavor = wrapped.data.value() if wrapped else None
    size, name = (flavor.size, flavor.name) if flavor else (None, "")
    project = payload.tenant_id or ""
    if intent := _CLAIMS.get(event_type):
        if intent == Intent.EVACUATE and payload.host == host:  # A rebuild in place claims nothing.
            return Noted(event_type)
        return Claimed(instance, host, request_id, size, intent.value, name, project, at)
    return Landed(instance, host, _ARRIVALS[event_type], size, name, project, at=at)
