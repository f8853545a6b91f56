"""Sends the shim's three kinds of message: requests, shadow requests and releases."""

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
from moorage_nova_shim.settings import Settings
from moorage_nova_shim.threads import Background, run_until


class Client:
    """Connects on first use, because Nova builds its filters before it forks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._broker = Broker(settings.endpoints)
        self._background = Background()
        self._paused_until: dict[str, float] = {}

    def ask(self, spec: Any, hosts: Sequence[Any]) -> Decision:
        """Request a decision, and wait for it until the timeout."""
        scope = self._scope(spec)
        if time.monotonic() < self._paused_until.get(scope, 0):
            raise NoDecisionError(f"scope {scope} timed out a moment ago and was not asked")
        deadline = Deadline(self._settings.timeout)
        # Nova weighs after it filters, so there are no weights yet.
        send = self._request(spec, [(state, 0.0) for state in hosts], deadline, shadow=False)
        try:
            reply = run_until(deadline, send)
        except SilenceError:
            # Stop asking for a while. Otherwise a batch of N servers would wait for the timeout N +
            # 1 times.
            if self._settings.fail_open:
                self._paused_until[scope] = time.monotonic() + self._settings.pause_after_timeout
            raise
        return read_decision(reply, {state.host for state in hosts})

    def show(self, spec: Any, weighed: Sequence[tuple[Any, float]]) -> None:
        """Send a shadow request with Nova's own order, without waiting."""
        send = self._request(spec, weighed, Deadline(self._settings.timeout), shadow=True)
        self._background.submit(f"the shadow request for server {spec.instance_uuid}", send)

    def release(self, spec: Any, instances: Sequence[str]) -> None:
        """Release the holds of servers that Nova will not build, without waiting."""
        routing_key = f"event.{self._scope(spec)}"

        def send() -> None:
            for instance in instances:
                body = _encode({"type": "hold.released", "instance": instance})
                self._broker.send(Message(routing_key, body, Deadline(self._settings.timeout)))

        self._background.submit(f"the release of {len(instances)} hold(s)", send)

    def _scope(self, spec: Any) -> str:
        return self._settings.scope_of(field_of(spec, "availability_zone"))

    def _request(
        self, spec: Any, weighed: Sequence[tuple[Any, float]], deadline: Deadline, *, shadow: bool
    ) -> Callable[[], bytes]:
        """Read the spec now, and return a function that does all the I/O."""
        body = request_body(spec, weighed)
        if self._settings.pipeline:
            body["pipeline"] = self._settings.pipeline
        if shadow:
            body["options"] = {"shadow": True}
        routing_key, instance = f"request.{self._scope(spec)}", spec.instance_uuid
        cell = cell_of_move(spec) if self._settings.identify_moves else None

        def send() -> bytes:
            set_hints(body, {} if cell is None else move_hints(cell, instance))
            message = Message(routing_key, _encode(body), deadline, wants_reply=not shadow)
            return self._broker.send(message)

        return send


def _encode(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
