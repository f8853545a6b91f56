"""Sends messages over a pool of connections, and fails over between the nodes of a cluster."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress

from moorage_nova_shim.endpoint import Endpoint
from moorage_nova_shim.errors import LinkError, NoDecisionError, SilenceError
from moorage_nova_shim.link import Link
from moorage_nova_shim.message import Message

_MAX_IDLE_LINKS = 8


class Broker:
    """A connection pool that is safe to share between threads and across a fork."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = list(endpoints)
        # Keyed by process id, because a child must not use or close its parent's sockets.
        self._idle: defaultdict[int, deque[Link]] = defaultdict(deque)

    def send(self, message: Message) -> bytes:
        """Try an idle link first. A broker restart may have cut it, so then try each node once."""
        idle = self._idle[os.getpid()]
        routes: list[Link | Endpoint] = [*self._endpoints]
        with suppress(IndexError):
            routes.insert(0, idle.pop())
        failures = []
        for tried, route in enumerate(routes):
            # Divide the remaining time, so that an unresponsive node leaves some for the others.
            timeout = message.deadline.remaining / (len(routes) - tried)
            if not timeout:
                if isinstance(route, Link):
                    idle.append(route)
                break
            try:
                link = route if isinstance(route, Link) else Link(route, timeout)
                reply = link.send(message, timeout)
            except LinkError as error:
                failures.append(str(error))
                continue
            if isinstance(route, Endpoint):
                self._prefer(route)
            if len(idle) < _MAX_IDLE_LINKS:
                idle.append(link)
            else:
                link.close()
            return reply
        failure = NoDecisionError if message.deadline.remaining else SilenceError
        raise failure(f"the broker cannot be reached ({'; '.join(failures) or 'no time left'})")

    def _prefer(self, endpoint: Endpoint) -> None:
        self._endpoints = sorted(self._endpoints, key=lambda other: other != endpoint)
