"""What the worker relies on in a broker, for RabbitMQ and for the in-process bus alike."""

import asyncio
from functools import partial

import pytest
from aiormq.abc import TaskWrapper
from pamqp.commands import Connection
from pamqp.frame import marshal

from moorage.broker import rabbitmq, topology
from moorage.broker.interface import Outgoing, PublishOutcome
from moorage.model.errors import UnavailableError
from moorage.services.process import open_broker
from tests.servers import Link, RabbitCluster, free_port
from tests.servers.polling import until

QUEUE = topology.queue_name("request", "default")
GREETING = marshal(Connection.Start(server_properties={}), 0)


@pytest.fixture(params=["rabbitmq", "bus"])
def broker(request):
    return open_broker(
        request.getfixturevalue("broker_url") if request.param == "rabbitmq" else None
    )


def messages(count, key="request.default"):
    return [Outgoing(topology.IN, key, b"%d" % number, mandatory=True) for number in range(count)]


async def test_messages_that_outlast_the_confirm_timeout_still_arrive(broker):
    inbox = asyncio.Queue()
    async with await broker.connect("test") as session:
        await session.declare("default", 1_000)
        await session.consume(QUEUE, inbox.put_nowait, 1_000)
        await session.publish(messages(300), confirm_timeout=0)
        bodies = [(await asyncio.wait_for(inbox.get(), 60)).body for _ in range(300)]
    assert bodies == [message.body for message in messages(300)]


async def test_what_is_not_acknowledged_comes_back_in_order(broker):
    inbox = asyncio.Queue()
    async with await broker.connect("test") as session:
        await session.declare("default", 1_000)
        assert await session.publish(messages(1, "request.nowhere")) == [PublishOutcome.UNROUTABLE]
        assert await session.publish(messages(4)) == [PublishOutcome.CONFIRMED] * 4
        await session.consume(QUEUE, inbox.put_nowait, 10)
        received = [await inbox.get() for _ in range(4)]
        await session.ack(received[1], and_earlier=True)
    async with await broker.connect("test") as session:
        await session.consume(QUEUE, inbox.put_nowait, 10)
        again = [await inbox.get() for _ in range(2)]
    assert [(one.body, one.earlier_deliveries) for one in again] == [(b"2", 1), (b"3", 1)]


async def test_each_message_of_a_batch_has_its_own_outcome_and_long_ones_arrive_whole(broker):
    inbox, (small,) = asyncio.Queue(), messages(1)
    long = small._replace(body=bytes(range(256)) * 4_000, message_id="long", headers={"a": "b"})
    async with await broker.connect("test") as session:
        await session.declare("default", 2)
        batch = [long, *messages(1, "request.nowhere"), small._replace(body=b"")]
        assert await session.publish(batch) == [
            PublishOutcome.CONFIRMED,
            PublishOutcome.UNROUTABLE,
            PublishOutcome.CONFIRMED,
        ]
        # A quorum queue learns that it is full a few messages late.
        for _ in range(100):
            if PublishOutcome.REFUSED in (outcomes := await session.publish(messages(2))):
                break
        assert PublishOutcome.REFUSED in outcomes
        await session.consume(QUEUE, inbox.put_nowait, 2)
        first, second = await inbox.get(), await inbox.get()
    assert (first.body, first.message_id, first.headers["a"]) == (long.body, "long", "b")
    assert second.body == b""


async def test_messages_in_flight_with_one_id_each_get_their_own_outcome(broker):
    routed, lost = (
        messages(1, key)[0]._replace(message_id="m") for key in ("request.default", "x")
    )
    confirmed, unroutable = PublishOutcome.CONFIRMED, PublishOutcome.UNROUTABLE
    async with await broker.connect("test") as session:
        await session.declare("default", 1_000)
        outcomes = await asyncio.gather(
            session.publish([lost, lost, routed, lost]), session.publish([lost, routed])
        )
    assert outcomes == [[unroutable, unroutable, confirmed, unroutable], [unroutable, confirmed]]


