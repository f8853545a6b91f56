"""Nova's versioned notifications. As with requests, the models are the allow-list."""

from typing import Any

from pydantic import Field

from moorage.model.errors import InvalidInputError
from moorage.model.events import (
    Arrival,
    Deleted,
    Event,
    Landed,
    Left,
    Noted,
    Released,
    ServiceChanged,
)
from moorage.model.resources import MIB, Resources
from moorage.wire.fields import Json, Label, MemoryMb, Name, Time, Vcpus, parse_json, validated
from moorage.wire.requests.common import Strict
from moorage.wire.requests.nova import Wrapped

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
_FAILED_ON_PUBLISHER = {
    "instance.create.error",
    "instance.resize.error",
    "instance.rebuild.error",
    "instance.live_migration_rollback_dest.end",
}
_GIVEN_UP = {
    f"compute_task.{task}.error" for task in ("build_instances", "migrate_server", "rebuild_server")
}
_DELETED = "instance.delete.end"
_SHELVED = "instance.shelve_offload.end"
_SOURCE_FREED = "instance.live_migration_post.end"
_SERVICE = "service.update"
_ABOUT_VMS = {*_ARRIVALS, *_FAILED_ON_PUBLISHER, *_GIVEN_UP, _DELETED, _SHELVED, _SOURCE_FREED}


class FlavorPayload(Strict):
    name: Label | None = None
    vcpus: Vcpus
    memory_mb: MemoryMb


class Payload(Strict):
    uuid: Label | None = None
    instance_uuid: Label | None = None
    host: Label | None = None
    tenant_id: Label | None = None
    request_id: Label | None = None
    flavor: Wrapped[FlavorPayload] | None = None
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
        return Released(instance, host, request_id, may_still_land=True)
    if event_type == _SOURCE_FREED:
        return Left(instance, host, at)
    flavor = payload.flavor.data if payload.flavor else None
    return Landed(
        instance,
        host,
        _ARRIVALS[event_type],
        size=Resources(flavor.vcpus, flavor.memory_mb * MIB) if flavor else None,
        flavor=(flavor.name or "") if flavor else "",
        project=payload.tenant_id or "",
        at=at,
    )
