"""Noticing that a connection has gone silent, or that RabbitMQ has stopped reading from it.

Heartbeats take three beats to show silence, and short ones give false alarms. So we ask the broker
a question twice a second, and count only the time in which we could have heard the answer.
"""

import asyncio
from typing import Any

from aiormq.abc import AbstractConnection

_PAUSE_SECONDS = 0.5
_TICK_SECONDS = 0.25
_BUSY_BYTES = 32 * 2**10  # In one tick. The answer may then be waiting behind deliveries.


class Liveness:
    def __init__(self) -> None:
        self._channel: Any = None
        self.blocked: str | None = None  # RabbitMQ's reason, during a memory or disk alarm.
        self.received_bytes = 0

    def listen(self, connection: AbstractConnection) -> None:
        """Hear of alarms. aiormq only logs their reason, and has no hook for it."""
        patched: Any = connection
        patched._Connection__handle_connection_blocked = self._on_blocked  # noqa: SLF001
        patched._Connection__handle_connection_unblocked = self._on_unblocked  # noqa: SLF001

    async def until_silent(self, connection: AbstractConnection, patience: float) -> None:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            asking, silence = asyncio.ensure_future(self._ask(connection)), 0.0
            asking.add_done_callback(lambda task: task.cancelled() or task.exception())
            try:
                while not asking.done():
                    if silence >= patience:
                        return
                    before = self.received_bytes
                    await asyncio.wait([asking], timeout=_TICK_SECONDS)
                    is_excused = self.blocked or self.received_bytes - before > _BUSY_BYTES
                    silence = 0 if is_excused else silence + _TICK_SECONDS
            finally:
                asking.cancel()

    async def _ask(self, connection: AbstractConnection) -> None:
        """On a channel of its own, so that it does not wait for a queue."""
        self._channel = self._channel or await connection.channel(publisher_confirms=False)
        await self._channel.basic_qos(prefetch_count=1)

    async def _on_blocked(self, frame: Any) -> None:
        self.blocked = frame.reason or "an alarm"

    async def _on_unblocked(self, _: object) -> None:
        self.blocked = None
