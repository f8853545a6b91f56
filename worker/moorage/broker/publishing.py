"""Publishing many messages in one write.

aiormq takes a task, a lock, a timer and a system call for each message, which cost more than a
decision does. This module does aiormq's bookkeeping for a whole batch, and leaves the confirms to
aiormq. It writes to attributes of aiormq's channel, so aiormq is pinned to one minor version.
"""

import asyncio
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from aiormq import Channel
from aiormq.abc import ChannelFrame
from aiormq.exceptions import DeliveryError
from pamqp.body import ContentBody
from pamqp.commands import Basic
from pamqp.constants import FRAME_END_CHAR
from pamqp.frame import marshal
from pamqp.header import ContentHeader

from moorage.broker.interface import Outgoing, PublishOutcome

_PERSISTENT = 2


class _Confirm(asyncio.Future[Any]):
    mandatory: tuple[str, str, str] | None = None  # The exchange, the key and the id.
    returned = False


def track_returns(channel: Any) -> None:
    """Aiormq matches a returned message by its id alone, which two in flight may share.

    Returns come in the order of publishing, each before its confirm.
    """

    async def on_return(frame: Basic.Return) -> None:
        header = await channel._get_frame()  # noqa: SLF001
        await channel._read_content(frame, header)  # noqa: SLF001
        returned = frame.exchange, frame.routing_key, header.properties.message_id or ""
        for confirm in channel.confirmations.values():
            if confirm.mandatory == returned and not confirm.returned:
                confirm.returned = True
                break

    channel._on_return_frame = on_return  # noqa: SLF001


class Batch:
    def __init__(self, channel: Channel, messages: Sequence[Outgoing]) -> None:
        self._channel = channel
        self._messages = messages
        self._confirms: list[_Confirm] = [_Confirm() for _ in messages]

    async def send(self) -> None:
        """Returns when each has an outcome. That never happens if the channel closes first."""
        channel = self._channel
        payload = b"".join([part for one in self._messages for part in self._frames(one)])
        async with channel.lock:
            await channel.write_queue.put(ChannelFrame(payload, should_close=False))
            # Nothing is written before our next await, so no confirm can come too early.
            for message, confirm in zip(self._messages, self._confirms, strict=True):
                channel.delivery_tag += 1
                channel.confirmations[channel.delivery_tag] = confirm
                if message.mandatory:
                    confirm.mandatory = message.exchange, message.routing_key, message.message_id
        for confirm in self._confirms:
            try:  # noqa: SIM105 - Quicker than suppress.
                await confirm
            except DeliveryError:
                pass

    def outcomes(self) -> list[PublishOutcome]:
        return list(map(_outcome, self._confirms))

    def _frames(self, message: Outgoing) -> Iterator[bytes]:
        number, body, size = self._channel.number, message.body, self._channel.max_content_size
        yield _method(number, message.exchange, message.routing_key, message.mandatory)
        yield header_frame(number, message)
        for start in range(0, len(body), size):
            yield marshal(ContentBody(body[start : start + size]), number)


def header_frame(number: int, message: Outgoing) -> bytes:
    """A result has only an id, so its header comes from a template, which is quicker."""
    if not message.message_id or message.correlation_id or message.reply_to or message.headers:
        return any_header_frame(number, message)
    name = message.message_id.encode()
    start = _result_header(number, len(name))
    return b"".join((start[:11], len(message.body).to_bytes(8), start[19:], name, FRAME_END_CHAR))


def any_header_frame(number: int, message: Outgoing) -> bytes:
    properties = Basic.Properties(
        content_type="application/json",
        delivery_mode=_PERSISTENT,
        message_id=message.message_id or None,
        correlation_id=message.correlation_id or None,
        reply_to=message.reply_to or None,
        headers=dict(message.headers) if message.headers else None,
    )
    return marshal(ContentHeader(body_size=len(message.body), properties=properties), number)


@lru_cache(maxsize=256)
def _result_header(number: int, id_length: int) -> bytes:
    """The frame up to the id, which comes last. Bytes 11 to 18 are the size of the body."""
    return any_header_frame(number, Outgoing("", "", b"", "-" * id_length))[: -id_length - 1]


@lru_cache(maxsize=256)
def _method(number: int, exchange: str, key: str, mandatory: bool) -> bytes:  # noqa: FBT001
    return marshal(Basic.Publish(exchange=exchange, routing_key=key, mandatory=mandatory), number)


def _outcome(confirm: _Confirm) -> PublishOutcome:
    if confirm.returned:
        return PublishOutcome.UNROUTABLE
    if not confirm.done() or confirm.cancelled():
        return PublishOutcome.UNCONFIRMED
    return PublishOutcome.REFUSED if confirm.exception() else PublishOutcome.CONFIRMED
