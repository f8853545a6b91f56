"""Reads and writes the lines of a capture.

They have the format of a replay stream. A request's line also has its `decision`. A line with
`state` is not a message. It gives the starting state, or a change that no message caused, and
`state` gives the reason.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import orjson
from pydantic import BaseModel, Field

from moorage import __version__
from moorage.engine.state import State
from moorage.model.analysis.traffic import Opening, Recorded, Tombstone, Written
from moorage.model.decision import Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.cluster import POD_HOLD
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import HOLD
from moorage.model.objects import SourceChange, SourceStatus
from moorage.model.policy import Policy
from moorage.model.text import rfc3339, unknown_text
from moorage.wire import NEWEST_VERSION
from moorage.wire.fields import Json, Name, validated, without_empty
from moorage.wire.journal.records import Record
from moorage.wire.objects import dump_object, read_object, version_of
from moorage.wire.requests.short import dump_request
from moorage.wire.results.encode import SOURCE_TOPIC
from moorage.wire.results.models import SourceState

OPENING = "capture.started"
_START = "start"
_DECISION_FIELDS = ("epoch", "seq", "outcome", "pipeline", "host", "hosts", "cause", "explanation")
_DECIDED_HOLD = frozenset({"placed", "renewed", "replaced"})
_STATE_TYPES = ("object.applied", "object.deleted", "vm.deleted", SOURCE_TOPIC)


class _Opening(BaseModel):
    version: int = Field(ge=1)
    scope: Name = "default"
    seq: int = 0


class _Decision(BaseModel):
    outcome: Outcome
    hosts: list[str] = []
    explanation: str | None = None
    cause: str | None = None


class _Deletion(BaseModel):
    instance: Name


def start_lines(state: State, deleted: Iterable[tuple[str, float]], at: float) -> Iterator[Json]:
    """The opening line and the starting state.

    `deleted` lists the VMs deleted in the previous day, whose late landings the leader ignored.
    """
    now = rfc3339(at)
    opening = {"scope": state.scope, "seq": state.seq, "release": __version__}
    yield _state_line(now, _START, OPENING, version=version_of(state), **opening)
    for instance, deleted_at in deleted:
        yield _state_line(rfc3339(deleted_at), _START, "vm.deleted", instance=instance)
    for status in state.sources.values():
        yield _state_line(now, _START, SOURCE_TOPIC, source=asdict(status))
    # Hosts come before pipelines, whose short host names the anonymiser has to look up.
    for kind in sorted(state.by_kind, key=lambda kind: kind not in {Policy.kind, Host.kind}):
        for name in sorted(objects := state.by_kind[kind]):
            yield _state_line(now, _START, "object.applied", object=dump_object(objects[name]))


def journal_line(record: Record) -> Json | None:
    """A record as a line. None for changes that a replay derives, and for unreadable events."""
    result = orjson.loads(record.body)
    head = without_empty(at=result["at"], id=record.message_id)
    if record.is_decision:
        request = record.request()
        decision = {name: result[name] for name in _DECISION_FIELDS}
        return head | {"body": request and dump_request(request), "decision": decision}
    if record.is_answer:
        return head | {"body": result["event"]} if result["event"] else None
    if record.topic == SOURCE_TOPIC:
        return _state_line(result["at"], "source", SOURCE_TOPIC, source=result["source"])
    if _comes_from_message(result):
        return None
    kind = f"object.{record.topic.rpartition('.')[2]}"
    return _state_line(result["at"], result["reason"] or "changed", kind, object=result["object"])


def _comes_from_message(change: Json) -> bool:
    """Whether a message caused the change.

    This can miss a message without an id. The change is then captured as well, which is harmless.
    """
    is_hold = change["object"].get("spec", {}).get("type") in {HOLD, POD_HOLD}
    reason = change["reason"]
    return bool(change["caused_by"]) or reason == "event" or (is_hold and reason in _DECIDED_HOLD)


def _state_line(at: str, reason: str, kind: str, **fields: Any) -> Json:
    return {"at": at, "state": reason, "body": {"type": kind, **fields}}


def is_opening(body: Any) -> bool:
    return isinstance(body, dict) and body.get("type") == OPENING


def read_opening(body: Json) -> Opening:
    opening = validated(_Opening, body)
    if opening.version > NEWEST_VERSION:
        raise InvalidInputError(
            f"the capture has format version {opening.version}, and this release reads up to "
            f"{NEWEST_VERSION}; upgrade Moorage"
        )
    return Opening(opening.scope, opening.seq)


def read_state(body: Any, at: float | None) -> Written | SourceChange | Tombstone:
    kind = body.get("type") if isinstance(body, dict) else None
    if kind not in _STATE_TYPES:
        raise InvalidInputError(unknown_text("change", str(kind), _STATE_TYPES), "type")
    if kind == "vm.deleted":
        return Tombstone(validated(_Deletion, body).instance, at or 0)
    if kind != SOURCE_TOPIC:
        return Written(at, read_object(body.get("object")), deleted=kind == "object.deleted")
    source = body.get("source")
    if isinstance(source, dict) and source.keys() == {"name"}:
        return SourceChange(str(source["name"]), None)
    status = validated(SourceState, source).model_dump(include=set(SourceState.model_fields))
    return SourceChange(status["name"], SourceStatus(**status))


def read_recorded(fields: Any) -> Recorded:
    try:
        decision = validated(_Decision, fields)
    except InvalidInputError as invalid:
        raise invalid.under("decision") from None
    explanation = decision.explanation or f"It was answered {decision.outcome}."
    return Recorded(decision.outcome, decision.hosts, explanation, decision.cause or "")
