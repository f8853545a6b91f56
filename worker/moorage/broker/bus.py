"""The embedded default: queues in this process's memory, with RabbitMQ's rules."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from moorage.broker import topology
from moorage.broker.interface import (
    PATIENCE,
    Broker,
    Delivery,
    Depth,
    Outgoing,
    PublishOutcome,
    Receiver,
    Session,
)


@dataclass
class _Consumer:
    session: "BusSession"
    receiver: Receiver
    credit: float


@dataclass
class _Queue:
    bound: int
    drops_oldest: bool
    bindings: set[tuple[str, str]] = field(default_factory=set)
    waiting: deque[Delivery] = field(default_factory=deque)
    consumers: list[_Consumer] = field(default_factory=list)

    def put(self, delivery: Delivery) -> bool:
        if len(self.waiting) >= self.bound:
            if not self.drops_oldest:
                return False
            self.waiting.popleft()
        self.waiting.append(delivery)
        self.dispatch()
        return True

    def dispatch(self) -> None:
        for consumer in self.consumers:
            while self.waiting and consumer.credit > 0:
                consumer.credit -= 1
                consumer.receiver(consumer.session.hand_out(self, consumer))


class Bus(Broker):
    name = "the in-process bus"
    shared = False

    def __init__(self) -> None:
        self.queues: dict[str, _Queue] = {}
        self.reply_receivers: dict[str, Receiver] = {}
        self.numbers = itertools.count(1)

    async def connect(
        self,
        purpose: str,  # noqa: ARG002
        heartbeat: int = 10,  # noqa: ARG002
        patience: float = PATIENCE,  # noqa: ARG002
    ) -> "BusSession":
        return BusSession(self)

    def route(self, message: Outgoing) -> PublishOutcome:
        exchange, key, body, message_id, correlation_id, reply_to, headers, mandatory = message
        delivery = Delivery(0, key, body, message_id, correlation_id, reply_to, headers or {})
        if not exchange and key in self.reply_receivers:
            self.reply_receivers[key](delivery)
            return PublishOutcome.CONFIRMED
        taken = [
            queue.put(delivery)
            for name, queue in list(self.queues.items())
            if (not exchange and name == key)
            or any(on == exchange and topology.matches(bound, key) for on, bound in queue.bindings)
        ]
        if mandatory and not taken:
            return PublishOutcome.UNROUTABLE
        return PublishOutcome.CONFIRMED if all(taken) else PublishOutcome.REFUSED


class BusSession(Session):
    def __init__(self, bus: Bus) -> None:
        super().__init__()
        self._bus = bus
        self._unacked: dict[int, tuple[_Queue, _Consumer | None, Delivery]] = {}
        self._private: list[str] = []

    def hand_out(self, queue: _Queue, consumer: _Consumer | None) -> Delivery:
        delivery = queue.waiting.popleft()._replace(tag=next(self._bus.numbers))
        self._unacked[delivery.tag] = (queue, consumer, delivery)
        return delivery

    async def declare(self, scope: str, queue_length: int) -> None:
        queues = self._bus.queues
        queues.setdefault(topology.DEAD, _Queue(topology.DEAD_LETTERS, drops_oldest=True))
        for lane in topology.LANES:
            binding = (topology.IN, topology.routing_key(lane, scope))
            queue = _Queue(queue_length, drops_oldest=False, bindings={binding})
            queues.setdefault(topology.queue_name(lane, scope), queue)

    async def consume(
        self,
        queue: str,
        receiver: Receiver,
        prefetch: int,
        priority: int = 0,  # noqa: ARG002 - A former leader cannot linger in our own process.
    ) -> None:
        self._bus.queues[queue].consumers.append(_Consumer(self, receiver, prefetch))
        self._bus.queues[queue].dispatch()

    async def copy_input(self, queue: str, keys: Sequence[str]) -> None:
        bindings = {(topology.IN, key) for key in keys}
        copies = _Queue(topology.SUBSCRIBER_MESSAGES, drops_oldest=True, bindings=bindings)
        self._bus.queues.setdefault(queue, copies)

    async def drain(self, queue: str) -> list[Delivery]:
        waiting = self._bus.queues[queue].waiting
        return [waiting.popleft() for _ in range(len(waiting))]

    async def subscribe(
        self, topics: Sequence[str], receiver: Receiver, prefetch: int, queue: str = ""
    ) -> None:
        name = self._private_name(queue)
        self._bus.queues[name] = _Queue(topology.SUBSCRIBER_MESSAGES, drops_oldest=True)
        await self.bind(name, topics)
        await self.consume(name, receiver, prefetch)

    async def bind(self, queue: str, topics: Sequence[str]) -> None:
        self._bus.queues[queue].bindings.update((topology.RESULTS, topic) for topic in topics)

    async def reply_address(self, receiver: Receiver) -> str:
        name = self._private_name()
        self._bus.reply_receivers[name] = receiver
        return name

    async def publish(
        self,
        messages: Sequence[Outgoing],
        confirm_timeout: float | None = None,  # noqa: ARG002
    ) -> list[PublishOutcome]:
        self.check()
        return list(map(self._bus.route, messages))

    async def ack(self, delivery: Delivery, *, and_earlier: bool = False) -> None:
        self.check()
        tags = [t for t in self._unacked if t <= delivery.tag] if and_earlier else [delivery.tag]
        for tag in tags:
            queue, consumer, _ = self._unacked.pop(tag)
            if consumer:
                consumer.credit += 1
                queue.dispatch()

    async def get(self, queue: str) -> Delivery | None:
        source = self._bus.queues[queue]
        return self.hand_out(source, None) if source.waiting else None

    async def depth(self, queue: str) -> Depth | None:
        found = self._bus.queues.get(queue)
        return Depth(len(found.waiting), len(found.consumers)) if found else None

    async def close(self) -> None:
        self._end("the session is closed")
        for name in self._private:
            self._bus.queues.pop(name, None)
            self._bus.reply_receivers.pop(name, None)
        for queue, _, delivery in reversed(self._unacked.values()):
            again = delivery._replace(earlier_deliveries=delivery.earlier_deliveries + 1)
            queue.waiting.appendleft(again)
        self._unacked.clear()
        for queue in self._bus.queues.values():
            queue.consumers = [one for one in queue.consumers if one.session is not self]
            queue.dispatch()

    def _private_name(self, name: str = "") -> str:
        self._private.append(name or f"private-{next(self._bus.numbers)}")
        return self._private[-1]
