"""The leader's work between batches: sources, expiry and the resync."""

import time
from collections import deque
from collections.abc import Sequence

from moorage.core.step import due
from moorage.core.sync import Plan, plan_refusal, plan_retirement, slices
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

    @property
    def busy(self) -> bool:
        return bool(self._unchecked)

    async def run_due(self) -> None:
        """Do what is due. A resync does one slice per call, so that requests do not wait."""
        resyncing = not self._unchecked and time.monotonic() >= self._next_resync
        if resyncing or time.monotonic() >= self._next_review:
            await self._review_hosts(reload=resyncing)
        for poller in self._pollers:
            if resyncing or poller.has_news:
                await self._ownership.claim_listed(poller)
            state, now = self._process.replica.state, self._process.clock.now()
            for plan in poller.plans(state, now, self._ownership.refused, whole=resyncing):
                await self._carry_out(poller.source.identity.name, plan)
                if plan.messages and poller is not self._pollers[0]:
                    # The configuration may have a pipeline to put back.
                    self._pollers[0].has_news |= not poller.source.identity.inventory
        state = self._process.replica.state
        if resyncing:
            await self._retire_sources()
            self._unchecked += slices(tracked_instances(state), _VMS_PER_SLICE)
            self._next_resync = time.monotonic() + self._resync_seconds
        if self._unchecked:
            await self._committer.commit([Message(Resync(self._unchecked.popleft()))])
        if expiry := due(state, self._process.clock.now(), most=_VMS_PER_SLICE):
            await self._committer.commit([expiry])

    async def _review_hosts(self, *, reload: bool) -> None:
        if reload:
            await self._ownership.reload()
        if await self._ownership.review():
            for poller in self._pollers:
                poller.has_news |= poller.source.identity.inventory
        refusal = plan_refusal(self._process.replica.state, self._ownership.refused)
        await self._carry_out("scopes", refusal)
        self._next_review = time.monotonic() + _REVIEW_SECONDS

    async def _carry_out(self, source: str, plan: Plan) -> None:
        if plan.warning:
            log.warning("source", source=source, warning=plan.warning)
        state = self._process.replica.state
        before = state.seq
        for message in plan.messages:
            await self._committer.commit([message])
        if plan.messages and not plan.warning:
            log.info(
                "source applied", source=source, entries=state.seq - before, hosts=len(state.hosts)
            )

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
