"""Keeping the replica up to date in a process that is not the leader.

A follower applies results from a queue of its own on `moorage.results`. It reads the journal to
start, to fill a gap, and every few seconds in case the newest results were lost. The two run as
separate tasks, so either keeps the replica moving while the other's server is down.
"""

import asyncio
import secrets
import time

from moorage.broker import topology
from moorage.broker.interface import Delivery, Session
from moorage.services.process import Process
from moorage.services.replica.replica import PAGE
from moorage.services.replica.results import Result, read_result
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import all_waiting, race, wait_for

PART = "follower"
RESULTS_PART = "results"
_ALL_TOPICS = ("#",)
_SAFETY_NET_SECONDS = 5.0
_POLL_SECONDS = 1.0  # The journal is read this often while there is no subscription.
# A query or a takeover first checks the applied results, so they must not pile up.
_MAX_UNCHECKED = 4 * PAGE


class Follower:
    def __init__(self, process: Process, role: str, *, needs_queue: bool = True) -> None:
        """`role` goes into the queue's name. With `needs_queue`, we are unready without one."""
        self._process = process
        self._role = role
        self._needs_queue = needs_queue
        self._subscribed = False
        self._epoch = 0
        self._read_now = asyncio.Event()
        self._results = process.metrics.counter(
            "follower_results", "Messages from the results exchange, by their use.", "outcome"
        )

    async def run(self) -> None:
        """Follow until cancelled. The queue is deleted then."""
        process = self._process
        work = [process.keep_running(PART, self._read_journal)]
        if process.broker.shared:
            work.append(
                process.keep_running(RESULTS_PART, self._subscribe, vital=self._needs_queue)
            )
        try:
            await race(*work)
        finally:
            process.health.recover(PART)
            process.health.recover(RESULTS_PART)

    async def _read_journal(self) -> None:
        process = self._process
        while True:
            self._read_now.clear()
            await process.read_lease()
            await process.replica.catch_up()
            process.health.recover(PART)
            await wait_for(
                self._read_now, _SAFETY_NET_SECONDS if self._subscribed else _POLL_SECONDS
            )

    async def _subscribe(self) -> None:
        process = self._process
        inbox: asyncio.Queue[Delivery] = asyncio.Queue()  # The prefetch bounds it.
        # The name is new each time, because a lost connection may still own the last queue.
        queue = topology.follower_queue(process.scope, self._role, secrets.token_hex(4))
        async with await process.broker.connect("follower") as session:
            await session.subscribe(_ALL_TOPICS, inbox.put_nowait, PAGE, queue)
            log.info("following results", queue=queue)
            process.health.recover(RESULTS_PART)
            self._subscribed = True
            self._read_now.set()  # Earlier entries are only in the journal.
            try:
                await race(session.watch(), self._consume(session, queue, inbox))
            finally:
                self._subscribed = False
                self._read_now.set()

    async def _consume(self, session: Session, queue: str, inbox: asyncio.Queue[Delivery]) -> None:
        done: list[Delivery] = []
        acknowledged_at = time.monotonic()
        while True:
            try:
                async with asyncio.timeout(_SAFETY_NET_SECONDS):
                    deliveries = await all_waiting(inbox)
            except TimeoutError:
                # The broker reports a deleted queue, but not a deleted exchange.
                await session.bind(queue, _ALL_TOPICS)
            else:
                await self._apply_all(deliveries)
                done += deliveries
            # An acknowledgement only asks for more, and costs as much as applying a result. But
            # the broker closes a channel that leaves one out for long.
            is_late = time.monotonic() - acknowledged_at >= _SAFETY_NET_SECONDS
            if len(done) >= PAGE // 2 or (done and is_late):
                await session.ack(done[-1], and_earlier=True)
                done, acknowledged_at = [], time.monotonic()

    async def _apply_all(self, deliveries: list[Delivery]) -> None:
        replica, scope = self._process.replica, self._process.scope
        read = (read_result(one.routing_key, one.body, scope) for one in deliveries)
        results = sorted(filter(None, read), key=lambda result: result.record.seq)
        self._results.labels("ignored").inc(len(deliveries) - len(results))
        async with replica.lock:
            for result in results:
                outcome = self._apply(result)
                self._results.labels(outcome).inc()
                # An old number from a new leader means that the journal was taken back.
                is_reused = outcome == "known" and result.record.epoch > self._epoch
                self._epoch = max(self._epoch, result.record.epoch)
                if (
                    is_reused
                    or outcome in {"gap", "unusable"}
                    or replica.unchecked >= _MAX_UNCHECKED
                ):
                    self._read_now.set()

    def _apply(self, result: Result) -> str:
        """A result that is not applied can be dropped, because the journal has its entry."""
        replica = self._process.replica
        if result.record.seq <= replica.state.seq:
            return "known"
        if result.record.seq > replica.state.seq + 1:
            return "gap"
        return "applied" if result.whole and replica.apply_result(result.record) else "unusable"
