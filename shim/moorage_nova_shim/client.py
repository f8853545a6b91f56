"""Sends the shim's messages: requests, queries, records and events."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from moorage_nova_shim.body import field_of, request_body, set_hints
from moorage_nova_shim.broker import Broker
from moorage_nova_shim.decision import Decision, read_decision
from moorage_nova_shim.errors import NoDecisionError, SilenceError
from moorage_nova_shim.message import Deadline, Message
from moorage_nova_shim.moves import cell_of_move, move_hints
from moorage_nova_shim.progress import progress_of
from moorage_nova_shim.settings import Settings
from moorage_nova_shim.threads import Background, run_until

Weighed = Sequence[tuple[Any, float]]  # Host states with Nova's weights, best first.


class Client:
    """Connects on first use, because Nova builds its filters before it forks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._broker = Broker(settings.endpoints)
        self._background = Background()
        self._paused_until: dict[str, float] = {}

    def ask(self, spec: Any, weighed: Weighed, *, read_only: bool) -> Decision:
        """Request a decision, and wait for it until the timeout."""
        scope = self._scope(spec)
        if time.monotonic() < self._paused_until.get(scope, 0):
            raise NoDecisionError(f"scope {scope} timed out a moment ago and was not asked")
        deadline, body = Deadline(self._settings.timeout), self._vetted(spec, weighed)
        send = self._sender(spec, "query" if read_only else "request", body, wants_reply=True)
        try:
            reply = run_until(deadline, lambda: send(deadline))
        except SilenceError:
            # Stop asking for a while. Otherwise a batch of N servers would wait for the timeout N +
            # 1 times.
            if self._settings.fail_open:
                self._paused_until[scope] = time.monotonic() + self._settings.pause_after_timeout
            raise
        return read_decision(reply, {state.host for state, _ in weighed})

    def show(self, spec: Any, weighed: Weighed) -> None:
        """Send a shadow request with Nova's own order, without waiting."""
        body, deadline = self._vetted(spec, weighed), Deadline(self._settings.timeout)
        body["options"]["shadow"] = True
        send = self._sender(spec, "request", body, wants_reply=False)
        description = f"the shadow request for server {spec.instance_uuid}"
        self._background.submit(description, lambda: send(deadline))

    def record(self, spec: Any, body: dict[str, Any]) -> None:
        """Send a request whose answer does not matter."""
        self._sender(spec, "request", body, wants_reply=False)(Deadline(self._settings.timeout))

    def forced(self, spec: Any, state: Any) -> Callable[[], object]:
        """A function that reports a forced host, and returns once that is held."""
        body = request_body(spec, [(state, 0.0)])
        body["spec"]["nova_object.data"]["force_hosts"] = [state.host]
        send = self._sender(spec, "request", body, wants_reply=True)
        return lambda: send(Deadline(self._settings.timeout))

    def event(self, spec: Any, kind: str, instance: str, **fields: Any) -> Callable[[], object]:
        """A function that sends an event about this request for one server."""
        request_id = getattr(spec.obj_context, "request_id", None)
        body = _encode({"type": kind, "instance": instance, "request_id": request_id, **fields})
        key, timeout = f"event.{self._scope(spec)}", self._settings.timeout
        return lambda: self._broker.send(Message(key, body, Deadline(timeout)))

    def report(self, zone: str | None, event: dict[str, Any]) -> None:
        """Send an event about a host in this zone."""
        key, deadline = f"event.{self._settings.scope_of(zone)}", Deadline(self._settings.timeout)
        self._broker.send(Message(key, _encode(event), deadline))

    def _scope(self, spec: Any) -> str:
        return self._settings.scope_of(field_of(spec, "availability_zone"))

    def _vetted(self, spec: Any, weighed: Weighed) -> dict[str, Any]:
        body, progress = request_body(spec, weighed), progress_of(spec)
        body["options"] = {"vetted": True}
        # This server and those after it. The spec's own count stays with a server for good.
        left = len(progress.instances) - len(progress.seen) + 1
        body["spec"]["nova_object.data"]["num_instances"] = max(left, 1)
        if progress.placement:
            body["nova"] = progress.placement.facts(state for state, _ in weighed)
        if self._settings.pipeline:
            body["pipeline"] = self._settings.pipeline
        return body

    def _sender(
        self, spec: Any, lane: str, body: dict[str, Any], *, wants_reply: bool
    ) -> Callable[[Deadline], bytes]:
        """Read the spec now, and return a function that does all the I/O."""
        routing_key, instance = f"{lane}.{self._scope(spec)}", spec.instance_uuid
        cell = cell_of_move(spec) if self._settings.identify_moves else None

        def send(deadline: Deadline) -> bytes:
            set_hints(body, {} if cell is None else move_hints(cell, instance))
            return self._broker.send(Message(routing_key, _encode(body), deadline, wants_reply))

        return send


def _encode(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
