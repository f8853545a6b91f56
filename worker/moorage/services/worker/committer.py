"""Putting a batch of messages through the core and into the journal: all of it or none."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence

from moorage.engine.state import State
from moorage.model.decision import Answer, Decision, Outcome, Receipt
from moorage.model.errors import UnavailableError
from moorage.model.ledger.reservation import Hold, HoldEnd
from moorage.model.message import Entry, Message
from moorage.model.objects import Change
from moorage.model.observation import Resync
from moorage.model.request import Request
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.worker.batch import Answered, Batch, PostponedError, Postpones
from moorage.store.database import CLOCK_TOLERANCE
from moorage.store.journal import LookedUp
from moorage.store.lease import LockLostError
from moorage.wire.journal.records import Mark, Record

_YIELD_INTERVAL = 0.02
_BATCH_SECONDS = 0.25
_MAX_WITHOUT_LOOK_UP = 8


class Committer:
    def __init__(
        self,
        process: Process,
        epoch: int,
        on_commit: Callable[[list[Record]], None],
        on_answer: Callable[[Answer], None] = lambda _: None,
    ) -> None:
        self._on_answer = on_answer
        self._process = process
        self.epoch = epoch
        self._on_commit = on_commit
        self._last_at = 0.0
        self._when_decided: Callable[[], Awaitable[None]] | None = None
        self.newest: Mark | None = None  # The entry that our next commit must follow.
        self.fault: str | None = None  # Why the database did not take the last commit.

    async def start(self) -> None:
        async with self._process.replica.current():
            self.newest = self._process.replica.checked

    async def commit(
        self,
        messages: Sequence[Message],
        postpones: Postpones | None = None,
        when_decided: Callable[[], Awaitable[None]] | None = None,
    ) -> list[Answered | None]:
        """Commit as many messages as one batch has time for, and return their answers.

        That is at least one, unless the first is postponed.

        If this raises, the state is back at the last commit that we know of, and the caller must
        raise the epoch before it writes again: the failed commit may still take effect.
        """
        replica = self._process.replica
        async with replica.lock:
            state, self._when_decided = replica.state, when_decided
            if replica.checked != self.newest:  # A query has found another history in the journal.
                raise LockLostError(self.epoch)
            try:
                batch = await self._commit_without_look_up(state, messages, postpones)
                batch = batch or await self._commit_after_look_up(state, messages, postpones)
            except UnavailableError as error:
                self.fault = str(error)
                raise
            self._last_at, self.fault = batch.now, None
            if batch.records:
                replica.committed(batch.records)
                self.newest = replica.checked
                self._on_commit(batch.records)
            for entry in batch.entries:
                self._report(entry)
            return batch.answers

    async def _commit_after_look_up(
        self, state: State, messages: Sequence[Message], postpones: Postpones | None
    ) -> Batch:
        process = self._process
        looked_up = await process.store.journal.look_up(
            (message.id for message in messages if message.id), _instances(state, messages)
        )
        process.clock.set(looked_up.now)
        batch = Batch(state, self.epoch, looked_up, postpones)
        try:
            await self._fill(batch, messages)
            if batch.records:
                with process.metrics.committing.time():
                    await process.store.journal.commit(self.epoch, batch.records, self.newest)
        except BaseException:
            batch.undo()
            raise
        return batch

    async def _commit_without_look_up(
        self, state: State, messages: Sequence[Message], postpones: Postpones | None
    ) -> Batch | None:
        """Assume that a few requests are new, because the look-up would be a fifth of their wait.

        The commit checks that assumption. If it was wrong, nothing changes and we return None.
        """
        process = self._process
        now = max(process.clock.now(), self._last_at)
        if not self._may_skip_look_up(messages, now):
            return None
        batch, committed = Batch(state, self.epoch, LookedUp(now, {}, {}), postpones), False
        try:
            await self._fill(batch, messages)
            if not batch.records:
                return batch
            with process.metrics.committing.time():
                committed = await process.store.journal.commit_if_new(
                    self.epoch, batch.records, _instances(state, messages), self.newest
                )
        finally:
            if not committed:
                batch.undo()
        return batch if committed else None

    def _may_skip_look_up(self, messages: Sequence[Message], now: float) -> bool:
        return (
            self._process.store.database.remote
            and self._last_at > 0
            and len(messages) <= _MAX_WITHOUT_LOOK_UP
            and all(isinstance(message.body, Request) for message in messages)
            and not any(abs((one.deadline or 0) - now) <= CLOCK_TOLERANCE for one in messages)
        )

    async def _fill(self, batch: Batch, messages: Sequence[Message]) -> None:
        metrics = self._process.metrics
        started = yielded = time.perf_counter()
        for message in messages:
            before = time.perf_counter()
            try:
                answer = batch.add(message)
            except PostponedError:
                break
            after = time.perf_counter()
            if answer and answer.repeated:
                metrics.repeats.inc()
            elif isinstance(message.body, Request):
                metrics.deciding.observe(after - before)
            if after - started > _BATCH_SECONDS:
                break
            if after - yielded > _YIELD_INTERVAL:
                await asyncio.sleep(0)  # Lets replies, heartbeats and probes through.
                yielded = time.perf_counter()
        if self._when_decided:
            await self._when_decided()

    def _report(self, entry: Entry) -> None:
        content = entry.content
        if isinstance(content, Decision | Receipt):
            self._process.metrics.count(content)
            self._on_answer(content)
            _log_answer(content, message_id=entry.message_id, seq=entry.seq)
        elif isinstance(content, Change) and isinstance(content.before, Hold):
            _log_if_dropped(content.before, content.reason)


def _log_if_dropped(hold: Hold, reason: str) -> None:
    if reason in {HoldEnd.EXPIRED, HoldEnd.HOST_GONE}:
        ids = {"instance": hold.instance, "request_id": hold.request_id}
        log.warning("hold dropped", reason=reason, host=hold.target_host, **ids)


def _log_answer(answer: Answer, **ids: object) -> None:
    if answer.by:
        ids["by"] = answer.by
    if isinstance(answer, Receipt):
        report = log.info if answer.applied and not answer.seconds_ahead else log.warning
        report(
            "event applied" if answer.applied else "event rejected",
            **ids,
            instance=getattr(answer.event, "instance", None),
            explanation=answer.explanation,
        )
        return
    levels = {Outcome.PLACED: log.info, Outcome.PASSED: log.info, Outcome.FAILED: log.error}
    levels.get(answer.outcome, log.warning)(
        "decision",
        **ids,
        request_id=answer.request.request_id if answer.request else "",
        instance=answer.instance,
        outcome=answer.outcome.value,
        host=answer.host,
        explanation=answer.explanation,
    )


def _instances(state: State, messages: Sequence[Message]) -> Iterator[str]:
    """The VMs whose deletion, if there was one, matters to these messages."""
    for message in messages:
        body = message.body
        if isinstance(body, Resync):
            yield from (one for one in body.instances if state.index.holds_of[one])
        elif instance := getattr(body, "instance", ""):
            yield instance
