"""What the worker relies on in a broker, for RabbitMQ and for the in-process bus alike."""

import asyncio

import pytest

from moorage.broker import topology
from moorage.broker.interface import Fate, Outgoing
from moorage.services.node import open_broker

QUEUE = topology.queue_name("request", "default")


@pytest.fixture(params=["rabbitmq", "bus"])
def broker(request):
    return open_broker(
        request.getfixturevalue("broker_url") if request.param == "rabbitmq" else None
    )


def messages(count, key="request.default"):
    return [Outgoing(topology.IN, key, b"%d" % number, mandatory=True) for number in range(count)]


async def test_messages_that_outlast_the_publishers_patience_still_arrive(broker):
    inbox = asyncio.Queue()
    async with await broker.connect("test") as session:
        await session.declare("default", 1_000)
        await session.consume(QUEUE, inbox.put_nowait, 1_000)
        await session.publish(messages(300), patience=0)
        bodies = [(await asyncio.wait_for(inbox.get(), 60)).body for _ in range(300)]
    assert bodies == [message.body for message in messages(300)]


async def test_what_is_not_acknowledged_comes_back_in_order(broker):
    inbox = asyncio.Queue()
    async with await broker.connect("test") as session:
        await session.declare("default", 1_000)
        assert await session.publish(messages(1, "request.nowhere")) == [Fate.UNROUTABLE]
        assert await session.publish(messages(4)) == [Fate.CONFIRMED] * 4
        await session.consume(QUEUE, inbox.put_nowait, 10)
        received = [await inbox.get() for _ in range(4)]
        await session.ack(received[1], and_earlier=True)
    async with await broker.connect("test") as session:
        await session.consume(QUEUE, inbox.put_nowait, 10)
        again = [await inbox.get() for _ in range(2)]
    assert [(one.body, one.earlier_deliveries) for one in again] == [(b"2", 1), (b"3", 1)]
