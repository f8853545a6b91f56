"""Waking browsers when a decision is published.

A browser asks for the feed and is answered when there is news. Nothing is queued for it, so a
slow one costs nothing, and one that was away simply gets the newest page.
"""

import asyncio
import time

from moorage.client.transport import Transport
from moorage.services.runtime.tasks import keep_trying, race, wait_for

# Reading every decision costs CPU, so the subscription ends when nobody has looked for this long.
_IDLE_SECONDS = 30


class DecisionNotifier:
    def __init__(self, transport: Transport, scope: str) -> None:
        self._transport = transport
        self._scope = scope
        self._newest = 0
        self._news = asyncio.Event()
        self._watched = asyncio.Event()
        self._watched_at = 0.0
        self.fault: str | None = None

    async def wait(self, after: int, seconds: float) -> None:
        """Until a decision later than `after` is published, or the time is up."""
        self._watched_at = time.monotonic()
        self._watched.set()
        if self._newest <= after:
            await wait_for(self._news, seconds)

    async def run(self) -> None:
        while True:
            await self._watched.wait()
            await race(keep_trying("live feed", self._listen, self._failed), self._until_idle())
            self.fault = None

    async def _listen(self) -> None:
        async with self._transport.subscribe(["decision.#"]) as results:
            self.fault = None
            self._wake()  # Whatever came before the subscription is in the journal.
            async for _, fields in results:
                if fields["scope"] == self._scope and isinstance(seq := fields.get("seq"), int):
                    self._newest = seq
                    self._wake()

    async def _until_idle(self) -> None:
        while (left := self._watched_at + _IDLE_SECONDS - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        self._watched.clear()

    def _failed(self, fault: str) -> None:
        self.fault = fault

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
