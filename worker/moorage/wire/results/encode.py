"""Writing results. `wire.results` describes what comes out, and a test holds the two together."""

import hashlib
from dataclasses import asdict

from moorage.model.decision import Decision, Receipt
from moorage.model.message import Entry
from moorage.model.objects import Change, SourceChange, needs_format_2
from moorage.model.text import rfc3339
from moorage.wire import FORMAT_VERSION, NEWEST_VERSION
from moorage.wire.events.lifecycle import dump_event
from moorage.wire.fields import Json
from moorage.wire.objects import dump_object

SOURCE_TOPIC = "source.observed"
DELETION_TOPIC = "receipt.applied.vm_deleted"


def dump_entry(entry: Entry, scope: str, epoch: int) -> tuple[str, Json]:
    """An entry's routing key and body. A decision's `hosts` is not yet a list."""
    seq, at, message_id, content = entry
    head = _head(scope, at)
    head["epoch"], head["seq"] = epoch, seq
    body: Json
    if isinstance(content, Decision):
        body = head | _decision(content, f"{scope}-{seq}", message_id)
        return decision_topic(body), body
    if isinstance(content, Receipt):
        body = head | _receipt(content, message_id)
        about = body["event"]["type"].replace(".", "_") if content.event else "unreadable"
        return f"receipt.{body['outcome']}.{about}", body
    if isinstance(content, SourceChange):
        status = asdict(content.status) if content.status else {"name": content.name}
        return SOURCE_TOPIC, head | {"source": status, "digests": dict(content.digests)}
    body = head | _change(content, message_id)
    if needs_format_2(content.subject):
        body["version"] = NEWEST_VERSION
    return body["type"], body


def dump_preview(decision: Decision, scope: str, message_id: str, now: float) -> Json:
    """A decision that is in no journal: a query's answer, or one made offline."""
    identity = f"{scope}\0{message_id}\0{decision.instance}\0{now}".encode()
    name = f"preview-{hashlib.blake2b(identity, digest_size=8).hexdigest()}"
    body = _head(scope, round(now, 3)) | _decision(decision, name, message_id)
    return body | {"hosts": list(decision.hosts), "read_only": True}


def decision_topic(body: Json) -> str:
    return f"decision.{body['domain']}.{body['outcome']}"


def _head(scope: str, at: float) -> Json:
    return {"version": FORMAT_VERSION, "scope": scope, "at": rfc3339(at)}


def _decision(decision: Decision, name: str, message_id: str) -> Json:
    request = decision.request
    body: Json = {
        "id": name,
        "message_id": message_id or None,
        "domain": request.domain if request else decision.domain,
        "outcome": decision.outcome.value,
        "request": {
            "instance": decision.instance or None,
            "project": (request and request.project) or None,
            "zone": (request and request.zone) or None,
            "intent": request and request.stated_intent,
            "vcpus": (request and request.flavor.vcpus) or None,
            "memory_mb": (request and request.flavor.memory_mb) or None,
            "flavor": (request and request.flavor.name) or None,
            "group": (request and request.group and request.group.id) or None,
            "request_id": (request and request.request_id) or None,
        },
        "pipeline": decision.pipeline or None,
        "host": decision.host,
        "hosts": decision.hosts,
        "held": decision.held,
        "candidates": decision.candidates,
        "funnel": [{"step": step, "removed": removed} for step, removed in decision.funnel],
        "survivors": decision.candidates - sum([removed for _, removed in decision.funnel]),
        "explanation": decision.explanation,
        "warnings": decision.warnings,
        "cause": decision.cause or None,
        "field": decision.field or None,
        "ordered_by": decision.ordered_by,
        "exempt": decision.exempt,
        "read_only": bool(request and request.options.read_only),
        "shadow": bool(request and request.options.shadow),
    }
    if decision.cr_slot:
        body["cr_slot"] = decision.cr_slot
    if decision.by:
        body["by"] = decision.by
    if decision.comparison:
        body["comparison"] = decision.comparison._asdict()
    if decision.detail:
        body.update(decision.detail._asdict())
    elif request and request.options.detail:
        body.update(scores={}, removed_by={}, activations={})
    return body


def _receipt(receipt: Receipt, message_id: str) -> Json:
    return {
        "message_id": message_id or None,
        "outcome": "applied" if receipt.applied else "rejected",
        "explanation": receipt.explanation,
        "field": receipt.field or None,
        "cause": receipt.cause,
        "event": dump_event(receipt.event) if receipt.event else None,
    } | ({"by": receipt.by} if receipt.by else {})


def _change(change: Change, message_id: str) -> Json:
    subject = change.subject
    return {
        "type": f"{subject.kind.lower()}.{'applied' if change.after else 'deleted'}",
        "reason": change.reason,
        "caused_by": message_id or None,
        "object": dump_object(subject),
    }
