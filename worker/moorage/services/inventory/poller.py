"""Polls one source. Standby workers poll too, so that they can take over at once."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from moorage.core.differences import known_part
from moorage.core.sync import (
    Plan,
    plan_failure,
    plan_releases,
    plan_reread,
    plan_sync_in_steps,
    without_hosts,
)
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.observation import Observation, Reread
from moorage.model.text import duration_text
from moorage.services.runtime.clock import Clock
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import race, wait_for
from moorage.sources.source import Source

# An early poll still waits this long, and at least five times as long as the last poll took.
_SHORTEST_PAUSE_SECONDS = 1
_PAUSE_PER_POLL_SECOND = 5
SLOW_SECONDS = 60


class SourcePoller:
    def __init__(self, source: Source, clock: Clock) -> None:
        self.source = source
        self._clock = clock
        self._latest: Observation | None = None
        self._rereads: list[Reread] = []
        self._reread_at = 0.0
        self._reread_keys: set[str] = set()  # Since the last `take`.
        self._read_at = time.monotonic()
        self._hurried = asyncio.Event()
        self.error: InvalidInputError | UnavailableError | None = None
        self.has_news = False
        self.on_news: Callable[[], None] = lambda: None

    def unreadable(self) -> int:
        return len(self._latest.unreadable) if self._latest else 0

    def age(self) -> float:
        """Seconds since the last good poll began."""
        return time.monotonic() - self._read_at

    def hurry(self) -> None:
        """Poll early, because something is known to have changed."""
        if self.source.on_demand:
            self._hurried.set()

    async def run(self) -> None:
        await self._clock.known.wait()
        source = self.source
        try:
            while True:
                self._hurried.clear()
                started = time.monotonic()
                await race(self.poll(), self._report_if_slow())
                took = time.monotonic() - started
                least = max(_SHORTEST_PAUSE_SECONDS, _PAUSE_PER_POLL_SECOND * took)
                await asyncio.sleep(min(least, source.interval))
                if least < source.interval and not source.expects_change:
                    await wait_for(self._hurried, source.interval - least)
        finally:
            await source.close()

    async def poll(self) -> None:
        name, asked_at, started = self.source.identity.name, self._clock.now(), time.monotonic()
        try:
            observation = await self._read(asked_at)
        except (InvalidInputError, UnavailableError) as error:
            self._fail(error)
            return
        self._read_at = started
        if observation is None and self._latest:
            self._latest = replace(self._latest, unchanged_at=asked_at)
        # An unchanged file is still broken, but an API that answers has recovered.
        if observation is None and not (self.error and self.source.identity.live):
            return
        if self.error:
            log.info("source is readable again", source=name)
        if observation:
            self._latest = self._as_of_now(observation)
        self.error = None
        self._announce()

    async def reread(self, hosts: Collection[str]) -> None:
        """Read these hosts ahead of the next poll. Raises UnavailableError."""
        now = self._clock.now()
        if self._latest and (reread := await self.source.reread(hosts, now)):
            self._reread_at = now
            self._latest = replace(self._latest, at=max(self._latest.at, now))
            self._rereads.append(reread)

    def take(self) -> Observation | None:
        """The last good observation, for `plans`."""
        self.has_news, self._reread_keys = False, set()
        return self._latest

    def plans(
        self, state: State, taken: Observation | None, now: float, refused: Mapping[str, str]
    ) -> Iterator[Plan]:
        """What is to be applied. Carry each plan out before taking the next.

        `refused` has the hosts that belong to other scopes.
        """
        identity = self.source.identity
        if self.error:
            yield plan_failure(state, identity, str(self.error)[:2_000], now)
        elif taken:
            ours = without_hosts(taken, refused)
            yield from plan_sync_in_steps(state, identity, ours, now, self._reread_keys)
            yield plan_releases(state, taken.finished)
        elif identity.name not in state.sources:
            yield plan_failure(state, identity, "it has not answered yet", now)

    def reread_plans(self, state: State) -> Iterator[Plan]:
        """The same for what `reread` has found. These may come between those of `plans`."""
        identity = self.source.identity
        while self._rereads and self._latest:
            keys, finished = self._rereads.pop(0)
            part = known_part(state, self._latest, keys)
            self._reread_keys.update(part.objects)
            yield plan_reread(state, identity, part)
            yield plan_releases(state, finished)

    def _as_of_now(self, observation: Observation) -> Observation:
        """A poll includes what was read again while it ran, so it is not older than that."""
        trouble = observation.trouble
        if self._is_timed and self.age() > SLOW_SECONDS:
            trouble = trouble or f"a poll takes more than {duration_text(SLOW_SECONDS)}"
        if trouble != (self._latest.trouble if self._latest else ""):
            report = log.warning if trouble else log.info
            report("source is read in part" if trouble else "source is read in full", error=trouble)
        return replace(observation, at=max(observation.at, self._reread_at), trouble=trouble)

    @property
    def _is_timed(self) -> bool:
        return self.source.identity.live and self.source.identity.inventory

    async def _report_if_slow(self) -> None:
        """A poll that hangs leaves the inventory as old as one that fails."""
        await asyncio.sleep(SLOW_SECONDS)
        if self._is_timed and not self.error:
            self._fail(
                UnavailableError(f"a poll has not finished in {duration_text(SLOW_SECONDS)}")
            )
        await asyncio.Event().wait()

    def _fail(self, error: InvalidInputError | UnavailableError) -> None:
        if str(error) != str(self.error):
            name = self.source.identity.name
            log.error(
                "cannot read source; keeping its last good state", source=name, error=str(error)
            )
        self.error = error
        self._announce()

    def _announce(self) -> None:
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
