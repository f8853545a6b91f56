"""RabbitMQ through aio-pika.

Connections are not "robust": acknowledgements do not survive a reconnect, so the caller has to
start over anyway, and does so with a new session.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast

import aio_pika
import aiormq
from aio_pika.abc import AbstractConnection
from aiormq.abc import DeliveredMessage
from pamqp.commands import Basic
from pamqp.exceptions import PAMQPException
from yarl import URL

from moorage.broker import topology
from moorage.broker.interface import (
    PATIENCE,
    Broker,
    Delivery,
    Depth,
    Outgoing,
    PublishOutcome,
    Receiver,
    Session,
)
from moorage.broker.liveness import Liveness
from moorage.broker.properties import GARBLED
from moorage.broker.publishing import Batch, track_returns
from moorage.model.errors import InvalidInputError, UnavailableError

_SECONDS = 10
_CONNECT_SECONDS = 5
_CONNECT_SECONDS_OF_SEVERAL = 2
_PROBE_SECONDS = 2
_COPY_MILLISECONDS = 5_000
_MAX_UNCONFIRMED = 10_000
_DIRECT_REPLY = "amq.rabbitmq.reply-to"
_QUEUE_BYTES = 2**30
_SMALL_QUEUE_BYTES = 64 * 2**20
# RabbitMQ 4 drops a message after 20 redeliveries by default, and 3.10 reads a limit of -1 as 0.
# We cannot use a dead letter exchange, because the broker would copy Nova's secrets there.
_QUORUM = {"x-queue-type": "quorum", "x-delivery-limit": 1_000_000}
_FAULTS = (
    aiormq.AMQPError,
    aiormq.ChannelInvalidStateError,
    OSError,
    RuntimeError,
    EOFError,
    StopAsyncIteration,  # From aiormq, if a proxy accepts the connection and then closes it.
    PAMQPException,
)


class RabbitMq(Broker):
    """Takes one URL, or one for each node of a cluster, separated by commas."""

    def __init__(self, urls: str) -> None:
        try:
            self._urls = [URL(url) for url in re.split(r",\s*(?=amqps?://)", urls.strip())]
            valid = all(url.host and "@" not in url.path + url.fragment for url in self._urls)
        except ValueError:
            valid = False
        if not valid:
            raise InvalidInputError("a broker URL is not valid; percent-encode its password")
        self.name = ",".join(map(_shown, self._urls))

    async def connect(
        self, purpose: str, heartbeat: int = 10, patience: float = PATIENCE
    ) -> "RabbitSession":
        faults = []
        seconds = _CONNECT_SECONDS if len(self._urls) == 1 else _CONNECT_SECONDS_OF_SEVERAL
        for url in list(self._urls):
            extras = {"heartbeat": str(heartbeat), "name": f"moorage {purpose}"}
            session = RabbitSession(_shown(url))
            try:
                await session.open(url.with_query({**extras, **url.query}), seconds)
            except BaseException as error:
                self._try_last(url)
                await session.close()
                if not isinstance(error, UnavailableError):
                    raise
                faults.append(str(error))
            else:
                session.end_if_silent(patience, partial(self._try_last, url))
                return session
        raise UnavailableError("; ".join(faults))

    def _try_last(self, url: URL) -> None:
        self._urls.sort(key=url.__eq__)


def _shown(url: URL) -> str:
    return str(url.with_user(None).with_query(None))


class RabbitSession(Session):
    _connection: AbstractConnection | None = None
    _channel: aiormq.Channel
    _watching: asyncio.Task[None] | None = None

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._liveness = Liveness()
        self._late: dict[asyncio.Future[None], int] = {}  # The confirms that each still awaits.

    @property
    def blocked(self) -> str | None:
        reason = self._liveness.blocked
        return reason and f"{self._name} takes no messages, because of an alarm: {reason}"

    async def open(self, url: URL, seconds: float) -> None:
        async with self._translated(seconds):
            self._connection = aio_pika.Connection(url)
            await self._connection.connect()
            # aio-pika's message and exchange objects would double the cost of a message.
            self._wrapper = await self._connection.channel()
            self._channel = cast("aiormq.Channel", await self._wrapper.get_underlay_channel())
        track_returns(self._channel)
        self._liveness.listen(self._channel.connection)
        self._wrapper.close_callbacks.add(self._on_close)
        self._channel.on_consumer_cancel_callbacks.add(self._on_cancel)

    def end_if_silent(self, patience: float, on_silence: Callable[[], None]) -> None:
        async def watch() -> None:
            await self._liveness.until_silent(self._channel.connection, patience)
            on_silence()
            self._end(f"{self._name}: the connection has been silent for {patience:g} s")

        self._watching = asyncio.create_task(watch())

    async def declare(self, scope: str, queue_length: int) -> None:
        await self._declare_exchanges()
        await self._declare_queue(topology.DEAD, topology.DEAD_LETTERS, "drop-head")
        for lane in topology.LANES:
            queue = topology.queue_name(lane, scope)
            await self._declare_queue(queue, queue_length, "reject-publish")
            async with self._translated():
                await self._channel.queue_bind(
                    queue, topology.IN, topology.routing_key(lane, scope)
                )

    async def tap(self, exchange: str, keys: Sequence[str], queue: str, length: int) -> None:
        """Bind a queue of ours to someone else's exchange, which we must not declare.

        Not even passively: for that, RabbitMQ 4.2.6 and 4.3.0 want the right to configure it.
        """
        await self._declare_queue(queue, length, "drop-head")
        async with self._translated():
            for key in keys:
                await self._channel.queue_bind(queue, exchange, key)

    async def consume(
        self, queue: str, receiver: Receiver, prefetch: int, priority: int = 0
    ) -> None:
        arguments: dict[str, Any] = {"x-priority": priority} if priority else {}
        async with self._translated():
            await self._channel.basic_qos(prefetch_count=prefetch)
            await self._channel.basic_consume(
                queue, self._forwarding(receiver), arguments=arguments
            )

    async def probe(self) -> str | None:
        """Like a request, the probe needs a quorum queue's disks. Its queue keeps only the last."""
        self.check()
        if self.blocked:
            return self.blocked
        message = Outgoing("", topology.PROBES, b"", mandatory=True)
        (outcome,) = await self.publish([message], _PROBE_SECONDS)
        if outcome == PublishOutcome.UNROUTABLE and not self.blocked:
            await self._declare_queue(topology.PROBES, 1, "drop-head")
            (outcome,) = await self.publish([message], _PROBE_SECONDS)
        if self.blocked or outcome == PublishOutcome.CONFIRMED:
            return self.blocked
        return f"{self._name} did not confirm a message within {_PROBE_SECONDS} s"

    async def copy_input(self, queue: str, keys: Sequence[str]) -> None:
        # A quorum queue: while a classic one's node is down, every producer's message is refused.
        brief = {"x-message-ttl": _COPY_MILLISECONDS, "x-max-length-bytes": _SMALL_QUEUE_BYTES}
        await self._declare_queue(queue, topology.SUBSCRIBER_MESSAGES, "drop-head", brief)
        async with self._translated():
            for key in keys:
                await self._channel.queue_bind(queue, topology.IN, key)

    async def drain(self, queue: str) -> list[Delivery]:
        found: list[Delivery] = []
        channel = self._channel
        async with self._translated():
            started = await channel.basic_consume(
                queue, self._forwarding(found.append), no_ack=True
            )
            while (await channel.queue_declare(queue, passive=True)).message_count:  # noqa: ASYNC110
                await asyncio.sleep(0.005)
            await channel.basic_cancel(str(started.consumer_tag))  # Answered after the deliveries.
        return found

    async def subscribe(
        self, topics: Sequence[str], receiver: Receiver, prefetch: int, queue: str = ""
    ) -> None:
        queue = await self._declare_private(queue)
        await self.bind(queue, topics)
        await self.consume(queue, receiver, prefetch)

    async def bind(self, queue: str, topics: Sequence[str]) -> None:
        await self._declare_exchanges()
        async with self._translated():
            for topic in topics:
                await self._channel.queue_bind(queue, topology.RESULTS, topic)

    async def reply_address(self, receiver: Receiver) -> str:
        await self._declare_exchanges()
        async with self._translated():
            await self._channel.basic_consume(
                _DIRECT_REPLY, self._forwarding(receiver), no_ack=True
            )
        return _DIRECT_REPLY

    async def publish(
        self, messages: Sequence[Outgoing], confirm_timeout: float | None = None
    ) -> list[PublishOutcome]:
        self.check()
        if not messages:
            return []
        batch = Batch(self._channel, messages)
        sending = asyncio.ensure_future(self._send(batch))
        try:
            racing: list[asyncio.Future[Any]] = [sending, self._ended]
            await asyncio.wait(racing, timeout=confirm_timeout, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            sending.cancel()
            raise
        outcomes = batch.outcomes()
        if sending.done() and not sending.cancelled():
            sending.result()
        if unconfirmed := outcomes.count(PublishOutcome.UNCONFIRMED):
            # These may not even have been written yet, so they must be left to finish.
            self._late[sending] = unconfirmed
            sending.add_done_callback(self._late.pop)
            if sending.done() or sum(self._late.values()) > _MAX_UNCONFIRMED:
                self._end(f"{self._name}: messages are not being confirmed")
            if not self.alive:
                sending.cancel()
                self.check()
        return outcomes

    async def ack(self, delivery: Delivery, *, and_earlier: bool = False) -> None:
        async with self._translated(seconds=None):
            await self._channel.basic_ack(delivery.tag, multiple=and_earlier, wait=False)

    async def get(self, queue: str) -> Delivery | None:
        async with self._translated():
            message = await self._channel.basic_get(queue)
        return None if isinstance(message.delivery, Basic.GetEmpty) else _delivery(message)

    async def depth(self, queue: str) -> Depth | None:
        # Use a separate channel, because the broker closes it if the queue is missing.
        async with self._translated(), self._opened().channel(publisher_confirms=False) as channel:
            try:
                found = (await channel.declare_queue(queue, passive=True)).declaration_result
            except aiormq.exceptions.ChannelNotFoundEntity:
                return None
        return Depth(found.message_count or 0, found.consumer_count or 0)

    async def close(self) -> None:
        self._end(f"{self._name}: the connection is closed")
        is_silent = self._watching is not None and self._watching.done()
        if self._watching is not None:
            self._watching.cancel()
        for task in self._late:
            task.cancel()
        if self._connection is not None:
            closing = asyncio.ensure_future(self._connection.close())
            closing.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.wait([closing], timeout=0 if is_silent else 1)

    async def _send(self, batch: Batch) -> None:
        try:
            await batch.send()
        except _FAULTS as error:
            self._end(self._fault_text(error))

    async def _declare_exchanges(self) -> None:
        async with self._translated():
            for name in (topology.IN, topology.RESULTS):
                await self._channel.exchange_declare(name, exchange_type="topic", durable=True)

    async def _declare_queue(
        self, queue: str, length: int, overflow: str, more: dict[str, Any] | None = None
    ) -> None:
        """An existing queue is left as it is, as declaring it with other bounds would fail."""
        if await self.depth(queue) is None:
            bounds = _bounds(length, _QUEUE_BYTES, overflow)
            arguments: dict[str, Any] = _QUORUM | bounds | (more or {})
            async with self._translated():
                await self._channel.queue_declare(queue, durable=True, arguments=arguments)

    async def _declare_private(self, queue: str) -> str:
        bounds = _bounds(topology.SUBSCRIBER_MESSAGES, _SMALL_QUEUE_BYTES, "drop-head")
        arguments: dict[str, Any] = {"x-queue-type": "classic", **bounds}
        async with self._translated():
            declared = await self._channel.queue_declare(queue, exclusive=True, arguments=arguments)
        return str(declared.queue)

    def _forwarding(self, receiver: Receiver) -> Any:
        async def forward(message: DeliveredMessage) -> None:
            self._liveness.received_bytes += len(message.body)
            receiver(_delivery(message))

        return forward

    def _opened(self) -> AbstractConnection:
        if self._connection is None:
            raise UnavailableError(f"{self._name}: not connected")
        return self._connection

    def _on_close(self, _: object, error: BaseException | None) -> None:
        self._end(self._fault_text(error))

    def _on_cancel(self, _: object) -> None:
        self._end(f"{self._name}: a queue was deleted")

    def _fault_text(self, error: BaseException | None) -> str:
        if error is None or isinstance(error, asyncio.CancelledError | StopAsyncIteration):
            return f"{self._name}: the connection was lost"
        if isinstance(error, TimeoutError):
            return f"{self._name}: no answer in time"
        return f"{self._name}: {str(error) or type(error).__name__}"

    @asynccontextmanager
    async def _while_answering(self, seconds: float) -> AsyncIterator[None]:
        """A timeout that comes at once when the session ends, and never during an alarm.

        The broker does not notice that a blocked connection has closed, so new ones would pile up.
        """

        async def expire(limit: asyncio.Timeout) -> None:
            await asyncio.wait([self._ended], timeout=seconds)
            while self.alive and self.blocked:
                await asyncio.wait([self._ended], timeout=seconds)
            limit.reschedule(0)

        async with asyncio.timeout(None) as timeout:
            expiring = asyncio.create_task(expire(timeout))
            try:
                yield
            finally:
                expiring.cancel()

    @asynccontextmanager
    async def _translated(self, seconds: float | None = _SECONDS) -> AsyncIterator[None]:
        self.check()
        try:
            if seconds is None:
                yield
            else:
                async with self._while_answering(seconds):
                    yield
        except (*_FAULTS, asyncio.CancelledError) as error:
            # When a connection dies, aiormq cancels its callers, and may also replace a
            # cancellation of our own task by its error. So only the task knows which it was.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            self._end(self._fault_text(error))
            is_cut_short = isinstance(error, TimeoutError)
            fault = self._ended.result() if is_cut_short else self._fault_text(error)
            raise UnavailableError(fault) from None


def _bounds(length: int, size: int, overflow: str) -> dict[str, Any]:
    return {"x-max-length": length, "x-max-length-bytes": size, "x-overflow": overflow}


def _delivery(message: DeliveredMessage) -> Delivery:
    properties = message.header.properties
    headers = properties.headers or {}
    counts = [headers.get("x-delivery-count"), headers.get("x-acquired-count")]
    earlier = max((count for count in counts if isinstance(count, int)), default=1)
    return Delivery(
        tag=message.delivery_tag or 0,
        routing_key=message.routing_key or "",
        body=message.body,
        message_id=properties.message_id or "",
        correlation_id=properties.correlation_id or "",
        reply_to=properties.reply_to or "",
        headers=headers,
        earlier_deliveries=max(earlier, 1) if message.redelivered else 0,
        garbled=GARBLED in headers,
    )
