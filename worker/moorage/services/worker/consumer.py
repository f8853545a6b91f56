"""The leader's consumer. It batches requests and events, and then replies and acknowledges."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import orjson

from moorage.broker import topology
from moorage.broker.interface import Delivery, Outgoing, PublishOutcome, Session
from moorage.model.decision import Decision
from moorage.model.errors import InvalidInputError
from moorage.model.message import FailedMessage, Kind, Message, Unreadable
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import all_waiting
from moorage.services.worker.batch import Answered
from moorage.services.worker.committer import Committer
from moorage.services.worker.dead_letters import dead_letter, is_dead
from moorage.services.worker.faults import failed_message
from moorage.services.worker.outbox import as_result
from moorage.services.worker.rereads import Rereads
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


def read_delivery(kind: Kind, delivery: Delivery) -> Message:
    if delivery.garbled:
        error = InvalidInputError("its AMQP properties cannot be decoded; they must be UTF-8")
        return Message(Unreadable(kind, error), storable(delivery.message_id))
    try:
        return decode(kind, delivery.body, delivery.message_id, delivery.headers.get("deadline"))
    except Exception as error:  # noqa: BLE001 - Whatever it is, it must cost one message only.
        return failed_message(kind, storable(delivery.message_id), error)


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
        epoch: int,
        batch_size: int,
    ) -> None:
        self._rereads = rereads
        self._process = process
        self._session = session
        self._committer = committer
        self._epoch = epoch
        self._batch_size = batch_size
        self.waiting: deque[Arrived] = deque()
        self._tried_alone = False
        # Bounded by the prefetch, since nothing in here has been acknowledged.
        self._unsent: asyncio.Queue[tuple[list[Outgoing], Delivery]] = asyncio.Queue()

    async def open(self, on_arrival: Callable[[], None]) -> None:
        def receive(kind: Kind, delivery: Delivery) -> None:
            self.waiting.append(Arrived(kind, delivery, time.perf_counter()))
            on_arrival()

        kinds: tuple[Kind, ...] = ("event", "request")
        for kind in kinds:
            queue = topology.queue_name(kind, self._process.scope)
            await self._session.consume(queue, partial(receive, kind), 2 * self._batch_size)

    async def process_batch(self) -> None:
        """Commit what has arrived, without waiting for more."""

        def postpones(decision: Decision, place: int) -> bool:
            # Another round would count as another crash for a message that is tried alone.
            arrived = batch[place]
            return not _is_suspicious(arrived) and self._rereads.postpones(decision, arrived.at)

        if _is_suspicious(self.waiting[0]):
            batch = [self.waiting[0]]
            messages = [await self._retry_alone(batch[0])]
        else:
            batch = self._next_batch()
            messages = [read_delivery(kind, delivery) for kind, delivery, _ in batch]
        outgoing: list[Outgoing] = []
        answers = await self._committer.commit(messages, postpones)
        for answer in answers:
            arrived = self.waiting.popleft()
            outgoing += self._outgoing(arrived, answer) if answer else ()
            self._process.metrics.answering.observe(time.perf_counter() - arrived.at)
        if answers:
            self._unsent.put_nowait((outgoing, batch[len(answers) - 1].delivery))
        await self._rereads.read()

    async def send_answers(self) -> None:
        """Runs beside the next batch. Results go out through the outbox, which is durable."""
        while True:
            batches = await all_waiting(self._unsent)
            outgoing = [message for messages, _ in batches for message in messages]
            if PublishOutcome.UNCONFIRMED in await self._session.publish(outgoing, REPLY_TIMEOUT):
                log.warning("replies are slow to be confirmed; acknowledging without waiting")
            await self._session.ack(batches[-1][1], and_earlier=True)
            for _ in batches:
                self._unsent.task_done()

    async def finish(self) -> None:
        await self._unsent.join()

    def _next_batch(self) -> list[Arrived]:
        batch: list[Arrived] = []
        size = 0
        for arrived in self.waiting:
            if len(batch) == self._batch_size or size > _BATCH_BYTES or _is_suspicious(arrived):
                break
            batch.append(arrived)
            size += len(arrived.delivery.body)
        return batch

    async def _retry_alone(self, arrived: Arrived) -> Message:
        kind, delivery, _ = arrived
        # Acknowledge earlier messages first. The lease counts crashes for one message only, so a
        # redelivered earlier message would reset the count.
        await self.finish()
        suspect = hashlib.sha256(delivery.message_id.encode() + delivery.body).hexdigest()
        first, self._tried_alone = not self._tried_alone, True
        attempts = await self._process.store.lease.count_attempt(self._epoch, suspect, first=first)
        if attempts <= _MAX_ATTEMPTS:
            return read_delivery(kind, delivery)
        reason = f"{_MAX_ATTEMPTS} lock holders in a row stopped while working on it alone"
        return Message(FailedMessage(kind, reason), storable(delivery.message_id))

    def _outgoing(self, arrived: Arrived, answer: Answered) -> list[Outgoing]:
        kind, delivery, _ = arrived
        outgoing = reply_to(delivery, answer.reply)
        if answer.repeated:
            outgoing.append(as_result(answer.record, self._process.scope))
        # After a redelivery, we cannot know whether the earlier leader sent the dead letter.
        if is_dead(answer.record) and (not answer.repeated or delivery.earlier_deliveries):
            outgoing.append(dead_letter(delivery, kind, orjson.loads(answer.record.body)))
        return outgoing


def _is_suspicious(arrived: Arrived) -> bool:
    return arrived.delivery.earlier_deliveries >= _SUSPICIOUS_DELIVERIES
