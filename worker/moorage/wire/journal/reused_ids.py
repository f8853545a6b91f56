"""Telling a repeated message from another message that has the same id."""

from typing import NamedTuple

import orjson

from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.events import Event
from moorage.model.message import FailedMessage, Kind, Message, Unreadable
from moorage.model.request import Request
from moorage.model.text import list_text
from moorage.wire.events.lifecycle import dump_event
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record

# An event is about the first of these that it has.
_NAMING_FIELDS = ("instance", "slot", "reservation", "project", "host")
_MAX_NAMED = 10


class Subject(NamedTuple):
    """What a message is about. A part is empty if it is unknown, and then matches anything."""

    kind: Kind
    action: str = ""  # A request's intent or domain, or an event's type.
    name: str = ""

    def conflicts_with(self, other: "Subject") -> bool:
        return any(a and b and a != b for a, b in zip(self, other, strict=True))

    def __str__(self) -> str:
        return " ".join(
            filter(None, ("the", self.action, self.kind, self.name and "for", self.name))
        )


def subject_of_message(message: Message) -> Subject:
    body = message.body
    if isinstance(body, Request):
        return _of_request(body.stated_intent, body.domain, body.instance)
    if isinstance(body, Event):
        return _of_event(dump_event(body))
    if isinstance(body, Unreadable):
        return Subject(body.kind, name=body.instance)
    return Subject(body.kind if isinstance(body, FailedMessage) else "event")


def subject_of_answer(record: Record) -> Subject:
    answer = orjson.loads(record.body)
    if not record.is_decision:
        return _of_event(answer["event"]) if answer["event"] else Subject("event")
    request = answer["request"]
    if record.extra is None:  # The request could not be read.
        return Subject("request", name=request["instance"] or "")
    return _of_request(request["intent"], answer["domain"], request["instance"] or "")


def rejection_if_reused(message: Message, first: Subject) -> Message | None:
    """A message that rejects this one, unless it can be a repeat of `first`."""
    own, body = subject_of_message(message), message.body
    if not own.conflicts_with(first):
        return None
    text = f"'{message.id}' belongs to {first}, and this is {own}; give each message its own id"
    error = InvalidInputError(text, "message_id")
    about = (body.instance, body.domain) if isinstance(body, Request | Unreadable) else ()
    return Message(Unreadable(own.kind, error, *about), message.id, by=message.by)


def _of_request(intent: str | None, domain: str, instance: str) -> Subject:
    return Subject("request", (intent or "") if domain == NOVA.name else domain, instance)


def _of_event(event: Json) -> Subject:
    if obj := event.get("object"):
        name = f"{obj['kind']} {obj['metadata']['name']}"
    elif event["type"] == "commitments.changed":
        uuids = [terms["commitmentUUID"] for terms in event.get("applied", ())]
        name = list_text({*uuids, *event.get("deleted", ())}, _MAX_NAMED)
    else:
        name = next(filter(None, map(event.get, _NAMING_FIELDS)), "")
    return Subject("event", event["type"], name)
