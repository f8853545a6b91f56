"""The parts of a body that the hooks pass on. Tenants write scheduler hints, so we check them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.request import Request
from moorage.wire.fields import NOVA_DATA, Json, check_size
from moorage.wire.inbound import read_request
from moorage.wire.requests.nova import QUICK_NOVA_BODY, nova_request_of
from moorage.wire.requests.short import POLICIES, dump_request
from moorage.wire.requests.storage import StorageRequest

_INTENT_HINT = "_nova_check_type"
_MOVES = ("live_migrate", "resize", "evacuate")
# With these, the answer could name a host that was not offered, or one without room.
_BARRED_OPTIONS = frozenset({"limit_to_request", "assume_empty_hosts", "ignored_reservation_types"})


class HookCall(NamedTuple):
    body: Json
    instance: str
    offered: tuple[str, ...]  # In Nova's order, without repeats.
    ignored_intent: str = ""
    is_short: bool = False  # The body has been read already, and is in the short form.

    @property
    def asks_for_shadow(self) -> bool:
        return _part(self.body, "options").get("shadow") is True

    def with_option(self, name: str) -> "HookCall":
        options = _part(self.body, "options") | {name: True}
        return self._replace(body=self.body | {"options": options})


def for_the_queue(call: HookCall) -> Json:
    """The short form, which is a quarter of the size and spares the leader the reading.

    A bad body stays as it is, for the worker to reject and record. So does one with a policy that
    the short form cannot name.
    """
    if call.is_short:
        return call.body
    try:
        request = read_request(call.body)
    except InvalidInputError:
        return call.body
    return dump_request(request) if _has_short_form(request) else call.body


def _has_short_form(request: Request) -> bool:
    return request.policy in {"", *POLICIES}


def read_plain_boot(data: bytes) -> HookCall | None:
    """A well-formed call with nothing to doubt or bar, in one pass over its hosts. Else None."""
    check_size(data)
    body = QUICK_NOVA_BODY.from_json(data)
    if body is None or not body.hosts:
        return None
    hints, options = body.spec.data.scheduler_hints, body.options
    if (hints and hints.check_type) or (options and options.model_fields_set & _BARRED_OPTIONS):
        return None
    try:
        request = nova_request_of(body)
    except InvalidInputError:
        return None
    if not _has_short_form(request):
        return None
    return HookCall(dump_request(request), request.instance, request.hosts, is_short=True)


def read_hook_call(body: Any, hosts_running: Callable[[str], Collection[str]]) -> HookCall:
    """Checks only what the hook itself needs. The worker rejects the rest, and records why."""
    if not isinstance(body, dict) or "spec" not in body:
        raise InvalidInputError("is required; the short form goes to /api/v1/requests", "spec")
    offered = _offered(body.get("hosts"))
    if options := _part(body, "options"):
        kept = {name: value for name, value in options.items() if name not in _BARRED_OPTIONS}
        body = body | {"options": kept}
    spec = _part(body, "spec", NOVA_DATA)
    instance = spec.get("instance_uuid")
    instance = instance if isinstance(instance, str) else ""
    hints = _part(spec, "scheduler_hints")
    hint = hints.get(_INTENT_HINT)
    intent = hint[0] if isinstance(hint, list) and hint else hint
    if not intent or _is_credible(intent, spec, offered, hosts_running(instance)):
        return HookCall(body, instance, offered)
    spec = spec | {"scheduler_hints": hints | {_INTENT_HINT: None}}
    return HookCall(body | {"spec": {NOVA_DATA: spec}}, instance, offered, str(intent)[:100])


def read_storage_call(body: Any, domain: str) -> HookCall:
    """The route decides the domain, whatever the body says."""
    if not isinstance(body, dict):
        raise InvalidInputError("a request must be a JSON object")
    kept = {name: body[name] for name in StorageRequest.model_fields if name in body}
    request_id = _part(body, "context").get("request_id")
    name = request_id[:100] if isinstance(request_id, str) else ""
    return HookCall(kept | {"domain": domain}, name, _offered(body.get("hosts")))


def _offered(hosts: Any) -> tuple[str, ...]:
    if not isinstance(hosts, list) or not hosts:
        raise InvalidInputError("must offer a host, as the hook answers with no others", "hosts")
    with suppress(TypeError, KeyError):
        names = dict.fromkeys(map(itemgetter("host"), hosts))
        if "" not in names and set(map(type, names)) == {str}:
            return tuple(names)
    given = (_part(entry).get("host") for entry in hosts)
    first = next(n for n, name in enumerate(given) if not (isinstance(name, str) and name))
    raise InvalidInputError("must be a host's name", "hosts", first, "host")


def _is_credible(
    intent: Any, spec: Json, offered: Collection[str], running_on: Collection[str]
) -> bool:
    """Whether to believe the intent. A tenant can set it as a hint, and most intents skip a check.

    So an intent counts only together with a field that no tenant can set for a new server.
    """
    forced = spec.get("force_hosts") or spec.get("force_nodes")
    if intent == "rebuild":
        return bool(forced) or all(host in running_on for host in offered)
    destination = _part(spec, "requested_destination", NOVA_DATA)
    signs = (running_on, forced, spec.get("ignore_hosts"), *map(destination.get, ("cell", "host")))
    return intent in _MOVES and any(signs)


def _part(fields: Any, *path: str) -> Json:
    """The object at a path; empty if there is none."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields if isinstance(fields, dict) else {}
