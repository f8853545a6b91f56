"""One worker's time with the lock, under one epoch.

Any doubt ends the term: a commit that failed or timed out, a lost lease, a broken connection.
Nothing is mended in place. The session closes, which returns every unacknowledged message; the
next term, here or elsewhere, begins by raising the epoch and reading what was committed.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from moorage.broker.interface import Session
from moorage.model.errors import UnavailableError
from moorage.services.checkpoints import keep_checkpoints
from moorage.services.committer import Committer
from moorage.services.intake import Intake
from moorage.services.logs import log
from moorage.services.node import Node
from moorage.services.outbox import Outbox
from moorage.services.tasks import race, wait_for
from moorage.services.upkeep import Upkeep
from moorage.services.watcher import Watcher
from moorage.settings.working import Working
from moorage.store.lease import LeaseRow, LockLostError

PART = "worker"
_RENEWALS_PER_LEASE = 6
_IDLE_SECONDS = 0.5
_HANDOVER_SECONDS = 0.4


class Term:
    def __init__(
        self,
        node: Node,
        settings: Working,
        watchers: Sequence[Watcher],
        session: Session,
        lease: LeaseRow,
    ) -> None:
        self._node = node
        self._settings = settings
        self._session = session
        self._epoch = lease.epoch
        self._outbox = Outbox(node, session, lease)
        committer = Committer(node, lease.epoch, self._outbox.add)
        self._intake = Intake(node, session, committer, lease.epoch, settings.batch_size)
        self._upkeep = Upkeep(node, committer, watchers, settings.resync_seconds)
        self._wake = asyncio.Event()
        self._stopping = False
        for watcher in watchers:
            watcher.on_news = self._wake.set

    def stop(self) -> None:
        """Finish the batch, then hand the lock over."""
        self._stopping = True
        self._wake.set()

    async def serve(self) -> None:
        node = self._node
        log.info("lock taken", scope=node.scope, epoch=self._epoch, holder=node.name)
        node.metrics.lock_held.set(1)
        node.metrics.epoch.set(self._epoch)
        try:
            await race(
                self._keep_lease(),
                self._session.watch(),
                self._work(),
                self._intake.send_answers(),
                self._outbox.run(),
                keep_checkpoints(node, self._settings),
            )
        finally:
            node.metrics.lock_held.set(0)
            node.metrics.unpublished.set(0)
            with suppress(UnavailableError, LockLostError):
                await self._renew(0, within=1)
                log.info("lock released", epoch=self._epoch)

    async def _work(self) -> None:
        await self._node.replica.catch_up()
        await self._upkeep.turn()
        await self._intake.open(self._wake.set)
        self._node.health.recover(PART)
        while not self._stopping:
            self._wake.clear()
            await self._upkeep.turn()
            if self._intake.waiting:
                await self._intake.process_batch()
            elif not self._upkeep.busy and not self._stopping:
                await wait_for(self._wake, _IDLE_SECONDS)
        # What does not go out in time is in the journal, and the successor sends it.
        with suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                await self._intake.finish()
                await self._outbox.empty.wait()

    async def _keep_lease(self) -> None:
        seconds = self._settings.lease_seconds
        while True:
            await asyncio.sleep(seconds / _RENEWALS_PER_LEASE)
            await self._renew(seconds, within=seconds)

    async def _renew(self, seconds: float, *, within: float) -> None:
        node = self._node
        try:
            async with asyncio.timeout(within):
                now = await node.store.lease.renew(self._epoch, seconds, self._outbox.published)
        except TimeoutError:
            raise UnavailableError(f"the lease was not renewed within {within:g} s") from None
        node.clock.set(now)
