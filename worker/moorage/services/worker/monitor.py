"""A worker's watch on the broker: it takes messages, and has our exchanges and queues."""

import asyncio

from moorage.broker import topology
from moorage.broker.interface import QUICK_PATIENCE, Session
from moorage.services.probing import PROBE_SECONDS, probe
from moorage.services.process import Process
from moorage.settings.worker import WorkerSettings


async def monitor_broker(process: Process, settings: WorkerSettings) -> None:
    connecting = process.broker.connect("monitor", settings.heartbeat_seconds, QUICK_PATIENCE)
    async with await connecting as session:
        while True:
            # During an alarm the broker answers nothing on a connection that has published.
            if not session.blocked:
                await session.declare(process.scope, settings.queue_length)
                await _measure(process, session)
            await probe(process, session)
            await asyncio.sleep(PROBE_SECONDS)


async def _measure(process: Process, session: Session) -> None:
    queues = [topology.queue_name(lane, process.scope) for lane in topology.LANES]
    for queue in (*queues, topology.DEAD):
        depth = await session.depth(queue)
        process.metrics.queued.labels(queue).set(depth.messages if depth else 0)
