"""The leader's consumer. It batches requests and events, and then replies and acknowledges."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import orjson

from moorage.broker import topology
from moorage.broker.interface import Delivery, Outgoing, PublishOutcome, Session
from moorage.model.decision import Decision
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.message import FailedMessage, Kind, Message, Unreadable
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import all_waiting
from moorage.services.worker.batch import Answered
from moorage.services.worker.committer import Committer
from moorage.services.worker.dead_letters import dead_letter, is_dead
from moorage.services.worker.faults import failed_message
from moorage.services.worker.outbox import as_result
from moorage.services.worker.ownership import Ownership
from moorage.services.worker.rereads import Rereads
from moorage.services.worker.spare_copies import KINDS, SpareCopies
from moorage.settings.worker import WorkerSettings
from moorage.store.database import UnstorableError
from moorage.wire.inbound import decode, storable
from moorage.wire.results.truncate import publishable

_BATCH_BYTES = 2 * 2**20
# A crash returns every prefetched message, so delivery counts cannot tell which one caused it.
# A message that was delivered this often is tried alone, and is noted in the lease beforehand.
_SUSPICIOUS_DELIVERIES = 2
_MAX_ATTEMPTS = 2
REPLY_TIMEOUT = 2  # So that one caller's broken reply queue cannot stop the acknowledgements.


class Arrived(NamedTuple):
    kind: Kind
    delivery: Delivery
    at: float
    is_copy: bool = False  # A former leader has the original, so this one is not acknowledged.


def read_delivery(kind: Kind, delivery: Delivery) -> Message:
    if delivery.garbled:
        error = InvalidInputError("its AMQP properties cannot be decoded; they must be UTF-8")
        return Message(Unreadable(kind, error), storable(delivery.message_id))
    try:
        message = decode(kind, delivery.body, delivery.message_id, delivery.headers.get("deadline"))
    except Exception as error:  # noqa: BLE001 - Whatever it is, it must cost one message only.
        return failed_message(kind, storable(delivery.message_id), error)
    by = delivery.headers.get(topology.BY_HEADER)
    return message._replace(by=storable(by)) if isinstance(by, str) else message


def reply_to(delivery: Delivery, body: bytes) -> list[Outgoing]:
    if not delivery.reply_to:
        return []
    return [
        Outgoing("", delivery.reply_to, publishable(body), correlation_id=delivery.correlation_id)
    ]


class Consumer:
    def __init__(
        self,
        process: Process,
        session: Session,
        committer: Committer,
        rereads: Rereads,
        ownership: Ownership,
        settings: WorkerSettings,
    ) -> None:
        self._rereads = rereads
        self._ownership = ownership
        self._process = process
        self._session = session
        self._committer = committer
        self._settings = settings
        self.waiting: deque[Arrived] = deque()
        self._tried_alone = False
        # Bounded by the prefetch, since nothing in here has been acknowledged.
        self._unsent: asyncio.Queue[tuple[list[Outgoing], list[Delivery]]] = asyncio.Queue()

    async def open(
        self, copies: SpareCopies, published: int, on_arrival: Callable[[], None]
    ) -> None:
        def receive(kind: Kind, delivery: Delivery) -> None:
            self.waiting.append(Arrived(kind, delivery, time.perf_counter()))
            on_arrival()

        are_needed, epoch = await copies.are_needed(), self._committer.epoch
        for kind in KINDS:
            queue = topology.queue_name(kind, self._process.scope)
            # With the epoch as priority, a former leader that lingers gets no new messages.
            await self._session.consume(
                queue, partial(receive, kind), 2 * self._settings.batch_size, epoch
            )
        if not are_needed:
            return
        unanswered, now = await copies.unanswered(published), time.perf_counter()
        log.info("taking over a former leader's messages", messages=len(unanswered))
        self.waiting.extendleft(
            Arrived(kind, copy, now, is_copy=True) for kind, copy in reversed(unanswered)
        )

    async def process_batch(self) -> None:
        """Commit what has arrived, without waiting for more."""

        def postpones(decision: Decision, place: int) -> bool:
            return self._rereads.postpones(decision, batch[place].at)

        if _is_suspicious(self.waiting[0]):
            batch = [self.waiting[0]]
            answers = await self._commit_alone(batch[0])
        else:
            batch = self._next_batch()
            messages = [read_delivery(one.kind, one.delivery) for one in batch]
            answers = await self._committer.commit(
                await self._ownership.checked(messages), postpones
            )
        outgoing: list[Outgoing] = []
        for answer in answers:
            arrived = self.waiting.popleft()
            outgoing += self._outgoing(arrived, answer) if answer else ()
            self._process.metrics.answering.observe(time.perf_counter() - arrived.at)
        if answers:
            done = [one.delivery for one in batch[: len(answers)] if not one.is_copy]
            self._unsent.put_nowait((outgoing, done[-1:]))
        await self._rereads.read()

    async def send_answers(self) -> None:
        """Runs beside the next batch. Results go out through the outbox, which is durable."""
        while True:
            batches = await all_waiting(self._unsent)
            outgoing = [message for messages, _ in batches for message in messages]
            outcomes = await self._session.publish(outgoing, REPLY_TIMEOUT)
            if PublishOutcome.UNCONFIRMED in outcomes:
                log.warning("replies are slow to be confirmed; acknowledging without waiting")
            if PublishOutcome.UNROUTABLE in outcomes:  # The queue of dead letters was deleted.
                await self._session.declare(self._process.scope, self._settings.queue_length)
                pairs = zip(outgoing, outcomes, strict=True)
                lost = [one for one, outcome in pairs if outcome == PublishOutcome.UNROUTABLE]
                await self._session.publish(lost, REPLY_TIMEOUT)
            for last in [delivery for _, done in batches for delivery in done][-1:]:
                await self._session.ack(last, and_earlier=True)
            for _ in batches:
                self._unsent.task_done()

    async def finish(self) -> None:
        await self._unsent.join()

    def _next_batch(self) -> list[Arrived]:
        batch: list[Arrived] = []
        size = 0
        for arrived in self.waiting:
            if (
                len(batch) == self._settings.batch_size
                or size > _BATCH_BYTES
                or _is_suspicious(arrived)
            ):
                break
            batch.append(arrived)
            size += len(arrived.delivery.body)
        return batch

    async def _commit_alone(self, arrived: Arrived) -> list[Answered | None]:
        """Only a stop while we decode or decide counts against it, and no fault of a server."""
        kind, delivery = arrived.kind, arrived.delivery
        lease, epoch = self._process.store.lease, self._committer.epoch

        def given_up(reason: str) -> list[Message]:
            return [Message(FailedMessage(kind, reason), storable(delivery.message_id))]

        # Acknowledge earlier messages first. The lease counts crashes for one message only, so a
        # redelivered earlier message would reset the count.
        await self.finish()
        suspect = hashlib.sha256(delivery.message_id.encode() + delivery.body).hexdigest()
        first, self._tried_alone = not self._tried_alone, True
        if await lease.count_attempt(epoch, suspect, first=first) > _MAX_ATTEMPTS:
            reason = f"{_MAX_ATTEMPTS} lock holders in a row stopped while working on it alone"
            return await self._committer.commit(given_up(reason))
        clear = partial(lease.clear_attempts, epoch)
        try:
            messages = await self._ownership.checked([read_delivery(kind, delivery)])
            return await self._committer.commit(messages, when_decided=clear)
        except UnstorableError as error:
            log.error("the database refuses a message's values", error=str(error))
            return await self._committer.commit(given_up("the database cannot store its answer"))
        except (UnavailableError, asyncio.CancelledError):
            with suppress(UnavailableError, TimeoutError):
                await asyncio.wait_for(clear(), 1)
            raise

    def _outgoing(self, arrived: Arrived, answer: Answered) -> list[Outgoing]:
        kind, delivery = arrived.kind, arrived.delivery
        outgoing = reply_to(delivery, answer.reply)
        if answer.repeated:
            outgoing.append(as_result(answer.record, self._process.scope))
        # After a redelivery, we cannot know whether the earlier leader sent the dead letter.
        if is_dead(answer.record) and (not answer.repeated or delivery.earlier_deliveries):
            outgoing.append(dead_letter(delivery, kind, orjson.loads(answer.record.body)))
        return outgoing


def _is_suspicious(arrived: Arrived) -> bool:
    return arrived.delivery.earlier_deliveries >= _SUSPICIOUS_DELIVERIES
