"""Reaching the workers through the broker."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from moorage.broker import topology
from moorage.broker.interface import Broker, Delivery, Outgoing, PublishOutcome, Session
from moorage.client.transport import Call, Published, Transport
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.text import rfc3339
from moorage.wire import limits
from moorage.wire.fields import parse_json

_PREFETCH = 500


class BrokerTransport(Transport):
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._connecting = asyncio.Lock()
        self._session: Session | None = None
        self._reply_to = ""
        self._waiting: dict[str, asyncio.Future[bytes]] = {}

    async def call(self, call: Call, seconds: float) -> bytes:
        correlation_id = uuid.uuid4().hex
        reply: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._waiting[correlation_id] = reply
        queued = False
        try:
            async with asyncio.timeout(seconds):
                session = await self._connected()
                await self._send(session, call, correlation_id, seconds)
                queued = True
                return await session.unless_broken(reply)
        except TimeoutError:
            if queued:
                raise
            raise UnavailableError(f"{self._broker.name} did not confirm the message") from None
        finally:
            del self._waiting[correlation_id]

    @asynccontextmanager
    async def subscribe(self, topics: Sequence[str]) -> AsyncIterator[AsyncIterator[Published]]:
        inbox: asyncio.Queue[Delivery] = asyncio.Queue()
        async with await self._broker.connect("subscriber") as session:
            await session.subscribe(topics, inbox.put_nowait, _PREFETCH)
            yield _received(session, inbox)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _send(self, session: Session, call: Call, correlation_id: str, wait: float) -> None:
        message = Outgoing(
            topology.IN,
            topology.routing_key(call.lane, call.scope),
            call.body,
            call.message_id,
            correlation_id,
            self._reply_to,
            None if call.deadline is None else {"deadline": rfc3339(call.deadline)},
            mandatory=True,
        )
        (outcome,) = await session.publish([message], wait)
        queue = topology.queue_name(call.lane, call.scope)
        if outcome == PublishOutcome.UNROUTABLE:
            raise UnavailableError(f"there is no queue {queue}: no worker has served that scope")
        if outcome != PublishOutcome.CONFIRMED:
            raise UnavailableError(f"the queue {queue} is full or unavailable")

    async def _connected(self) -> Session:
        async with self._connecting:
            if self._session is None or not self._session.alive:
                await self.close()
                self._session = None
                session = await self._broker.connect("producer")
                try:
                    self._reply_to = await session.reply_address(self._on_reply)
                except BaseException:
                    await session.close()
                    raise
                self._session = session
            return self._session

    def _on_reply(self, delivery: Delivery) -> None:
        reply = self._waiting.get(delivery.correlation_id)
        if reply is not None and not reply.done():
            reply.set_result(delivery.body)


async def _received(session: Session, inbox: asyncio.Queue[Delivery]) -> AsyncIterator[Published]:
    while True:
        delivery = await session.next_from(inbox)
        try:
            fields = parse_json(delivery.body, limits.FILE_BYTES)
        except InvalidInputError:
            fields = None  # Others may publish on the exchange too.
        if isinstance(fields, dict) and "scope" in fields:
            yield Published(delivery.routing_key, fields)
        if inbox.empty():
            await session.ack(delivery, and_earlier=True)
