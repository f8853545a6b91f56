"""Readiness from evidence: the broker has just confirmed a message of ours."""

import asyncio

from moorage.broker.interface import Session
from moorage.client.over_broker import BrokerTransport
from moorage.services.process import Process
from moorage.services.runtime.logs import log

PART = "broker"
PROBE_SECONDS = 1.5


async def probe(process: Process, session: Session, part: str = PART) -> None:
    """A broker that refuses or delays the message is no reason to connect again."""
    fault = await session.probe()
    process.metrics.broker_blocked.set(session.blocked is not None)
    if fault is None:
        process.health.recover(part)
        return
    if process.health.faults.get(part) != fault:
        log.error("the broker takes no messages", error=fault)
    process.health.fail(part, fault)


async def keep_probing(process: Process, transport: BrokerTransport, part: str) -> None:
    """Probe on the connection that this process sends its own messages on."""

    async def probe_all() -> None:
        while True:
            session = await transport.connected()
            await probe(process, session, part)
            await session.unless_broken(asyncio.ensure_future(asyncio.sleep(PROBE_SECONDS)))

    await process.keep_running(part, probe_all)
