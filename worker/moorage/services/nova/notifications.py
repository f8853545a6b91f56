"""Relays Nova's notifications from its broker to the scope's event queue, without their secrets.

The relay does not need the lock, and an outage of Nova's broker does not affect decisions.
"""

import asyncio
import json

from moorage.broker import topology
from moorage.broker.interface import Delivery, Outgoing, PublishOutcome, Session
from moorage.broker.rabbitmq import RabbitMq
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.events import Noted
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import all_waiting, keep_trying, race
from moorage.settings.worker import WorkerSettings
from moorage.wire import limits
from moorage.wire.events.nova_notifications import changes_inventory, is_notification
from moorage.wire.fields import parse_message
from moorage.wire.inbound import read_message
from moorage.wire.redaction import redact

_PREFETCH = 100
_REBIND_SECONDS = 10


async def relay_notifications(process: Process, nova: RabbitMq, settings: WorkerSettings) -> None:
    """Run the relay.

    Its faults do not make the worker unready, because holds still expire and the inventory still
    confirms them.
    """
    queue = f"moorage.{process.scope}.nova"
    keys = [f"{settings.notifications_topic}.{priority}" for priority in ("info", "error")]

    async def relay() -> None:
        inbox: asyncio.Queue[Delivery] = asyncio.Queue()
        async with (
            await nova.connect("notifications") as source,
            await process.broker.connect("notifications") as target,
        ):

            async def bind() -> None:
                await source.tap(
                    settings.notifications_exchange, keys, queue, settings.queue_length
                )

            async def stay_bound() -> None:
                # Nova's exchange is not durable by default. When it disappears, so does the
                # binding, so bind again regularly.
                while True:
                    await asyncio.sleep(_REBIND_SECONDS)
                    await bind()

            await bind()
            await target.declare(process.scope, settings.queue_length)
            await source.consume(queue, inbox.put_nowait, _PREFETCH)
            log.info("reading Nova's notifications", broker=nova.name, queue=queue)
            forwarding = _forward(inbox, source, target, process.scope)
            await race(source.watch(), target.watch(), forwarding, stay_bound())

    await keep_trying(
        "notifications", relay, lambda _: process.metrics.faults.labels("notifications").inc()
    )


async def _forward(
    inbox: asyncio.Queue[Delivery], source: Session, target: Session, scope: str
) -> None:
    key = topology.routing_key("event", scope)
    while True:
        batch = await all_waiting(inbox)
        relevant = filter(None, map(_relevant, batch))
        outcomes = await target.publish(
            [Outgoing(topology.IN, key, *one, mandatory=True) for one in relevant]
        )
        if any(outcome != PublishOutcome.CONFIRMED for outcome in outcomes):
            raise UnavailableError(f"{topology.queue_name('event', scope)} is full or unavailable")
        await source.ack(batch[-1], and_earlier=True)


def _relevant(delivery: Delivery) -> tuple[bytes, str] | None:
    """The body to pass on, and its id."""
    try:
        fields = parse_message(delivery.body)
    except InvalidInputError as invalid:
        log.warning("dropping an unreadable notification", error=str(invalid))
        return None
    # Accept only notifications from Nova's broker. It is not trusted to send Moorage's own events,
    # which can rewrite the inventory.
    if not isinstance(fields, dict) or not is_notification(fields) or "spec" in fields:
        return None
    message = read_message("event", fields)
    if isinstance(message.body, Noted) and not changes_inventory(message.body):
        return None
    fits = len(message.id.encode()) <= limits.NAME_LENGTH  # AMQP's own limit.
    return json.dumps(redact(fields)).encode(), message.id if fits else ""
