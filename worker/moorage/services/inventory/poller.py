"""Polls one source. Standby workers poll too, so that they can take over at once."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from moorage.core.sync import Plan, plan_failure, plan_sync
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.observation import Observation
from moorage.services.runtime.clock import Clock
from moorage.services.runtime.logs import log
from moorage.sources.source import Source


class SourcePoller:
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
        name, asked_at = self.source.identity.name, self._clock.now()
        try:
            observation = await self._read(asked_at)
        except (InvalidInputError, UnavailableError) as error:
            if str(error) != str(self.error):
                log.error(
                    "cannot read source; keeping its last good state", source=name, error=str(error)
                )
            self.error = error
        else:
            if observation is None and self._latest:
                self._latest = replace(self._latest, unchanged_at=asked_at)
            # An unchanged file is still broken, but an API that answers has recovered.
            if observation is None and not (self.error and self.source.identity.live):
                return
            if self.error:
                log.info("source is readable again", source=name)
            self._latest, self.error = observation or self._latest, None
        self.has_news = True
        self.on_news()

    async def _read(self, now: float) -> Observation | None:
        """Poll, and turn a bug into a source error.

        All workers read the same source, so a crash here would stop every one of them.
        """
        try:
            return await self.source.poll(now)
        except (InvalidInputError, UnavailableError):
            raise
        except Exception as error:
            log.exception("a source hit a fault of ours", source=self.source.identity.name)
            raise InvalidInputError(f"reading it raised {type(error).__name__}") from error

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
