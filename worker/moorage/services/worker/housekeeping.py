"""The leader's work between batches: sources, expiry and the resync."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence

from moorage.core.differences import listed_hosts, slices
from moorage.core.step import due
from moorage.core.sync import Plan, plan_refusal, plan_retirement
from moorage.model.message import Message
from moorage.model.observation import Resync
from moorage.reservations.lifecycle.resync import tracked_instances
from moorage.services.inventory.poller import SourcePoller
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.worker.committer import Committer
from moorage.services.worker.ownership import Ownership

_VMS_PER_SLICE = 2_000
_REVIEW_SECONDS = 2
_TURN_SECONDS = 0.004
_REST_SECONDS = 0.002


class Housekeeping:
    def __init__(
        self,
        process: Process,
        committer: Committer,
        ownership: Ownership,
        pollers: Sequence[SourcePoller],
        resync_seconds: float,
    ) -> None:
        self._process = process
        self._committer = committer
        self._ownership = ownership
        self._next_review = 0.0
        self._pollers = pollers
        self._resync_seconds = resync_seconds
        self._next_resync = 0.0
        self._unchecked: deque[tuple[str, ...]] = deque()
        self._round: AsyncIterator[None] | None = None  # One that is under way.
        self._paused_at = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._round or self._unchecked)

    async def run_due(self, *, to_the_end: bool = False) -> None:
        """Do what is due, or a part of it if that takes long, so that requests do not wait."""
        state, started = self._process.replica.state, time.monotonic()
        for poller in self._pollers:
            for plan in poller.reread_plans(state):
                await self._carry_out(poller.source.identity.name, plan)
        # Under load we take as long as the requests did, or the inventory would fall behind.
        seconds = max(_TURN_SECONDS, started - self._paused_at) if self._round else _TURN_SECONDS
        self._round = self._round or self._duties()
        async for _ in self._round:
            if not to_the_end and time.monotonic() - started > seconds:
                # Comparing awaits nothing, so without this no request could even be received.
                await asyncio.sleep(_REST_SECONDS)
                self._paused_at = time.monotonic()
                return
        self._round = None

    async def _duties(self) -> AsyncIterator[None]:
        """One round. It yields wherever requests may come in between."""
        resyncing = not self._unchecked and time.monotonic() >= self._next_resync
        if resyncing or time.monotonic() >= self._next_review:
            await self._review_hosts(reload=resyncing)
        for poller in self._pollers:
            if resyncing or poller.has_news:
                async for _ in self._apply_source(poller):
                    yield
        state = self._process.replica.state
        if resyncing:
            await self._retire_sources()
            self._unchecked += slices(tracked_instances(state), _VMS_PER_SLICE)
            self._next_resync = time.monotonic() + self._resync_seconds
        if self._unchecked:
            await self._committer.commit([Message(Resync(self._unchecked.popleft()))])
        if expiry := due(state, self._process.clock.now(), most=_VMS_PER_SLICE):
            await self._committer.commit([expiry])

    async def _apply_source(self, poller: SourcePoller) -> AsyncIterator[None]:
        state, source, entries = self._process.replica.state, poller.source.identity, 0
        observation, hosts = poller.take(), set[str]()
        for some in listed_hosts(state, observation) if observation else ():
            hosts.update(some)
            yield
        await self._ownership.claim_listed(source.name, hosts)
        now = self._process.clock.now()
        for plan in poller.plans(state, observation, now, self._ownership.refused):
            entries += await self._carry_out(source.name, plan)
            if plan.messages and not source.inventory and poller is not self._pollers[0]:
                self._pollers[0].has_news = True  # It may have a pipeline to put back.
            yield
        if entries:
            log.info("source applied", source=source.name, entries=entries, hosts=len(state.hosts))

    async def _review_hosts(self, *, reload: bool) -> None:
        if reload:
            await self._ownership.reload()
        if await self._ownership.review():
            for poller in self._pollers:
                poller.has_news |= poller.source.identity.inventory
        refusal = plan_refusal(self._process.replica.state, self._ownership.refused)
        await self._carry_out("scopes", refusal)
        self._next_review = time.monotonic() + _REVIEW_SECONDS

    async def _carry_out(self, source: str, plan: Plan) -> int:
        """Returns how many entries to report. A plan with a warning has said enough."""
        if plan.warning:
            log.warning("source", source=source, warning=plan.warning)
        state = self._process.replica.state
        before = state.seq
        for message in plan.messages:
            await self._committer.commit([message])
        if plan.messages:
            state.fleet.refresh()  # Otherwise one request would pay for all the changed hosts.
        return 0 if plan.warning else state.seq - before

    async def _retire_sources(self) -> None:
        """A worker without an inventory of its own serves the journal's, and retires nothing."""
        state = self._process.replica.state
        ours = {w.source.identity.name for w in self._pollers if w.source.identity.inventory}
        statuses = [state.sources.get(name) for name in ours]
        if ours and all(one and one.observed_at is not None and not one.error for one in statuses):
            watched = {poller.source.identity.name for poller in self._pollers}
            for one in list(state.sources.values()):
                if (one.inventory or one.live) and one.name not in watched:
                    await self._carry_out(one.name, plan_retirement(state, one.name))
