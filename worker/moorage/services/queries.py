"""Read-only requests. Any worker answers them from its replica, with or without the lock."""

import asyncio

from moorage.broker import topology
from moorage.broker.interface import Delivery, Outgoing, Session
from moorage.core.step import ask
from moorage.engine.state import State
from moorage.model.decision import Outcome
from moorage.model.message import Abandoned, Message
from moorage.services.dead_letters import dead_letter
from moorage.services.intake import REPLY_PATIENCE, read_delivery, reply_to
from moorage.services.logs import log
from moorage.services.node import Node
from moorage.services.tasks import all_waiting, race
from moorage.wire.fields import to_json
from moorage.wire.inbound import storable
from moorage.wire.journal import PUBLISHED_HOSTS
from moorage.wire.outbound import decision_topic, dump_preview
from moorage.wire.oversize import publishable

PART = "queries"
_PREFETCH = 8
_MOST_DELIVERIES = 3
_DEPTH_SECONDS = 5


async def serve_queries(node: Node, queue_length: int, heartbeat: int) -> None:
    inbox: asyncio.Queue[Delivery] = asyncio.Queue()
    await node.replica.catch_up()
    async with await node.broker.connect("queries", heartbeat) as session:
        await session.declare(node.scope, queue_length)
        await session.consume(topology.queue_name("query", node.scope), inbox.put_nowait, _PREFETCH)
        node.health.recover(PART)
        await race(session.watch(), _answer_all(node, session, inbox), _measure(node, session))


async def _answer_all(node: Node, session: Session, inbox: asyncio.Queue[Delivery]) -> None:
    while True:
        batch = await all_waiting(inbox)
        # Reading the journal first means that a query sees every decision already answered.
        outgoing = []
        async with node.replica.current() as state:
            for delivery in batch:
                outgoing += _answer(node, state, delivery)
                await asyncio.sleep(0)
        await session.publish(outgoing, REPLY_PATIENCE)
        await session.ack(batch[-1], and_earlier=True)


def _answer(node: Node, state: State, delivery: Delivery) -> list[Outgoing]:
    now, message_id = node.clock.now(), storable(delivery.message_id)
    try:
        if delivery.earlier_deliveries >= _MOST_DELIVERIES:
            message = Message(Abandoned("request", "several workers stopped while they had it"))
        else:
            message = read_delivery("request", delivery)
        decision = ask(state, message, now)
    except Exception as error:  # noqa: BLE001 - Whatever it is, it must cost one message only.
        log.exception("a query hit a fault of ours", message_id=message_id)
        abandoned = Abandoned("request", f"{type(error).__name__} in the worker")
        decision = ask(state, Message(abandoned), now)
    node.metrics.queries.labels(decision.outcome.value).inc()
    answer = dump_preview(decision, node.scope, message_id, now)
    brief = answer | {"hosts": answer["hosts"][:PUBLISHED_HOSTS]}
    outgoing = reply_to(delivery, to_json(answer)) or [
        Outgoing(topology.RESULTS, decision_topic(answer), publishable(to_json(brief)))
    ]
    if decision.outcome == Outcome.REJECTED:
        outgoing.append(dead_letter(delivery, "query", answer))
    return outgoing


async def _measure(node: Node, session: Session) -> None:
    queues = [topology.queue_name(lane, node.scope) for lane in topology.LANES]
    while True:
        for queue in (*queues, topology.DEAD):
            depth = await session.depth(queue)
            node.metrics.queued.labels(queue).set(depth.messages if depth else 0)
        await asyncio.sleep(_DEPTH_SECONDS)
