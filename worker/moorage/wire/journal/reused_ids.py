"""Telling a repeated message from another message that has the same id."""

from typing import NamedTuple

import orjson

from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.events import Event
from moorage.model.message import Message, Unreadable
from moorage.model.request import Request
from moorage.wire.events.lifecycle import dump_event
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record


class Subject(NamedTuple):
    """What a message is about. A part is empty if it is unknown, and then matches anything."""

    action: str = ""  # Such as "create request" or "vm.landed event".
    name: str = ""  # An instance, an object or a host.

    def conflicts_with(self, other: "Subject") -> bool:
        return any(a and b and a != b for a, b in zip(self, other, strict=True))

    def __str__(self) -> str:
        return f"the {self.action or 'message'}" + (f" for {self.name}" if self.name else "")


def subject_of_message(message: Message) -> Subject:
    body = message.body
    if isinstance(body, Request):
        return _of_request(body.stated_intent, body.domain, body.instance)
    if isinstance(body, Event):
        return _of_event(dump_event(body))
    return Subject(name=body.instance if isinstance(body, Unreadable) else "")


def subject_of_answer(record: Record) -> Subject:
    answer = orjson.loads(record.body)
    if not record.is_decision:
        return _of_event(answer["event"]) if answer["event"] else Subject()
    request = answer["request"]
    if record.extra is None:  # The request could not be read.
        return Subject(name=request["instance"] or "")
    return _of_request(request["intent"], answer["domain"], request["instance"] or "")


def rejection_if_reused(message: Message, first: Subject) -> Message | None:
    """A message that rejects this one, unless it can be a repeat of `first`."""
    own, body = subject_of_message(message), message.body
    if not own.conflicts_with(first):
        return None
    text = f"'{message.id}' belongs to {first}, and this is {own}; give each message its own id"
    error = InvalidInputError(text, "message_id")
    if isinstance(body, Unreadable):
        return Message(Unreadable(body.kind, error, body.instance, body.domain), message.id)
    if isinstance(body, Request):
        return Message(Unreadable("request", error, body.instance, body.domain), message.id)
    return Message(Unreadable("event", error), message.id)


def _of_request(intent: str | None, domain: str, instance: str) -> Subject:
    return Subject(f"{intent if domain == NOVA.name else domain} request", instance)


def _of_event(event: Json) -> Subject:
    if obj := event.get("object"):
        name = f"{obj['kind']} {obj['metadata']['name']}"
    else:
        name = event.get("instance") or event.get("host") or ""
    return Subject(f"{event['type']} event", name)
