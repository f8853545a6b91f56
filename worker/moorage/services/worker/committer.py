"""Putting a batch of messages through the core and into the journal: all of it or none."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from moorage.core.step import step, undo
from moorage.engine.state import State
from moorage.model.decision import Answer, Decision, Outcome, Receipt
from moorage.model.events import Deleted, Landed
from moorage.model.ledger.reservation import Hold
from moorage.model.message import Entry, FailedMessage, Message
from moorage.model.objects import Change
from moorage.model.observation import Resync, SourceUpdate
from moorage.model.request import Request
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.store.database import CLOCK_TOLERANCE
from moorage.store.journal import LookedUp
from moorage.wire.journal.records import Record, check_readable, encode

# An entry that cannot be read back would stop every replica for good. These messages are too
# frequent to check, and their fields are as strict as those of the objects that they make.
_WELL_TRODDEN = (Request, Landed, Deleted)
_YIELD_INTERVAL = 0.02
_BATCH_SECONDS = 0.25
_FEW = 8


class Answered(NamedTuple):
    record: Record
    reply: bytes
    repeated: bool = False  # It comes from the journal, or from earlier in the batch.


class Committer:
    def __init__(
        self, process: Process, epoch: int, on_commit: Callable[[list[Record]], None]
    ) -> None:
        self._process = process
        self._epoch = epoch
        self._on_commit = on_commit
        self._last_at = 0.0

    async def commit(self, messages: Sequence[Message]) -> list[Answered | None]:
        """The answers of as many messages as one batch has time for; at least one.

        If this raises, the state is back at the last commit that we know of, and the caller must
        raise the epoch before it writes again: the failed commit may still land.
        """
        process = self._process
        async with process.replica.lock:
            state = process.replica.state
            guess = LookedUp(max(process.clock.now(), self._last_at), {}, {})
            if self._may_guess(messages, guess.now) and (
                answers := await self._attempt(state, messages, guess, guessed=True)
            ):
                return answers
            looked_up = await process.store.journal.look_up(
                (message.id for message in messages if message.id), _instances(state, messages)
            )
            process.clock.set(looked_up.now)
            return await self._attempt(state, messages, looked_up, guessed=False)

    def _may_guess(self, messages: Sequence[Message], now: float) -> bool:
        """A few requests are nearly always new, and the look-up would be a fifth of their wait."""
        return (
            self._process.store.database.remote
            and self._last_at > 0
            and len(messages) <= _FEW
            and all(isinstance(message.body, Request) for message in messages)
            and not any(abs((one.deadline or 0) - now) <= CLOCK_TOLERANCE for one in messages)
        )

    async def _attempt(
        self, state: State, messages: Sequence[Message], looked_up: LookedUp, *, guessed: bool
    ) -> list[Answered | None]:
        """No answers, and no change, if a guess was wrong."""
        journal, entries, records = self._process.store.journal, list[Entry](), list[Record]()
        state.tombstones = looked_up.tombstones
        try:
            answers = await self._decide(state, messages, looked_up, entries, records)
            started = time.perf_counter()
            if not guessed:
                await journal.commit(self._epoch, records)
            elif not await journal.commit_if_new(self._epoch, records, _instances(state, messages)):
                answers = []
        except BaseException:
            undo(state, entries)
            raise
        finally:
            state.tombstones = {}
        if not answers:
            undo(state, entries)
            return answers
        self._last_at = looked_up.now
        if records:
            self._process.metrics.committing.observe(time.perf_counter() - started)
            self._on_commit(records)
        for entry in entries:
            self._report(entry)
        return answers

    async def _decide(
        self,
        state: State,
        messages: Sequence[Message],
        looked_up: LookedUp,
        entries: list[Entry],
        records: list[Record],
    ) -> list[Answered | None]:
        answers: list[Answered | None] = []
        started = yielded = time.perf_counter()
        for message in messages:
            if known := looked_up.answers.get(message.id):
                self._process.metrics.repeats.inc()
                answers.append(Answered(known, known.reply(), repeated=True))
                continue
            before = time.perf_counter()
            new_entries, encoded = self._step(state, message, looked_up.now)
            entries += new_entries
            records += (record for record, _ in encoded)
            answer = Answered(*encoded[0]) if encoded and encoded[0][0].is_answer else None
            answers.append(answer)
            if answer and message.id:
                looked_up.answers[message.id] = answer.record
            after = time.perf_counter()
            if isinstance(message.body, Request):
                self._process.metrics.deciding.observe(after - before)
            if after - started > _BATCH_SECONDS:
                break
            if after - yielded > _YIELD_INTERVAL:
                await asyncio.sleep(0)  # For the lease and the heartbeat.
                yielded = time.perf_counter()
        return answers

    def _step(
        self, state: State, message: Message, now: float
    ) -> tuple[list[Entry], list[tuple[Record, bytes]]]:
        """A fault in one message costs that message alone."""
        entries: list[Entry] = []
        try:
            entries = step(state, message, now)
            encoded = [encode(entry, state.scope, self._epoch) for entry in entries]
            if not isinstance(message.body, _WELL_TRODDEN):
                for record, _ in encoded:
                    check_readable(record)
        except Exception as error:
            undo(state, entries)
            body = message.body
            if isinstance(body, FailedMessage):
                raise
            log.exception("a message hit a fault of ours", message_id=message.id)
            if isinstance(body, SourceUpdate | Resync):
                return [], []  # The next resync tries again.
            reason = f"{type(error).__name__} in the worker, whose log has more"
            is_request = isinstance(body, Request) or getattr(body, "kind", "") == "request"
            failed = FailedMessage("request" if is_request else "event", reason)
            return self._step(state, Message(failed, message.id), now)
        return entries, encoded

    def _report(self, entry: Entry) -> None:
        content = entry.content
        if isinstance(content, Decision | Receipt):
            self._process.metrics.count(content)
            _log_answer(content, message_id=entry.message_id, seq=entry.seq)
        elif isinstance(content, Change) and isinstance(content.before, Hold):
            _log_if_dropped(content.before, content.reason)


def _log_if_dropped(hold: Hold, reason: str) -> None:
    if reason in {"expired", "host_gone"}:
        ids = {"instance": hold.instance, "request_id": hold.request_id}
        log.warning("hold dropped", reason=reason, host=hold.target_host, **ids)


def _log_answer(answer: Answer, **ids: object) -> None:
    if isinstance(answer, Receipt):
        report = log.info if answer.applied else log.warning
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
