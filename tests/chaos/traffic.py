"""A stand-in for Nova that asks, boots and deletes, and insists until the broker confirms."""

import asyncio
import json
import random
from collections import deque
from contextlib import suppress

import aio_pika

from tests.support import build

_RESULTS, _REPLIES = "chaos.results", "chaos.replies"
_QUORUM = {"x-queue-type": "quorum", "x-delivery-limit": 1_000_000}
_WINDOW = 100
_LIVING_VMS = 260  # About what the fleet holds, so that it stays nearly full.
_SIZES = ((1, 2), (2, 8), (4, 16), (4, 32), (8, 32), (16, 64))


def fleet():
    hosts = [
        build.host(
            f"h{n:02}", 32 + 16 * (n % 2), 128, zone=f"az-{n % 2}", used=(n % 5, 4 * (n % 3))
        )
        for n in range(50)
    ]
    slots = [build.slot(f"slot-{n}", f"h{n:02}", 8, 32, project="vip") for n in range(0, 50, 5)]
    spare = [build.failover(f"spare-{n}", f"h{n:02}", 8, 32) for n in range(3, 50, 7)]
    return [*hosts, *slots, *spare]


class Traffic:
    def __init__(self, urls, evidence, seed):
        self._urls = deque(urls)
        self._evidence = evidence
        self._random = random.Random(seed)
        self._unsent = deque()
        self._living = deque()
        self._epoch_by_seq = {}
        self.split_brain = False  # Two leaders gave the same number to a result.
        self.unanswered = set()
        self.requests = 0
        self.connected = asyncio.Event()

    def ask(self, count):
        for _ in range(count):
            self.requests += 1
            self._queue("request", f"r{self.requests}", self._request())

    def delete_all(self):
        while self._living:
            self._event("vm.deleted", self._living.popleft())

    def has_seen(self, seq):
        return len(self._epoch_by_seq) >= seq

    @property
    def settled(self):
        return not self._unsent and not self.unanswered

    async def run(self):
        while True:
            self._urls.rotate()
            # A task of its own, since aiormq cancels its callers when a connection dies.
            attempt = asyncio.create_task(self._connected())
            try:
                await asyncio.wait([attempt])
            finally:
                attempt.cancel()
            faults = (aio_pika.AMQPException, OSError, RuntimeError, asyncio.CancelledError)
            with suppress(*faults):
                attempt.result()
            await asyncio.sleep(0.3)

    def _request(self):
        draw = self._random
        fields = {
            "project": draw.choice(["a", "b", "vip"]),
            "zone": draw.choice(["", "az-0", "az-1"]),
        }
        if (chance := draw.random()) < 0.2:
            policy = "anti-affinity" if chance < 0.15 else "affinity"
            fields["group"] = {"id": f"{policy}-{self.requests // 60}", "policy": policy}
        cpu, gib = (0, 0) if chance > 0.995 else draw.choice(_SIZES)
        specs = {"quota:hw_version": "v1"}
        return build.request(f"vm{self.requests}", cpu, gib, specs=specs, **fields)

    def _event(self, kind, instance, **fields):
        self._queue("event", f"{kind}/{instance}", {"type": kind, "instance": instance, **fields})

    def _queue(self, lane, message_id, body):
        self._evidence.sent[message_id] = body
        self.unanswered.add(message_id)
        self._unsent += [(lane, message_id, body)] * (2 if self._random.random() < 0.05 else 1)

    def _react(self, result):
        if result.get("message_id") not in self.unanswered:
            return
        self.unanswered.remove(result["message_id"])
        if result["outcome"] != "placed":
            return
        instance, chance = result["request"]["instance"], self._random.random()
        if chance < 0.75:
            self._event("vm.landed", instance, host=result["host"])
            self._living.append(instance)
        elif chance < 0.85:
            self._event("hold.released", instance)
        elif chance < 0.98:  # The rest are never heard of again.
            self._event("vm.deleted", instance)
            self._event("vm.landed", instance, host=result["host"])
        if len(self._living) > _LIVING_VMS * self._random.uniform(0.5, 1):
            self._event("vm.deleted", self._living.popleft())

    async def _connected(self):
        async with await aio_pika.connect(f"{self._urls[0]}?heartbeat=30", timeout=5) as connection:
            channel = await connection.channel(on_return_raises=True)
            await channel.set_qos(1_000)
            results = await channel.declare_exchange("moorage.results", "topic", durable=True)
            for name, receive in ((_RESULTS, self._on_result), (_REPLIES, self._on_reply)):
                queue = await channel.declare_queue(name, durable=True, arguments=_QUORUM)
                if name == _RESULTS:
                    await queue.bind(results, "#")
                await queue.consume(receive)
            exchange = await channel.declare_exchange("moorage.in", "topic", durable=True)
            self.connected.set()
            while not channel.is_closed:
                batch = [self._unsent[n] for n in range(min(len(self._unsent), _WINDOW))]
                sending = (self._publish(exchange, *message) for message in batch)
                sent = await asyncio.wait_for(asyncio.gather(*sending, return_exceptions=True), 30)
                if any(isinstance(one, BaseException) for one in sent):
                    return
                for _ in batch:
                    self._unsent.popleft()
                await asyncio.sleep(0 if batch else 0.01)

    async def _publish(self, exchange, lane, message_id, body):
        data = json.dumps(body).encode()
        reply_to = _REPLIES if lane == "request" else None
        message = aio_pika.Message(data, message_id=message_id, reply_to=reply_to, delivery_mode=2)
        await exchange.publish(message, f"{lane}.default")
        self._evidence.confirmed.add(message_id)

    async def _on_result(self, message):
        result = json.loads(message.body)
        self._evidence.published.append(result)
        if self._epoch_by_seq.setdefault(result["seq"], result["epoch"]) != result["epoch"]:
            self.split_brain = True
        self._react(result)
        await self._ack(message)

    async def _on_reply(self, message):
        self._evidence.replies.append(json.loads(message.body))
        await self._ack(message)

    @staticmethod
    async def _ack(message):
        if message.delivery_tag % 50 == 0 or message.redelivered:
            with suppress(RuntimeError, OSError, aio_pika.AMQPException):
                await message.ack(multiple=True)
