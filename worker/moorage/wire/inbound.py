"""From the bytes on an input queue to a message for the core. Bad bytes are a message too."""

from contextlib import suppress
from typing import Any

from moorage.model.domain import DOMAINS, NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.message import Kind, Message, Unreadable
from moorage.model.request import Request
from moorage.wire import limits
from moorage.wire.events.lifecycle import read_event
from moorage.wire.events.nova_notifications import is_notification, read_notification, unwrap
from moorage.wire.fields import NOVA_DATA, check_size, parse_json, parse_time
from moorage.wire.requests.formats import read_any_request, read_quickly


def kind_of_message(fields: Any) -> Kind:
    """For streams, where requests and events come mixed."""
    if isinstance(fields, dict) and "spec" not in fields:
        is_short_request = isinstance(fields.get("flavor"), dict)
        if is_notification(fields) or ("type" in fields and not is_short_request):
            return "event"
    return "request"


def read_request(fields: Any) -> Request:
    if not isinstance(fields, dict):
        raise InvalidInputError("a request must be a JSON object")
    if kind_of_message(fields) == "event":
        raise InvalidInputError("this is an event; publish it with the key event.<scope>", "type")
    return read_any_request(fields)


def decode(kind: Kind, data: bytes, message_id: str = "", deadline: Any = None) -> Message:
    try:
        check_size(data)
        if kind == "request" and (request := read_quickly(data)):
            with suppress(InvalidInputError):  # A bad deadline is reported with its VM, below.
                return Message(request, storable(message_id), _deadline(deadline))
        fields = parse_json(data)
    except InvalidInputError as invalid:
        return Message(Unreadable(kind, invalid), storable(message_id))
    return read_message(kind, fields, message_id, deadline)


def read_message(kind: Kind, fields: Any, message_id: str = "", deadline: Any = None) -> Message:
    message_id = storable(message_id)
    try:
        if kind == "request":
            return Message(read_request(fields), message_id, _deadline(deadline))
        if not isinstance(fields, dict):
            raise InvalidInputError("an event must be a JSON object")  # noqa: TRY301
        if not is_notification(fields):
            return Message(read_event(fields), message_id)
        fields = unwrap(fields)
        if isinstance(inner_id := fields.get("message_id"), str) and inner_id:
            message_id = storable(inner_id)
        return Message(read_notification(fields), message_id)
    except InvalidInputError as invalid:
        return Message(
            Unreadable(kind, invalid, _instance_in(fields), _domain_in(fields)), message_id
        )


def storable(text: str) -> str:
    """PostgreSQL refuses NUL and invalid UTF-8, and one such key would fail its whole batch."""
    safe = text[: limits.NAME_LENGTH].encode(errors="backslashreplace").decode()
    return safe.replace("\0", "\\0")


def _deadline(header: Any) -> float | None:
    if header is None or header == "":
        return None
    try:
        is_bytes = isinstance(header, bytes | bytearray)
        return parse_time(header.decode() if is_bytes else header)
    except ValueError:
        raise InvalidInputError("must be a time in RFC 3339", "deadline") from None


def _instance_in(fields: Any) -> str:
    """The instance of an invalid message, if readable, so that its rejection can be found."""
    for path in (("instance",), ("spec", NOVA_DATA, "instance_uuid")):
        value = fields
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str):
            return storable(value)
    return ""


def _domain_in(fields: Any) -> str:
    named = fields.get("domain") if isinstance(fields, dict) else None
    return named if isinstance(named, str) and named in DOMAINS else NOVA.name
