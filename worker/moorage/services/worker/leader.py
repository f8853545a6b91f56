"""One worker's time with the lock, under one epoch.

Any doubt ends the leadership: a commit that failed or timed out, a lost lease, a broken
connection. Nothing is repaired in place. The session closes, which returns every unacknowledged
message. The next leader, here or elsewhere, raises the epoch and reads what was committed.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from moorage.broker.interface import Session
from moorage.services.inventory.poller import SourcePoller
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import race, wait_for
from moorage.services.worker.checkpoints import keep_checkpoints
from moorage.services.worker.committer import Committer
from moorage.services.worker.consumer import Consumer
from moorage.services.worker.housekeeping import Housekeeping
from moorage.services.worker.lease_keeper import LeaseKeeper
from moorage.services.worker.outbox import Outbox
from moorage.services.worker.ownership import Ownership
from moorage.services.worker.rereads import Rereads
from moorage.services.worker.spare_copies import SpareCopies
from moorage.settings.worker import WorkerSettings
from moorage.store.lease import LeaseRow

PART = "worker"
_IDLE_SECONDS = 0.5
_HANDOVER_SECONDS = 0.4


class Leadership:
    def __init__(
        self,
        process: Process,
        settings: WorkerSettings,
        pollers: Sequence[SourcePoller],
        session: Session,
        lease: LeaseRow,
    ) -> None:
        self._process = process
        self._settings = settings
        self._session = session
        self._epoch = lease.epoch
        self._outbox = Outbox(process, session, lease)
        self._published_before = lease.published
        rereads, ownership = Rereads(process, pollers), Ownership(process)
        committer = self.committer = Committer(
            process, lease.epoch, self._outbox.add, rereads.notice
        )
        self._consumer = Consumer(process, session, committer, rereads, ownership, settings)
        self._housekeeping = Housekeeping(
            process, committer, ownership, pollers, settings.resync_seconds
        )
        self._keeper = LeaseKeeper(
            process,
            lease.epoch,
            settings.lease_seconds,
            lambda: (self._outbox.published, committer.newest),
        )
        self._wake = asyncio.Event()
        self._loaded = asyncio.Event()
        self._stopping = False
        for poller in pollers:
            poller.on_news = self._wake.set

    def stop(self) -> None:
        """Finish the batch, then hand the lock over."""
        self._stopping = True
        self._wake.set()

    async def serve(self, copies: SpareCopies) -> None:
        process = self._process
        log.info("lock taken", scope=process.scope, epoch=self._epoch, holder=process.name)
        process.metrics.lock_held.set(1)
        process.metrics.epoch.set(self._epoch)
        try:
            await race(
                self._keeper.run(),
                self._session.watch(),
                self._work(copies),
                self._consumer.send_answers(),
                self._write_behind(),
            )
        finally:
            process.metrics.lock_held.set(0)
            process.metrics.unpublished.set(0)

    async def _write_behind(self) -> None:
        """Requests wait while the files are applied, so results and checkpoints come later."""
        await self._loaded.wait()
        await race(self._outbox.run(), keep_checkpoints(self._process, self._settings))

    async def _work(self, copies: SpareCopies) -> None:
        await self.committer.start()
        await self._housekeeping.run_due(to_the_end=True)
        self._loaded.set()
        await self._consumer.open(copies, self._published_before, self._wake.set)
        self._process.health.recover(PART)
        while not self._stopping:
            self._wake.clear()
            await self._housekeeping.run_due()
            if self._consumer.waiting:
                await self._consumer.process_batch()
            elif not self._housekeeping.busy and not self._stopping:
                await wait_for(self._wake, _IDLE_SECONDS)
        # The next leader publishes from the journal whatever we do not send in time.
        with suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                await self._consumer.finish()
                await self._outbox.empty.wait()
