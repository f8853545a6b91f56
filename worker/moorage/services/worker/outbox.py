"""Publishing committed entries, in order. The journal is the backlog, so none can be lost."""

import asyncio
from collections import deque
from contextlib import suppress

from moorage.broker import topology
from moorage.broker.interface import Outgoing, PublishOutcome, Session
from moorage.services.process import Process
from moorage.store.journal import PrunedError
from moorage.store.lease import LeaseRow, LockLostError
from moorage.wire.journal.records import Record
from moorage.wire.results.truncate import publishable

_BATCH_SIZE = 512
_IN_MEMORY = 4_096
# Results wake every follower. Someone is waiting for the reply, so that gets a head start.
_LINGER_SECONDS = 0.01


def as_result(record: Record, scope: str) -> Outgoing:
    return Outgoing(
        topology.RESULTS, record.topic, publishable(record.body), f"{scope}-{record.seq}"
    )


class Outbox:
    def __init__(self, process: Process, session: Session, lease: LeaseRow) -> None:
        self._process = process
        self._session = session
        self._epoch = lease.epoch
        self.published = min(lease.published, lease.seq)
        self._committed = lease.seq
        self._recent: deque[Record] = deque(maxlen=_IN_MEMORY)
        self._grown = asyncio.Event()
        self.empty = asyncio.Event()

    def add(self, records: list[Record]) -> None:
        self._recent += records
        self._committed = records[-1].seq
        self._process.metrics.unpublished.set(self._committed - self.published)
        self._grown.set()
        self.empty.clear()

    async def run(self) -> None:
        metrics = self._process.metrics
        while True:
            metrics.unpublished.set(self._committed - self.published)
            if self.published >= self._committed:
                self.empty.set()
                self._grown.clear()
                await self._grown.wait()
                await asyncio.sleep(_LINGER_SECONDS)
                continue
            records = await self._next()
            outcomes = await self._session.publish(
                [as_result(r, self._process.scope) for r in records]
            )
            # A subscriber whose queue refuses a result can fill the gap from the journal.
            # Waiting for a slow confirm delays later results, but no decision.
            metrics.unconfirmed.inc(outcomes.count(PublishOutcome.REFUSED))
            self.published = records[-1].seq

    async def _next(self) -> list[Record]:
        recent = self._recent
        while recent and recent[0].seq <= self.published:
            recent.popleft()
        if recent and recent[0].seq == self.published + 1:
            return [recent.popleft() for _ in range(min(len(recent), _BATCH_SIZE))]
        most = min(self._committed - self.published, _BATCH_SIZE)
        with suppress(PrunedError):
            if records := await self._process.store.journal.read(self.published, most):
                return records
        raise LockLostError(self._epoch)  # The journal no longer has what we committed.
