"""Read-only requests. Any worker answers them from its replica, with or without the lock."""

import asyncio

from moorage.broker import topology
from moorage.broker.interface import QUICK_PATIENCE, Delivery, Outgoing, Session
from moorage.core.decide import decide
from moorage.engine.state import State
from moorage.model.decision import Outcome
from moorage.model.message import FailedMessage, Message
from moorage.services.process import Process
from moorage.services.runtime.tasks import all_waiting, race
from moorage.services.worker.consumer import REPLY_TIMEOUT, read_delivery, reply_to
from moorage.services.worker.dead_letters import dead_letter
from moorage.services.worker.faults import failed_message
from moorage.wire.fields import to_json
from moorage.wire.inbound import storable
from moorage.wire.journal.records import PUBLISHED_HOSTS
from moorage.wire.results.encode import decision_topic, dump_preview
from moorage.wire.results.truncate import publishable

PART = "queries"
_PREFETCH = 8
_MAX_DELIVERIES = 3


async def serve_queries(process: Process, queue_length: int, heartbeat: int) -> None:
    inbox: asyncio.Queue[Delivery] = asyncio.Queue()
    await process.replica.catch_up()
    async with await process.broker.connect("queries", heartbeat, QUICK_PATIENCE) as session:
        await session.declare(process.scope, queue_length)
        await session.consume(
            topology.queue_name("query", process.scope), inbox.put_nowait, _PREFETCH
        )
        process.health.recover(PART)
        await race(session.watch(), _answer_all(process, session, inbox))


async def _answer_all(process: Process, session: Session, inbox: asyncio.Queue[Delivery]) -> None:
    while True:
        batch = await all_waiting(inbox)
        # Reading the journal first means that a query sees every decision already answered.
        outgoing = []
        async with process.replica.current() as state:
            for delivery in batch:
                outgoing += _answer(process, state, delivery)
                await asyncio.sleep(0)
        await session.publish(outgoing, REPLY_TIMEOUT)
        await session.ack(batch[-1], and_earlier=True)


def _answer(process: Process, state: State, delivery: Delivery) -> list[Outgoing]:
    now, message_id = process.clock.now(), storable(delivery.message_id)
    try:
        if delivery.earlier_deliveries >= _MAX_DELIVERIES:
            message = Message(FailedMessage("request", "several workers stopped while they had it"))
        else:
            message = read_delivery("request", delivery)
        decision = decide(state, message, now)
    except Exception as error:  # noqa: BLE001 - Whatever it is, it must cost one message only.
        decision = decide(state, failed_message("request", message_id, error), now)
    process.metrics.queries.labels(decision.outcome.value).inc()
    answer = dump_preview(decision, process.scope, message_id, now)
    brief = answer | {"hosts": answer["hosts"][:PUBLISHED_HOSTS]}
    outgoing = reply_to(delivery, to_json(answer)) or [
        Outgoing(topology.RESULTS, decision_topic(answer), publishable(to_json(brief)))
    ]
    if decision.outcome == Outcome.REJECTED:
        outgoing.append(dead_letter(delivery, "query", answer))
    return outgoing
