"""Renewing the lease in a thread of its own, so that a long step on the event loop cannot cost it.

The lease only says when another worker may take over. Commits are safe because of the epoch.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NoReturn

from moorage.model.errors import UnavailableError
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.store.lease import Lease, LockLostError
from moorage.wire.journal.records import Mark

SLOW_LINK_SECONDS = 0.4  # For a round trip. A request needs two or three.
_SLOW_READS = 3
_SLOW_LEASE_SECONDS = 0.2
_RENEWALS_PER_LEASE = 6
_LONGEST_PAUSE_SECONDS = 0.5
_PATIENCE_SECONDS = 3
_STUCK_SECONDS = 8


class LeaseKeeper:
    def __init__(
        self,
        process: Process,
        epoch: int,
        seconds: float,
        progress: Callable[[], tuple[int, Mark | None]],
    ) -> None:
        """`progress` gives the last published entry and the last committed one."""
        self._process = process
        self._epoch = epoch
        self._seconds = seconds
        self._progress = progress
        self._pause = min(seconds / _RENEWALS_PER_LEASE, _LONGEST_PAUSE_SECONDS)
        self._stop = threading.Event()
        self._failure: Exception | None = None
        self._ended: Future[None] = Future()
        self._loop_silent_for = 0.0
        self._slow_reads = 0

    async def run(self) -> NoReturn:
        """Keep the lease until that fails or this is cancelled, and then release it."""
        threading.Thread(target=self._work, name="lease", daemon=True).start()
        try:
            while self._failure is None:
                self._loop_silent_for = 0
                await asyncio.sleep(self._pause / 2)
        except asyncio.CancelledError:
            self._stop.set()
            await asyncio.wait([asyncio.wrap_future(self._ended)], timeout=1)
            raise
        raise self._failure

    def _work(self) -> None:
        try:
            asyncio.run(self._keep_and_release())
        finally:
            self._ended.set_result(None)

    async def _keep_and_release(self) -> None:
        async with self._process.store.database.for_lease() as database:
            lease = Lease(database, self._process.scope)
            try:
                await self._keep(lease)
            except Exception as error:  # noqa: BLE001 - `run` raises it.
                self._failure = error
            with suppress(UnavailableError, LockLostError):
                await lease.renew(self._epoch, 0, *self._progress(), within=1)
                log.info("lock released", epoch=self._epoch)

    async def _keep(self, lease: Lease) -> None:
        patience, renewed_at = max(self._seconds, _PATIENCE_SECONDS), time.monotonic()
        while True:
            try:
                await self._renew(lease, patience)
                renewed_at = time.monotonic()
            except UnavailableError as error:
                if time.monotonic() - renewed_at > _PATIENCE_SECONDS:
                    raise UnavailableError(f"the lease cannot be renewed: {error}") from None
            if self._stop.wait(self._pause):  # Nothing else runs on this thread's loop.
                return
            self._loop_silent_for += self._pause
            if self._loop_silent_for > (stuck := max(self._seconds, _STUCK_SECONDS)):
                raise UnavailableError(f"the event loop has not run for {stuck:g} s")

    async def _renew(self, lease: Lease, patience: float) -> None:
        """Over a slow link the lease lapses between renewals, so a better-placed worker takes it.

        If there is none, we carry on.
        """
        is_slow = self._slow_reads >= _SLOW_READS
        seconds = _SLOW_LEASE_SECONDS if is_slow else self._seconds
        started = time.monotonic()
        now = await lease.renew(self._epoch, seconds, *self._progress(), within=patience)
        self._process.clock.set(now)
        # A renewal also waits for our own commits, so only a read shows how slow the link is.
        if time.monotonic() - started > SLOW_LINK_SECONDS and await _is_slow(lease):
            self._slow_reads += 1
            if self._slow_reads == _SLOW_READS:
                log.warning("the database answers slowly; offering the lock", epoch=self._epoch)
        else:
            self._slow_reads = 0


async def _is_slow(lease: Lease) -> bool:
    started = time.monotonic()
    await lease.read()
    return time.monotonic() - started > SLOW_LINK_SECONDS
