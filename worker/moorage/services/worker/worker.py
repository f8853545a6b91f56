"""A worker: it answers queries, follows the leader, and leads whenever it can get the lock."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from moorage.broker.interface import QUICK_PATIENCE, Session
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.services import probing
from moorage.services.follower import Follower
from moorage.services.inventory.poller import SourcePoller
from moorage.services.process import Process, open_rabbitmq
from moorage.services.runtime.health import STARTING
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import race
from moorage.services.worker import queries
from moorage.services.worker.leader import PART, Leadership
from moorage.services.worker.lease_keeper import SLOW_LINK_SECONDS
from moorage.services.worker.monitor import monitor_broker
from moorage.services.worker.spare_copies import SpareCopies
from moorage.settings.worker import WorkerSettings
from moorage.sources.source import Source
from moorage.store.commit_faults import FAULT_SECONDS, record_commit_fault
from moorage.store.lease import LeaseRow, LockLostError

_LEASE_POLL_SECONDS = 0.15
_STEP_BACK_SECONDS = 0.5  # After a fault, so that a standby gets the lock before we do.
_REBIND_SECONDS = 5
_SHUTDOWN_SECONDS = 10
_JOURNAL_PART = "journal"


class Worker:
    def __init__(
        self, process: Process, settings: WorkerSettings, sources: Sequence[Source]
    ) -> None:
        """`sources` are applied in order, so the configuration comes first."""
        self._process = process
        self._settings = settings
        self._pollers = [SourcePoller(source, process.clock) for source in sources]
        unreadable = process.metrics.gauge(
            "unreadable_objects", "Objects that a source has, but that are malformed.", "source"
        )
        age = process.metrics.gauge(
            "source_read_age_seconds", "Since this worker's last good poll began.", "source"
        )
        for poller in self._pollers:
            unreadable.labels(poller.source.identity.name).set_function(poller.unreadable)
            age.labels(poller.source.identity.name).set_function(poller.age)
        self._holder = process.store.database.sole_writer() or process.name
        self._follower = Follower(process, "worker", needs_queue=False)
        self._leadership: Leadership | None = None
        self._stopping = False
        self._has_led = False
        self._commit_faults: asyncio.Queue[str] = asyncio.Queue()
        process.store.upgrades = True
        process.store.database.require_writes()
        process.health.fail(PART, STARTING)

    async def run(self, stop: asyncio.Event) -> None:
        await race(self._serve(), self._stop_on(stop))

    async def _serve(self) -> None:
        process, settings = self._process, self._settings
        await process.keep_running(PART, self._start)
        answering = partial(
            queries.serve_queries, process, settings.queue_length, settings.heartbeat_seconds
        )
        await race(
            self._contend(),
            process.keep_running(queries.PART, answering),
            process.keep_running(probing.PART, partial(monitor_broker, process, settings)),
            self._report_commit_faults(),
            *(poller.run() for poller in self._pollers),
            *self._relays(),
        )

    async def _start(self) -> None:
        process = self._process
        # We do not wait for APIs, which may be slow or down.
        files = [poller for poller in self._pollers if not poller.source.identity.live]
        if self._held_by_another(await process.read_lease()):
            # A standby can take over with the journal's inventory, so it reads its own later.
            await process.replica.catch_up()
            files = [one for one in files if not (one.source.identity.inventory and self._has(one))]
        # Files come before the journal, so that the state can reuse the memory that parsing took.
        for poller in files:
            await poller.poll()
        await process.replica.catch_up()
        for poller in files:
            if isinstance(poller.error, InvalidInputError) and not self._has(poller):
                raise poller.error

    def _has(self, poller: SourcePoller) -> bool:
        """Whether the journal has a good state of this source."""
        known = self._process.replica.state.sources.get(poller.source.identity.name)
        return known is not None and known.observed_at is not None

    async def _contend(self) -> None:
        while not self._stopping:
            await self._process.keep_running(PART, self._lead_once)

    async def _lead_once(self) -> None:
        process, settings = self._process, self._settings
        if self._stopping:
            return
        if self._has_led and process.broker.shared:
            await asyncio.sleep(_STEP_BACK_SECONDS)
        self._has_led = False
        # The broker comes first: a worker that cannot reach it must leave the lock to others.
        patience = max(QUICK_PATIENCE, settings.lease_seconds)
        connecting = process.broker.connect("worker", settings.heartbeat_seconds, patience)
        async with await connecting as session:
            await session.declare(process.scope, settings.queue_length)
            copies = SpareCopies(process, session, settings.queue_length)
            lease = await self._stand_by(session, copies)
            leadership = Leadership(process, settings, self._pollers, session, lease)
            self._leadership, self._has_led, process.newest_epoch = leadership, True, lease.epoch
            try:
                await leadership.serve(copies)
            except LockLostError as lost:
                log.warning("lock lost", error=str(lost))
            finally:
                self._leadership = None
                if leadership.committer.fault:
                    self._commit_faults.put_nowait(leadership.committer.fault)

    async def _stand_by(self, session: Session, copies: SpareCopies) -> LeaseRow:
        """Follow the leader until we get the lock. A leader has no queue of results."""
        process = self._process
        while True:
            session.check()
            seen = await process.read_lease()
            if self._held_by_another(seen):
                await copies.keep()
                await race(self._follower.run(), self._wait_for_free_lock(session, copies))
                seen = await process.read_lease()
            await process.replica.catch_up()  # Doing this later could use up the lease.
            seen, seconds = seen._replace(epoch=process.newest_epoch), self._settings.lease_seconds
            if lease := await process.store.lease.acquire(self._holder, seconds, seen):
                return lease
            await asyncio.sleep(_LEASE_POLL_SECONDS)

    async def _wait_for_free_lock(self, session: Session, copies: SpareCopies) -> None:
        process, announced, bound_at = self._process, None, time.monotonic()
        while True:
            started = time.monotonic()
            seen, took = await process.read_lease(), time.monotonic() - started
            # A slow leader lets its lease lapse. Only a worker with a better link should take it.
            grace = 3 * took if took > SLOW_LINK_SECONDS else 0
            left = seen.expires_at + grace - seen.now
            if left <= 0 or seen.holder == self._holder:
                return
            if announced != seen.epoch:
                announced = seen.epoch
                log.info("standing by", holder=seen.holder, epoch=seen.epoch)
            process.health.recover(PART)
            await asyncio.sleep(min(_LEASE_POLL_SECONDS, left + 0.005))
            session.check()
            if started - bound_at > _REBIND_SECONDS:
                await copies.keep()
                bound_at = started

    async def _report_commit_faults(self) -> None:
        """Stay unready after a failed commit, until one succeeds here or elsewhere."""
        process, faults = self._process, self._commit_faults
        while True:
            fault, seq = await faults.get(), process.replica.state.seq
            process.health.fail(_JOURNAL_PART, f"the last commit failed: {fault}")
            with suppress(UnavailableError):
                await record_commit_fault(process.store, seq, fault)
            give_up = time.monotonic() + FAULT_SECONDS
            while faults.empty():
                checked = process.replica.checked
                if (checked and checked.seq > seq) or time.monotonic() > give_up:
                    process.health.recover(_JOURNAL_PART)
                    break
                await asyncio.sleep(_LEASE_POLL_SECONDS)

    def _held_by_another(self, lease: LeaseRow) -> bool:
        return lease.held and lease.holder != self._holder

    def _relays(self) -> list[Coroutine[Any, Any, None]]:
        if self._settings.notifications_url is None:
            return []
        from moorage.services.nova.notifications import relay_notifications

        urls = self._settings.notifications_url.get_secret_value().replace(", ", ",").split()
        brokers = list(map(open_rabbitmq, urls))
        return [relay_notifications(self._process, nova, self._settings) for nova in brokers]

    async def _stop_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._stopping = True
        self._process.health.fail("shutdown", "stopping")
        if self._leadership is not None:
            self._leadership.stop()
            await asyncio.sleep(_SHUTDOWN_SECONDS)  # The leader stops sooner, unless it is stuck.
