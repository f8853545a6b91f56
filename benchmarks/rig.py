"""Real servers and processes for the benchmarks, and a low-overhead producer."""

import asyncio
import itertools
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import aiormq
from pamqp.commands import Basic

from moorage.model.objects import Object
from moorage.services.runtime.gc_tuning import tune_gc
from moorage.wire.objects import dump_object
from tests.servers import Postgres, RabbitMQ
from tests.servers.databases import run_sql
from tests.support.processes import Daemon
from tests.support.stack import Stack

_WAL_SEGMENTS = 56
_numbers = itertools.count()


@contextmanager
def servers() -> Iterator[tuple[RabbitMQ, Postgres]]:
    tune_gc()  # The producer's own pauses would count as the worker's.
    with RabbitMQ() as broker, Postgres(config={"min_wal_size": "1GB"}) as database:
        _recycle_wal(database.url)
        yield broker, database


def _recycle_wal(url: str) -> None:
    """A new server stalls a commit for each 16 MB of log that it creates. One in use has spares."""
    for _ in range(_WAL_SEGMENTS):
        run_sql(url, "SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
    run_sql(url, "CHECKPOINT")


@contextmanager
def stack_on(broker: RabbitMQ, database: Postgres, fleet: Iterable[Object] = ()) -> Iterator[Stack]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Stack(Path(folder), broker.create_vhost(), database.create_database()) as stack,
    ):
        stack.fleet(*map(dump_object, fleet))
        yield stack


def megabytes(pid: int, figure: str = "VmRSS") -> float:
    """A process's memory, from Linux's /proc. VmHWM is the peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(figure)) * 1024 / 10**6


def cpu_seconds(daemon: Daemon) -> float:
    """From the clock that clock_getcpuclockid names on Linux. /proc counts only in ticks."""
    return time.clock_gettime(~daemon.process.pid << 3 | 2)


def machine_seconds() -> float:
    """The CPU time of all processes together."""
    user, nice, system, _, _, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft) / os.sysconf("SC_CLK_TCK")


def settle(*daemons: Daemon, seconds: float = 1) -> None:
    """Wait until the processes have been nearly idle for this long."""
    before = -1.0
    while (spent := sum(map(cpu_seconds, daemons))) - before > 0.05 * seconds * len(daemons):
        before = spent
        time.sleep(seconds)


class Producer:
    def __init__(self, channel: aiormq.abc.AbstractChannel) -> None:
        self._channel = channel
        self._waiting: dict[str, asyncio.Future[bytes]] = {}

    async def call(self, body: bytes, key: str = "request.default") -> bytes:
        name = f"m{next(_numbers)}"
        reply = self._waiting[name] = asyncio.get_running_loop().create_future()
        properties = Basic.Properties(
            delivery_mode=2, message_id=name, correlation_id=name, reply_to="amq.rabbitmq.reply-to"
        )
        await self._channel.basic_publish(
            body, exchange="moorage.in", routing_key=key, properties=properties, wait=False
        )
        return await reply

    async def timed(self, body: bytes) -> float:
        started = time.perf_counter()
        await self.call(body)
        return time.perf_counter() - started

    async def flood(self, bodies: Iterable[bytes], key: str = "request.default") -> list[str]:
        """Keep 300 messages in flight until all are answered. Returns the outcomes."""
        return await self.mixed_flood((key, body) for body in bodies)

    async def mixed_flood(self, messages: Iterable[tuple[str, bytes]]) -> list[str]:
        """The same, with a routing key for each message."""
        remaining, outcomes = iter(messages), []

        async def keep_sending() -> None:
            for key, body in remaining:
                reply = await self.call(body, key)
                outcomes.append(reply.partition(b'"outcome":"')[2].partition(b'"')[0].decode())

        await asyncio.gather(*(keep_sending() for _ in range(300)))
        return outcomes

    async def on_reply(self, message: aiormq.abc.DeliveredMessage) -> None:
        if reply := self._waiting.pop(message.header.properties.correlation_id, None):
            reply.set_result(message.body)


@asynccontextmanager
async def producer(stack: Stack) -> AsyncIterator[Producer]:
    connection = await aiormq.connect(stack.settings["broker_url"])
    try:
        channel = await connection.channel(publisher_confirms=False)
        sender = Producer(channel)
        await channel.basic_consume("amq.rabbitmq.reply-to", sender.on_reply, no_ack=True)
        yield sender
    finally:
        await connection.close()


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()
