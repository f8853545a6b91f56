"""JSON Schemas and the AsyncAPI document, generated from the models.

python -m moorage.wire.schemas FOLDER
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from moorage.wire import FORMAT_VERSION
from moorage.wire.events.lifecycle import EVENTS
from moorage.wire.fields import Json
from moorage.wire.objects import CODECS
from moorage.wire.requests import formats
from moorage.wire.results import models as results

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_REQUESTS = {
    "short-request": formats.SHORT,
    "nova-request": formats.NOVA_BODY,
    "domain-request": formats.SHORT_OTHER,
    "storage-request": formats.STORAGE_BODY,
    "pod-request": formats.POD,
    "machine-request": formats.MACHINE,
}
_MESSAGES: dict[str, type[BaseModel]] = {
    **{name: adapter.model for name, adapter in _REQUESTS.items()},
    "decision": results.Decision,
    "receipt": results.Receipt,
    "object-change": results.ObjectChange,
    "source-observed": results.SourceObserved,
}
# Each channel: its exchange, its routing key, its messages, and what it is for.
_CHANNELS = {
    "requests": ("moorage.in", "request.{scope}", _REQUESTS, "Decided, held and recorded."),
    "queries": ("moorage.in", "query.{scope}", _REQUESTS, "Answered read-only by any worker."),
    "events": (
        "moorage.in",
        "event.{scope}",
        ("event",),
        "Our events. Nova's versioned notifications are taken here too, as Nova sends them.",
    ),
    "decisions": ("moorage.results", "decision.{domain}.{outcome}", ("decision",), "Decisions."),
    "receipts": ("moorage.results", "receipt.{outcome}.{type}", ("receipt",), "Events' answers."),
    "changes": ("moorage.results", "{kind}.{change}", ("object-change",), "Changed objects."),
    "sources": ("moorage.results", "source.observed", ("source-observed",), "Sources' news."),
}
_REPLIES = {"requests": "decision", "queries": "decision", "events": "receipt"}
_BY = {"type": "string", "description": "Who sends it. The answer repeats this as `by`."}
_DEADLINE = {
    "type": "string",
    "format": "date-time",
    "description": "A request that is later than this is answered `expired`.",
}


def generate() -> dict[str, str]:
    """The text of each file, by its path."""
    schemas = {name: model.model_json_schema() for name, model in _MESSAGES.items()}
    schemas["event"] = _event_schema()
    for kind, codec in CODECS.items():
        schema = schemas[f"objects/{kind}"] = codec.document.model_json_schema()
        schema["properties"]["kind"]["const"] = kind
    files = {f"{name}.json": {"$schema": _DIALECT, **schema} for name, schema in schemas.items()}
    files["asyncapi.json"] = _asyncapi()
    return {path: json.dumps(content, indent=2) + "\n" for path, content in files.items()}


def _event_schema() -> Json:
    definitions: Json = {}
    choices = []
    for model in dict.fromkeys(EVENTS.values()):
        schema = model.model_json_schema()
        definitions |= schema.pop("$defs", {})
        schema["properties"]["type"]["enum"] = [name for name in EVENTS if EVENTS[name] is model]
        choices.append(schema)
    return {"title": "Event", "oneOf": choices, "$defs": definitions}


def _asyncapi() -> Json:
    channels: Json = {name: _channel(*facts) for name, facts in _CHANNELS.items()}
    operations: Json = {}
    for name, (exchange, *_) in _CHANNELS.items():
        action = "receive" if exchange == "moorage.in" else "send"
        operations[name] = {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
        if reply := _REPLIES.get(name):
            channels[f"{reply}Replies"] = {
                "address": None,
                "description": "The message's `reply_to`, with its `correlation_id`.",
                "messages": _references((reply,)),
            }
            operations[name]["reply"] = {"channel": {"$ref": f"#/channels/{reply}Replies"}}
    messages: Json = {
        name: {"payload": {"$ref": f"./{name}.json"}} for name in (*_MESSAGES, "event")
    }
    for name in _REQUESTS:
        messages[name]["headers"] = {
            "type": "object",
            "properties": {"deadline": _DEADLINE, "by": _BY},
        }
    messages["event"]["headers"] = {"type": "object", "properties": {"by": _BY}}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Moorage",
            "version": str(FORMAT_VERSION),
            "description": "The AMQP property `message_id` is the idempotency key.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages},
    }


def _channel(exchange: str, key: str, messages: Iterable[str], description: str) -> Json:
    binding = {"name": exchange, "type": "topic", "durable": True, "autoDelete": False}
    return {
        "address": key,
        "description": description,
        "parameters": {word[1:-1]: {} for word in key.split(".") if word.startswith("{")},
        "messages": _references(messages),
        "bindings": {"amqp": {"is": "routingKey", "exchange": binding, "bindingVersion": "0.3.0"}},
    }


def _references(messages: Iterable[str]) -> Json:
    return {name: {"$ref": f"#/components/messages/{name}"} for name in messages}


def write(folder: Path) -> None:
    for path, text in generate().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
