"""Reaching the workers through the broker."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from moorage.broker import topology
from moorage.broker.interface import (
    QUICK_PATIENCE,
    Broker,
    Delivery,
    Outgoing,
    PublishOutcome,
    Session,
)
from moorage.client.transport import Call, Published, Transport, UnconfirmedError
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
        give_up = asyncio.get_running_loop().time() + seconds
        try:
            session = await self._open_for_sending(give_up)
            try:
                outcome = await self._send(session, call, correlation_id, give_up)
                if outcome == PublishOutcome.CONFIRMED or reply.done():
                    async with asyncio.timeout_at(None if reply.done() else give_up):
                        return await session.unless_broken(reply)
            except UnavailableError as error:
                raise UnconfirmedError(str(error)) from None
            raise self._failure(session, call, outcome)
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

    async def _send(
        self, session: Session, call: Call, correlation_id: str, give_up: float
    ) -> PublishOutcome:
        headers = {topology.BY_HEADER: call.by} if call.by else {}
        if call.deadline is not None:
            headers["deadline"] = rfc3339(call.deadline)
        message = Outgoing(
            topology.IN,
            topology.routing_key(call.lane, call.scope),
            call.body,
            call.message_id,
            correlation_id,
            self._reply_to,
            headers or None,
            mandatory=True,
        )
        (outcome,) = await session.publish([message], give_up - asyncio.get_running_loop().time())
        return outcome

    def _failure(self, session: Session, call: Call, outcome: PublishOutcome) -> UnavailableError:
        queue = topology.queue_name(call.lane, call.scope)
        if outcome == PublishOutcome.UNROUTABLE:
            return UnavailableError(f"there is no queue {queue}: no worker has served that scope")
        if outcome == PublishOutcome.REFUSED:
            return UnavailableError(f"the queue {queue} is full or unavailable")
        return UnconfirmedError(session.blocked or f"{self._broker.name} did not confirm it")

    async def _open_for_sending(self, give_up: float) -> Session:
        try:
            async with asyncio.timeout_at(give_up):
                session = await self.connected()
        except TimeoutError:
            raise UnavailableError(f"{self._broker.name}: no connection in time") from None
        if session.blocked:  # What we wrote now would be read after the alarm.
            raise UnavailableError(session.blocked)
        return session

    async def connected(self) -> Session:
        async with self._connecting:
            if self._session is None or not self._session.alive:
                await self.close()
                self._session = None
                session = await self._broker.connect("producer", patience=QUICK_PATIENCE)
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
