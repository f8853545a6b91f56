"""Publishing many messages in one write.

aiormq takes a task, a lock, a timer and a system call for each message, which cost more than a
decision does. This module does aiormq's bookkeeping for a whole batch, and leaves the confirms to
aiormq. It writes to attributes of aiormq's channel, so aiormq is pinned to one minor version.
"""

import asyncio
import uuid
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from aiormq import Channel
from aiormq.abc import ChannelFrame
from aiormq.exceptions import DeliveryError, PublishError
from pamqp.body import ContentBody
from pamqp.commands import Basic
from pamqp.frame import marshal
from pamqp.header import ContentHeader

from moorage.broker.interface import Outgoing, PublishOutcome

_PERSISTENT = 2


class _Confirm(asyncio.Future[Any]):
    def set_exception(self, exception: type | BaseException) -> None:
        """Ignore a return that comes after the sender gave up. It would kill aiormq's reader."""
        if not self.done():
            super().set_exception(exception)


class Batch:
    def __init__(self, channel: Channel, messages: Sequence[Outgoing]) -> None:
        self._channel = channel
        # A returned message is recognised by its id.
        self._messages = [
            one._replace(message_id=uuid.uuid4().hex)
            if one.mandatory and not one.message_id
            else one
            for one in messages
        ]
        self._confirms: list[_Confirm] = [_Confirm() for _ in messages]

    async def send(self) -> None:
        """Returns when each has an outcome. That never happens if the channel closes first."""
        channel = self._channel
        payload = b"".join([part for one in self._messages for part in self._frames(one)])
        tags = {}
        try:
            async with channel.lock:
                await channel.write_queue.put(ChannelFrame(payload, should_close=False))
                # Nothing is written before our next await, so no confirm can come too early.
                for message, confirm in zip(self._messages, self._confirms, strict=True):
                    channel.delivery_tag += 1
                    channel.confirmations[channel.delivery_tag] = confirm
                    if message.mandatory:
                        tags[message.message_id] = channel.delivery_tag
                channel.message_id_delivery_tag.update(tags)
            for confirm in self._confirms:
                try:  # noqa: SIM105 - Quicker than suppress.
                    await confirm
                except DeliveryError:
                    pass
        finally:
            for message_id, tag in tags.items():
                if channel.message_id_delivery_tag.get(message_id) == tag:
                    del channel.message_id_delivery_tag[message_id]

    def outcomes(self) -> list[PublishOutcome]:
        return list(map(_outcome, self._confirms))

    def _frames(self, message: Outgoing) -> Iterator[bytes]:
        number, body, size = self._channel.number, message.body, self._channel.max_content_size
        properties = Basic.Properties(
            content_type="application/json",
            delivery_mode=_PERSISTENT,
            message_id=message.message_id or None,
            correlation_id=message.correlation_id or None,
            reply_to=message.reply_to or None,
            headers=dict(message.headers) if message.headers else None,
        )
        yield _method(number, message.exchange, message.routing_key, message.mandatory)
        yield marshal(ContentHeader(body_size=len(body), properties=properties), number)
        for start in range(0, len(body), size):
            yield marshal(ContentBody(body[start : start + size]), number)


@lru_cache(maxsize=256)
def _method(number: int, exchange: str, key: str, mandatory: bool) -> bytes:  # noqa: FBT001
    return marshal(Basic.Publish(exchange=exchange, routing_key=key, mandatory=mandatory), number)


def _outcome(confirm: asyncio.Future[Any]) -> PublishOutcome:
    if not confirm.done() or confirm.cancelled():
        return PublishOutcome.UNCONFIRMED
    error = confirm.exception()
    if error is None:
        return PublishOutcome.CONFIRMED
    return PublishOutcome.UNROUTABLE if isinstance(error, PublishError) else PublishOutcome.REFUSED
