"""Publishing committed entries, in order. The journal is the backlog, so none can be lost."""

import asyncio
from collections import deque

from moorage.broker import topology
from moorage.broker.interface import Fate, Outgoing, Session
from moorage.services.node import Node
from moorage.store.lease import LeaseRow
from moorage.wire.journal import Record
from moorage.wire.oversize import publishable

_AT_ONCE = 512
_IN_MEMORY = 4_096


def as_result(record: Record, scope: str) -> Outgoing:
    return Outgoing(
        topology.RESULTS, record.topic, publishable(record.body), f"{scope}-{record.seq}"
    )


class Outbox:
    def __init__(self, node: Node, session: Session, lease: LeaseRow) -> None:
        self._node = node
        self._session = session
        self.published = lease.published
        self._committed = lease.seq
        self._recent: deque[Record] = deque(maxlen=_IN_MEMORY)
        self._grown = asyncio.Event()
        self.empty = asyncio.Event()

    def add(self, records: list[Record]) -> None:
        self._recent += records
        self._committed = records[-1].seq
        self._node.metrics.unpublished.set(self._committed - self.published)
        self._grown.set()
        self.empty.clear()

    async def run(self) -> None:
        metrics = self._node.metrics
        while True:
            metrics.unpublished.set(self._committed - self.published)
            if self.published >= self._committed:
                self.empty.set()
                self._grown.clear()
                await self._grown.wait()
                await asyncio.sleep(0)  # The replies go first: someone is waiting for those.
                continue
            records = await self._next()
            fates = await self._session.publish([as_result(r, self._node.scope) for r in records])
            # A full queue is its subscriber's trouble, and the journal fills its gap. A slow
            # confirm is waited for: that delays results, but no decision.
            metrics.unconfirmed.inc(fates.count(Fate.REFUSED))
            self.published = records[-1].seq

    async def _next(self) -> list[Record]:
        recent = self._recent
        while recent and recent[0].seq <= self.published:
            recent.popleft()
        if recent and recent[0].seq == self.published + 1:
            return [recent.popleft() for _ in range(min(len(recent), _AT_ONCE))]
        most = min(self._committed - self.published, _AT_ONCE)
        return await self._node.store.journal.read(self.published, most)
