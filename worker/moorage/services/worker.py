"""A worker: it follows the journal, answers queries, and serves whenever it can get the lock."""

import asyncio
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

from moorage.broker.interface import Session
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.services import queries
from moorage.services.logs import log
from moorage.services.node import Node
from moorage.services.tasks import race
from moorage.services.term import PART, Term
from moorage.services.watcher import Watcher
from moorage.settings.working import Working
from moorage.sources.source import Source
from moorage.store.lease import LeaseRow, LockLostError

_STANDBY_SECONDS = 0.15
_SHUTDOWN_SECONDS = 10


class Worker:
    def __init__(self, node: Node, settings: Working, sources: Sequence[Source]) -> None:
        """`sources` are applied in order, so the configuration comes first."""
        self._node = node
        self._settings = settings
        self._watchers = [Watcher(source, node.clock) for source in sources]
        unreadable = node.metrics.gauge(
            "unreadable_objects", "Objects that a source has, but that are malformed.", "source"
        )
        for watcher in self._watchers:
            unreadable.labels(watcher.source.identity.name).set_function(watcher.unreadable)
        self._holder = node.store.database.sole_writer() or node.name
        self._term: Term | None = None
        self._stopping = False
        node.store.upgrades = True
        node.health.fail(PART, "starting")

    async def run(self, stop: asyncio.Event) -> None:
        await race(self._serve(), self._stop_on(stop))

    async def _serve(self) -> None:
        node, settings = self._node, self._settings
        await node.keep_running(PART, self._start)
        answering = partial(
            queries.serve_queries, node, settings.queue_length, 2 * settings.heartbeat_seconds
        )
        await race(
            self._contend(),
            node.keep_running(queries.PART, answering),
            *(watcher.run() for watcher in self._watchers),
            *self._relays(),
        )

    async def _start(self) -> None:
        node = self._node
        await node.read_lease()
        # An API may be slow or down; the journal serves meanwhile. Files come before the journal,
        # as parsing a large one takes memory that the state can then use.
        files = [watcher for watcher in self._watchers if not watcher.source.identity.live]
        for watcher in files:
            await watcher.poll()
        await node.replica.catch_up()
        for watcher in files:
            known = node.replica.state.sources.get(watcher.source.identity.name)
            has_good_state = known is not None and known.observed_at is not None
            if isinstance(watcher.error, InvalidInputError) and not has_good_state:
                raise watcher.error

    async def _contend(self) -> None:
        while not self._stopping:
            await self._node.keep_running(PART, self._one_term)

    async def _one_term(self) -> None:
        node, settings = self._node, self._settings
        if self._stopping:
            return
        # The broker comes first: a worker that cannot reach it must leave the lock to others.
        async with await node.broker.connect("worker", settings.heartbeat_seconds) as session:
            await session.declare(node.scope, settings.queue_length)
            lease = await self._stand_by(session)
            self._term = Term(node, settings, self._watchers, session, lease)
            try:
                await self._term.serve()
            except LockLostError as lost:
                log.warning("lock lost", error=str(lost))
            finally:
                self._term = None

    async def _stand_by(self, session: Session) -> LeaseRow:
        node, announced = self._node, None
        while True:
            session.check()
            seen = await node.read_lease()
            if seen.seq > node.replica.state.seq:
                await node.replica.catch_up()
            elif seen.seq < node.replica.state.seq:
                await self._check_not_rewound()
            if not seen.held or seen.holder == self._holder:
                seconds = self._settings.lease_seconds
                if lease := await node.store.lease.acquire(self._holder, seconds, seen):
                    return lease
            elif announced != seen.epoch:
                announced = seen.epoch
                log.info("standing by", holder=seen.holder, epoch=seen.epoch)
            node.health.recover(PART)
            await asyncio.sleep(_STANDBY_SECONDS)

    async def _check_not_rewound(self) -> None:
        """After a restore from backup, memory has entries that the journal no longer has."""
        node = self._node
        async with node.replica.lock:
            if (await node.read_lease()).seq < node.replica.state.seq:
                node.replica.forget()
                raise UnavailableError("the journal is shorter than it was; reading it afresh")

    def _relays(self) -> list[Coroutine[Any, Any, None]]:
        if self._settings.notifications_url is None:
            return []
        from moorage.broker.rabbitmq import RabbitMq
        from moorage.services.notifications import relay_notifications

        urls = self._settings.notifications_url.get_secret_value().replace(", ", ",").split()
        brokers = list(map(RabbitMq, urls))
        return [relay_notifications(self._node, nova, self._settings) for nova in brokers]

    async def _stop_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._stopping = True
        self._node.health.fail("shutdown", "stopping")
        if self._term is not None:
            self._term.stop()
            await asyncio.sleep(_SHUTDOWN_SECONDS)  # The term ends first, unless it is stuck.
