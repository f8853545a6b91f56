"""Taking over the messages that a frozen or cut-off leader still has.

RabbitMQ keeps them for that leader until its heartbeat times out, and no client can shorten that.
So the standbys keep a queue with copies of the last few seconds of input. A new leader answers the
copies that have an id. The originals come back later, as repeats.
"""

from moorage.broker import topology
from moorage.broker.interface import Delivery, Session
from moorage.model.message import Kind
from moorage.services.process import Process
from moorage.wire.inbound import storable

KINDS: tuple[Kind, ...] = ("event", "request")
# Behind a longer backlog the copies would jump the queue, or be ones that a full queue refused.
_MAX_BACKLOG = 2_000


class SpareCopies:
    def __init__(self, process: Process, session: Session, queue_length: int) -> None:
        self._process = process
        self._session = session
        self._queue_length = queue_length
        self._queue = topology.copies_queue(process.scope)

    async def keep(self) -> None:
        """Start copying, or bind the queue again."""
        scope = self._process.scope
        # The input queues come first. Bound alone, ours would hide that a message went nowhere.
        await self._session.declare(scope, self._queue_length)
        await self._session.copy_input(self._queue, [topology.routing_key(k, scope) for k in KINDS])

    async def are_needed(self) -> bool:
        """Ask this before consuming, while any consumer can only be a former leader."""
        queues = [topology.queue_name(kind, self._process.scope) for kind in KINDS]
        depths = list(filter(None, [await self._session.depth(queue) for queue in queues]))
        backlog = sum(depth.messages for depth in depths)
        is_short = backlog <= min(_MAX_BACKLOG, self._queue_length // 2)
        is_left_over = is_short and any(depth.consumers for depth in depths)
        return is_left_over and await self._session.depth(self._queue) is not None

    async def unanswered(self, published: int) -> list[tuple[Kind, Delivery]]:
        """In order. An answer that was committed after `published` may not have been sent."""
        copies = [one for one in await self._session.drain(self._queue) if one.message_id]
        ids = [storable(one.message_id) for one in copies]
        sent = await self._process.store.journal.answered(ids, published)
        kinds = {topology.routing_key(kind, self._process.scope): kind for kind in KINDS}
        return [
            (kinds[copy.routing_key], copy)
            for copy, message_id in zip(copies, ids, strict=True)
            if message_id not in sent and copy.routing_key in kinds
        ]
