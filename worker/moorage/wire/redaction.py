"""Copies of messages that hold only what we read, and so none of the sender's secrets.

The allow-list is the models themselves. A value of the wrong type may hold anything, so it is
emptied. It keeps its type, so that the copy is invalid in the same way.
"""

import re
import types
from functools import cache
from itertools import chain
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict

from moorage.model.demand.keys import kept_hints, kept_properties, kept_specs
from moorage.model.errors import InvalidInputError
from moorage.wire import limits
from moorage.wire.events.lifecycle import EVENTS, Event
from moorage.wire.events.nova_notifications import Notification, is_notification, unwrap
from moorage.wire.fields import NOVA_DATA, Json, parse_time
from moorage.wire.inbound import kind_of_message
from moorage.wire.objects import CODECS, kind_of
from moorage.wire.objects.common import Document
from moorage.wire.objects.pod import Pod
from moorage.wire.requests.common import RequestOptions, near_misses
from moorage.wire.requests.formats import adapter_for

REMOVED = "<removed>"
_NUMBER = re.compile(r"[-+]?[\d.]{1,30}( ?[A-Za-z]{0,3}|[eE][-+]?\d{1,3})")


def redact(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return _emptied(fields)
    if kind_of_message(fields) == "request":
        request = _kept(fields, adapter_for(fields).model)
        # A misspelt option keeps its name, or the decision could not warn of it.
        for key, _ in near_misses(fields.get("options"), RequestOptions):
            request["options"][key] = None
        return request
    if is_notification(fields):
        try:
            return _kept(unwrap(fields), Notification)
        except InvalidInputError:
            return {"oslo.message": REMOVED}
    name = fields["type"]
    kept: Json = _kept(fields, EVENTS.get(name, Event) if isinstance(name, str) else Event)
    if isinstance(kept.get("object"), dict):
        kept["object"] = _kept(fields["object"], _document_of(fields["object"]))
    return kept


def without_secrets(fields: Any) -> Any:
    """The message as it may be published. Only other systems' formats need redaction."""
    if not isinstance(fields, dict):
        return fields
    has_pod = _document_of(fields.get("object")) is Pod
    is_foreign = has_pod or is_notification(fields) or adapter_for(fields).foreign
    return redact(fields) if is_foreign else fields


def _document_of(fields: Any) -> type[BaseModel]:
    try:
        return CODECS[kind_of(fields)].document
    except InvalidInputError:
        return Document


@cache
def _shape(annotation: Any) -> tuple[str, Any]:
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in {Annotated, Union, types.UnionType}:
        return _shape(args[0])
    if origin in {list, tuple}:
        return "list", _shape(args[0])
    if origin is dict:
        return "map", _shape(args[1])
    if is_typeddict(annotation):
        return "object", {key: _shape(hint) for key, hint in get_type_hints(annotation).items()}
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        declared: Any = annotation.model_fields.items()
        return "object", {field.alias or name: _shape(field.annotation) for name, field in declared}
    if annotation is Any:
        return "hint", None
    is_text = origin is Literal or (isinstance(annotation, type) and issubclass(annotation, str))
    return ("text" if is_text else "number"), None


def _kept(value: Any, model: Any) -> Any:
    return _pruned(value, _shape(model))


def _pruned(value: Any, shape: tuple[str, Any]) -> Any:
    form, inner = shape
    if isinstance(value, str):
        keep = form in {"text", "hint"} or (form == "number" and _is_figure(value))
        return value[: limits.TEXT_LENGTH + 1] if keep else REMOVED
    if isinstance(value, list) and form == "hint":
        return [_pruned(first, ("text", None)) for first in value[:1]]
    if isinstance(value, list) and form == "list":
        if _is_clean_table(value, inner):
            return value
        return [_pruned(item, inner) for item in value[: limits.LIST_LENGTH + 1]]
    if isinstance(value, dict) and form == "map":
        if set(map(type, value.values())) <= {int, float}:
            return value
        return {key: _pruned(item, inner) for key, item in value.items()}
    if isinstance(value, dict) and form == "object":
        kept = {key: _pruned(value[key], inner[key]) for key in inner if key in value}
        return kept | _open_parts(value, kept, inner)
    return _emptied(value)


def _open_parts(given: Json, kept: Json, fields: Json) -> Json:
    """The maps that may have any key, cut down as the request's reader does."""
    parts: Json = {}
    if isinstance(specs := kept.get("extra_specs"), dict):
        texts = kept_specs(
            {key: text if isinstance(text, str) else "" for key, text in specs.items()}
        )
        parts["extra_specs"] = {
            k: texts[k] if isinstance(specs[k], str) else specs[k] for k in texts
        }
    if isinstance(known := kept.get("scheduler_hints"), dict):
        hints = given["scheduler_hints"]
        own = {key: value for key, value in known.items() if not kept_hints({key: "vm"})}
        parts["scheduler_hints"] = own | {name: list(vms) for name, vms in kept_hints(hints)}
    if "disk_format" in fields and isinstance(properties := given.get("properties"), dict):
        inner = properties.get(NOVA_DATA)
        cut = dict(kept_properties(inner if isinstance(inner, dict) else properties))
        parts["properties"] = {NOVA_DATA: cut} if isinstance(inner, dict) else cut
    return parts


def _is_clean_table(rows: list[Any], shape: tuple[str, Any]) -> bool:
    """Whether these objects hold only allowed strings. A fast path for Nova's list of hosts."""
    form, columns = shape
    if form != "object" or len(rows) > limits.LIST_LENGTH or set(map(type, rows)) != {dict}:
        return False
    texts = {key for key, (inner, _) in columns.items() if inner == "text"}
    cells = chain.from_iterable(map(dict.values, rows))
    return texts.issuperset(chain.from_iterable(rows)) and set(map(type, cells)) <= {str}


def _is_figure(text: str) -> bool:
    if _NUMBER.fullmatch(text):
        return True
    try:
        parse_time(text)
    except ValueError:
        return False
    return True


def _emptied(value: Any) -> Any:
    if isinstance(value, str):
        return REMOVED
    return type(value)() if isinstance(value, list | dict) else value