async def test_copies_of_the_input_are_drained_whole_and_in_order(broker):
    async with await broker.connect("test") as session:
        await session.declare("default", 10_000)
        await session.copy_input("moorage.copies", ["request.default"])
        await session.publish(sent := messages(1_000))
        assert [one.body for one in await session.drain("moorage.copies")] == [m.body for m in sent]
        assert await session.depth("moorage.copies") == (0, 0)
        assert (await session.depth(QUEUE)).messages == 1_000


async def test_copies_that_nobody_reads_expire(broker_url, stack, monkeypatch):
    monkeypatch.setattr(rabbitmq, "_COPY_MILLISECONDS", 100)
    async with await open_broker(broker_url).connect("test") as session:
        await session.copy_input("moorage.copies", [])
        copy = Outgoing("", "moorage.copies", b"{}", mandatory=True)
        assert await session.publish([copy]) == [PublishOutcome.CONFIRMED]
    look = partial(stack.client().channel.queue_declare, "moorage.copies", passive=True)
    until(lambda: look().method.message_count == 0)


async def test_the_death_of_the_node_that_asked_for_copies_refuses_no_message():
    with RabbitCluster() as cluster:
        async with (
            await open_broker(cluster.urls[0]).connect("producer") as producer,
            await open_broker(cluster.urls[1]).connect("standby") as standby,
        ):
            await producer.declare("default", 1_000)
            await standby.copy_input("moorage.copies", ["request.default"])
            cluster.nodes[1].kill()
            outcomes = [await producer.publish(messages(1), 60) for _ in range(3)]
            assert outcomes == [[PublishOutcome.CONFIRMED]] * 3


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", GREETING])
async def test_a_server_that_hangs_up_during_the_handshake_is_an_outage(answer):
    async def hang_up(reader, writer):
        await reader.read(8)
        writer.write(answer)
        writer.write_eof()
        await reader.read()
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1") as server:
        broker = open_broker(f"amqp://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        with pytest.raises(UnavailableError):
            await broker.connect("test")


async def test_a_proxy_without_a_broker_behind_it_is_an_outage():
    with Link(f"amqp://guest:guest@127.0.0.1:{free_port()}/") as proxy:
        for _ in range(100):  # aiormq's error depends on whether the close beats its first read.
            with pytest.raises(UnavailableError):
                await open_broker(proxy.url).connect("test")


async def test_a_probe_fails_while_its_message_is_not_taken(broker_url, stack):
    full = {"x-max-length": 0, "x-overflow": "reject-publish"}
    channel = stack.client().channel
    channel.queue_declare(topology.PROBES, durable=True, arguments=full)
    async with await open_broker(broker_url).connect("test") as session:
        assert "did not confirm" in await session.probe()
        channel.queue_delete(topology.PROBES)
        assert await session.probe() is None


async def test_giving_up_on_an_unroutable_message_does_not_harm_the_session(broker_url):
    async with await open_broker(broker_url).connect("test") as session:
        await session.declare("default", 1_000)
        for attempt in range(300):
            sending = asyncio.ensure_future(session.publish(messages(1, "request.nowhere")))
            await asyncio.sleep(attempt % 30 / 20_000)
            sending.cancel()
        assert await session.publish(messages(1), confirm_timeout=20) == [PublishOutcome.CONFIRMED]


async def test_a_cancellation_passes_through_when_the_connection_dies_with_it(broker_url):
    async with await open_broker(broker_url).connect("test") as session:
        binding = asyncio.create_task(session.bind("any", ["#"]))
        await asyncio.sleep(0)
        # As when a broker is killed: aiormq gives its error to every call that is under way.
        for call in list(session._channel._Base__future_store.futures):
            if isinstance(call, TaskWrapper):
                call.throw(ConnectionResetError())
        binding.cancel()
        await asyncio.wait([binding])
    assert binding.cancelled()
