"""The journal's rows. A row holds the same bytes that are published."""

import itertools
import threading
from typing import NamedTuple

import orjson
import zstandard

from moorage.engine.state import State
from moorage.model.decision import Decision, Receipt
from moorage.model.errors import InvalidInputError
from moorage.model.events import Event
from moorage.model.message import Entry
from moorage.model.migration import MigrationPlan
from moorage.model.objects import Change, Object, SourceChange, SourceStatus
from moorage.model.proposals import ChangePlan, SubmitPlan
from moorage.model.request import Request
from moorage.wire import NEWEST_VERSION
from moorage.wire.fields import Json, to_json
from moorage.wire.journal.host_lists import HostLists
from moorage.wire.objects import read_object
from moorage.wire.requests.formats import read_any_request
from moorage.wire.requests.short import dump_request
from moorage.wire.results.encode import SOURCE_TOPIC, dump_entry

PUBLISHED_HOSTS = 10


class _PerThread(threading.local):
    """These are costly to make, and cannot be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.list_hosts = HostLists().to_json


_tools = _PerThread()


class Mark(NamedTuple):
    """Names one entry, and so the whole history up to it.

    After a restore, numbers and epochs are used again. Only the time tells two entries apart.
    """

    seq: int
    at: float


class Record(NamedTuple):
    seq: int
    epoch: int
    at: float
    topic: str
    message_id: str | None  # Only on the answer that a repeat of the id gets.
    instance: str | None  # Only on answers that belong to the history of a VM or a plan.
    body: bytes
    # For a decision, as Zstandard: the request, and all hosts, by name or by their place in it.
    extra: bytes | None = None

    @property
    def mark(self) -> Mark:
        return Mark(self.seq, self.at)

    @property
    def is_decision(self) -> bool:
        return self.topic.startswith("decision.")

    @property
    def is_answer(self) -> bool:
        return self.topic.startswith(("decision.", "receipt."))

    def reply(self) -> bytes:
        """The answer as `reply_to` gets it, with every host."""
        extra = self._extra()
        hosts = extra.get("hosts") or [
            extra["request"]["hosts"][at] for at in extra.get("order", ())
        ]
        return to_json(orjson.loads(self.body) | {"hosts": hosts}) if hosts else self.body

    def request(self) -> Request | None:
        """The request that was decided, unless it was unreadable."""
        request = self._extra().get("request")
        return read_any_request(request) if request else None

    def _extra(self) -> Json:
        extra: Json = orjson.loads(zstandard.decompress(self.extra)) if self.extra else {}
        return extra


def encode(entry: Entry, scope: str, epoch: int) -> tuple[Record, bytes]:
    """An entry's row and, to save reading it back, what `Record.reply` would give."""
    topic, fields = dump_entry(entry, scope, epoch)
    seq, at, message_id, content = entry
    if isinstance(content, Decision):
        request = content.request
        instance = content.instance if request is None or request.options.keeps_history else ""
        body, reply, extra = _decision_bytes(fields, request)
        return Record(
            seq, epoch, at, topic, message_id or None, instance or None, body, extra
        ), reply
    body = to_json(fields)
    if isinstance(content, Receipt):
        about = _subject(content.event)
        return Record(seq, epoch, at, topic, message_id or None, about, body), body
    return Record(seq, epoch, at, topic, None, None, body), body


def plan_key(name: str) -> str:
    """What a plan's receipts are filed under, in place of a VM."""
    return f"{MigrationPlan.kind}/{name}"


def _subject(event: Event | None) -> str | None:
    if isinstance(event, SubmitPlan):
        return plan_key(event.plan.name)
    return (
        plan_key(event.plan) if isinstance(event, ChangePlan) else getattr(event, "instance", None)
    )


def _decision_bytes(fields: Json, request: Request | None) -> tuple[bytes, bytes, bytes | None]:
    """The published copy, the reply and the row's extra. A long host list is written once."""
    hosts = fields.pop("hosts")
    opening = to_json(fields)[:-1] + b',"hosts":'
    body = reply = opening + to_json(hosts[:PUBLISHED_HOSTS]) + b"}"
    extra: Json = {"request": dump_request(request)} if request else {}
    if len(hosts) > PUBLISHED_HOSTS:
        listed = _tools.list_hosts(hosts)
        reply = opening + listed + b"}"
        if request and request.limited:
            position = dict(zip(request.hosts, itertools.count()))
            extra["order"] = list(map(position.__getitem__, hosts))
        else:
            extra["hosts"] = orjson.Fragment(listed)
    return body, reply, _tools.compress(to_json(extra)) if extra else None


def apply_record(state: State, record: Record) -> Change | SourceChange | None:
    """Bring a replica one entry forward. Returns the change, if the entry is one."""
    if record.seq != state.seq + 1:
        raise ValueError(f"journal entry {record.seq} cannot follow {state.seq}")
    change = None if record.is_answer else _read_change(state, record)
    if change:
        state.apply(change)
    state.seq = record.seq
    return change


def check_readable(record: Record) -> None:
    if not record.is_answer and record.topic != SOURCE_TOPIC:
        _object_of(record, orjson.loads(record.body))


def _object_of(record: Record, fields: Json) -> Object:
    try:
        return read_object(fields["object"])
    except InvalidInputError as invalid:
        raise InvalidInputError(f"journal entry {record.seq} cannot be read: {invalid}") from None


def check_version(fields: Json, what: str) -> None:
    if fields["version"] > NEWEST_VERSION:
        raise InvalidInputError(
            f"{what} has format version {fields['version']}, and this release reads up to "
            f"{NEWEST_VERSION}; upgrade this process"
        )


def _read_change(state: State, record: Record) -> Change | SourceChange:
    fields = orjson.loads(record.body)
    check_version(fields, f"journal entry {record.seq}")
    if record.topic == SOURCE_TOPIC:
        source = fields["source"]
        status = SourceStatus(**source) if "live" in source else None
        return SourceChange(source["name"], status, fields["digests"])
    obj = _object_of(record, fields)
    after = obj if record.topic.endswith(".applied") else None
    return Change(state.get(obj.kind, obj.name), after, fields["reason"])
