"""The journal's rows. A row holds the very bytes that are published."""

import zlib
from typing import NamedTuple

import orjson

from moorage.engine.state import State
from moorage.model.decision import Decision, Receipt
from moorage.model.errors import InvalidInputError
from moorage.model.message import Entry
from moorage.model.objects import Change, SourceChange, SourceStatus
from moorage.model.request import Request
from moorage.wire import FORMAT_VERSION
from moorage.wire.fields import Json, to_json
from moorage.wire.objects import read_object
from moorage.wire.outbound import SOURCE_TOPIC, dump_entry
from moorage.wire.short_request import dump_request, read_short_request

PUBLISHED_HOSTS = 10


class Record(NamedTuple):
    seq: int
    epoch: int
    at: float
    topic: str
    message_id: str | None  # Only on answers.
    instance: str | None  # Only on answers that belong to a VM's history.
    body: bytes
    # For a decision, compressed: the request, and the hosts that `body` leaves out.
    extra: bytes | None = None

    @property
    def is_decision(self) -> bool:
        return self.topic.startswith("decision.")

    @property
    def is_answer(self) -> bool:
        return self.topic.startswith(("decision.", "receipt."))

    def reply(self) -> bytes:
        """The answer as `reply_to` gets it, with every host."""
        hosts = self._extra().get("hosts")
        return to_json(orjson.loads(self.body) | {"hosts": hosts}) if hosts else self.body

    def request(self) -> Request | None:
        """The request that was decided, unless it was unreadable."""
        request = self._extra().get("request")
        return read_short_request(request) if request else None

    def _extra(self) -> Json:
        extra: Json = orjson.loads(zlib.decompress(self.extra)) if self.extra else {}
        return extra


def encode(entry: Entry, scope: str, epoch: int) -> tuple[Record, bytes]:
    """An entry's row and, to save reading it back, what `Record.reply` would give."""
    topic, fields = dump_entry(entry, scope, epoch)
    body = reply = to_json(fields)
    content, message_id, instance, extra = entry.content, None, None, None
    if isinstance(content, Decision):
        request, rest = content.request, {}
        if request:
            rest["request"] = dump_request(request)
        if len(content.hosts) > PUBLISHED_HOSTS:
            rest["hosts"] = fields["hosts"]
            body = to_json(fields | {"hosts": content.hosts[:PUBLISHED_HOSTS]})
        extra = zlib.compress(to_json(rest), 1) if rest else None
        instance = content.instance if request is None or request.options.keeps_history else None
    elif isinstance(content, Receipt):
        instance = getattr(content.event, "instance", None)
    if isinstance(content, Decision | Receipt):
        message_id = entry.message_id or None
    return Record(
        entry.seq, epoch, entry.at, topic, message_id, instance or None, body, extra
    ), reply


def apply_record(state: State, record: Record) -> Change | SourceChange | None:
    """Bring a replica one entry forward. Returns the change, if the entry is one."""
    if record.seq != state.seq + 1:
        raise ValueError(f"journal entry {record.seq} cannot follow {state.seq}")
    change = None if record.is_answer else _read_change(state, record)
    if change:
        state.apply(change)
    state.seq = record.seq
    return change


def check_version(fields: Json, what: str) -> None:
    if fields["version"] > FORMAT_VERSION:
        raise InvalidInputError(
            f"{what} has format version {fields['version']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade this process"
        )


def _read_change(state: State, record: Record) -> Change | SourceChange:
    fields = orjson.loads(record.body)
    check_version(fields, f"journal entry {record.seq}")
    if record.topic == SOURCE_TOPIC:
        source = fields["source"]
        status = SourceStatus(**source) if "live" in source else None
        return SourceChange(source["name"], status, fields["digests"])
    obj = read_object(fields["object"])
    after = obj if record.topic.endswith(".applied") else None
    return Change(state.get(obj.kind, obj.name), after, fields["reason"])
