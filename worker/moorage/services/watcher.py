"""Polling a source. Standby workers do it too, so that they can take over at once."""

import asyncio
from collections.abc import Callable

from moorage.core.sync import Plan, plan_failure, plan_sync
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.observation import Observation
from moorage.services.clock import Clock
from moorage.services.logs import log
from moorage.sources.source import Source


class Watcher:
    def __init__(self, source: Source, clock: Clock) -> None:
        self.source = source
        self._clock = clock
        self._latest: Observation | None = None
        self.error: InvalidInputError | UnavailableError | None = None
        self.has_news = False
        self.on_news: Callable[[], None] = lambda: None

    def unreadable(self) -> int:
        return len(self._latest.unreadable) if self._latest else 0

    async def run(self) -> None:
        await self._clock.known.wait()
        try:
            while True:
                await self.poll()
                await asyncio.sleep(self.source.interval)
        finally:
            await self.source.close()

    async def poll(self) -> None:
        name = self.source.identity.name
        try:
            observation = await self.source.poll(self._clock.now())
        except (InvalidInputError, UnavailableError) as error:
            if str(error) != str(self.error):
                log.error(
                    "cannot read source; keeping its last good state", source=name, error=str(error)
                )
            self.error = error
        else:
            # An unchanged file is as broken as it was, but an API that answers has recovered.
            if observation is None and not (self.error and self.source.identity.live):
                return
            if self.error:
                log.info("source is readable again", source=name)
            self._latest, self.error = observation or self._latest, None
        self.has_news = True
        self.on_news()

    def plan(self, state: State, now: float) -> Plan:
        self.has_news = False
        identity = self.source.identity
        if self.error:
            return plan_failure(state, identity, str(self.error)[:2_000], now)
        if self._latest:
            return plan_sync(state, identity, self._latest, now)
        if identity.name not in state.sources:
            return plan_failure(state, identity, "it has not answered yet", now)
        return Plan()
