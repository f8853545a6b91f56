"""A stand-in for Nova and Limes, which insists until the broker confirms."""

import asyncio
import itertools
import random
import time
from collections import deque
from contextlib import suppress

import aio_pika
import orjson

from tests.support import build

_RESULTS, _REPLIES = "chaos.results", "chaos.replies"
_QUORUM = {"x-queue-type": "quorum", "x-delivery-limit": 1_000_000}
_WINDOW = 100
_LIVING_VMS = 260  # About what the fleet holds, so that it stays nearly full.
_SIZES = ((1, 2), (2, 8), (4, 16), (4, 32), (8, 32), (16, 64))
_SPECS = {"quota:hw_version": "v1", "capabilities:hypervisor_type": "qemu"}
_GPU_SPECS = {"quota:hw_version": "gpu", "resources:VGPU": "1"}
_COMMITMENTS = 4


def fleet():
    hosts = [
        one
        for n in range(50)
        for one in build.described(
            f"h{n:02}", 32 + 16 * (n % 2), 128, zone=f"az-{n % 2}", used=(n % 5, 4 * (n % 3))
        )
    ]
    gpus = [build.gpu(f"h{n:02}", vgpus=2) for n in range(1, 50, 7)]
    flavors = [build.flavor("slot", 8, 32, _SPECS), build.flavor("gpu", 2, 8, _GPU_SPECS)]
    slots = [build.slot(f"slot-{n}", f"h{n:02}", 8, 32, project="vip") for n in range(0, 50, 5)]
    spare = [build.failover(f"spare-{n}", f"h{n:02}", 8, 32) for n in range(3, 50, 7)]
    return [*hosts, *gpus, *flavors, *slots, *spare]


class Traffic:
    def __init__(self, urls, evidence, seed):
        self._urls = deque(urls)
        self._evidence = evidence
        self._random = random.Random(seed)
        self._unsent = deque()
        self._living = {}  # From a VM to its request and its host, oldest first.
        self._moving = set()
        self._commitments = deque()
        self._numbers = itertools.count()
        self._epoch_by_seq = {}
        self.split_brain = False  # Two leaders gave the same number to a result.
        self.unanswered = set()
        self.requests = 0
        self.connected = asyncio.Event()

    def ask(self, count):
        for _ in range(count):
            self.requests += 1
            chance = self._random.random()
            move = self._move() if chance < 0.08 else None
            self._queue("request", f"r{self.requests}", move or self._request())
            if chance > 0.997:
                self._commit()
            elif chance > 0.99:
                self._plan()

    def delete_all(self):
        while self._living:
            self._delete_oldest()

    def lose(self, entries):
        """A restore has thrown these away. Nova asks again, and its inventory shows deletions."""
        self._evidence.thrown_away += entries
        for entry in entries:
            message_id = entry.get("message_id")
            if body := self._evidence.sent.get(message_id):
                if message_id in self.unanswered:
                    self._queue("event" if "type" in body else "request", message_id, body)
                elif body.get("type") == "vm.deleted" or body.get("deleted"):
                    self._send(body)

    def has_seen(self, entry):
        return self._epoch_by_seq.get(entry["seq"], 0) >= entry["epoch"]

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
        if 0.95 < chance < 0.995:
            request = build.request(f"vm{self.requests}", 2, 8, specs=_GPU_SPECS, **fields)
            request["flavor"]["name"] = "gpu"
            return request
        return build.request(f"vm{self.requests}", cpu, gib, specs=_SPECS, **fields)

    def _mover(self):
        """A VM at rest. Group members and VMs with a GPU stay where they are."""
        instance = self._random.choice(list(self._living)) if self._living else None
        request, host = self._living.get(instance, ({"group": None}, None))
        if "group" in request or "name" in request["flavor"] or instance in self._moving:
            return None, None
        self._moving.add(instance)
        return request, host

    def _move(self):
        request, host = self._mover()
        return request and request | {"intent": "live_migration", "ignore_hosts": [host]}

    def _plan(self):
        """A plan of one move, which the leader checks when it starts."""
        request, host = self._mover()
        if request is None:
            return
        name, instance, flavor = f"plan-{self.requests}", request["instance"], request["flavor"]
        same_zone = [n for n in range(int(host[1:]) % 2, 50, 2) if n != int(host[1:])]
        move = {"instance": instance, "vcpus": flavor["vcpus"], "memoryMB": flavor["memory_mb"]}
        move |= {"sourceHost": host, "destinationHost": f"h{self._random.choice(same_zone):02}"}
        plan = {"terms": {"goal": "empty-hosts"}, "moves": [move], "deadline": time.time() + 300}
        self._send({"type": "plan.submitted", "plan": name, **plan})
        self._send({"type": "plan.changed", "plan": name, "phase": "Running"})
        start = {"plan": name, "number": 1, "seen": "Pending", "phase": "Starting"}
        self._event("migration.changed", instance, **start)

    def _commit(self):
        uuid = f"commitment-{self.requests}"
        terms = {
            "commitmentUUID": uuid,
            "projectID": "vip",
            "availabilityZone": f"az-{self._random.randrange(2)}",
            "flavorGroupName": "v1",
            "resourceType": "memory",
            "amount": f"{32 * self._random.randint(1, 3)}Gi",
            "state": "confirmed",
            "allowRejection": self._random.random() < 0.5,
        }
        self._commitments.append(uuid)
        ended = [self._commitments.popleft()] if len(self._commitments) > _COMMITMENTS else []
        self._send({"type": "commitments.changed", "applied": [terms], "deleted": ended})

    def _event(self, kind, instance, **fields):
        self._send({"type": kind, "instance": instance, **fields})

    def _send(self, event):
        self._queue("event", f"e{next(self._numbers)}", event)

    def _queue(self, lane, message_id, body):
        self._evidence.sent[message_id] = body
        self.unanswered.add(message_id)
        self._unsent += [(lane, message_id, body)] * (2 if self._random.random() < 0.05 else 1)

    def _react(self, result):
        if result.get("message_id") not in self.unanswered:
            return
        self.unanswered.remove(result["message_id"])
        sent = self._evidence.sent[result["message_id"]]
        if sent.get("phase") == "Starting":
            self._end_plan(sent, is_started=result["outcome"] == "applied")
        elif "intent" in sent:
            self._end_move(sent["instance"], result["host"])
        elif result["outcome"] == "placed":
            self._end_boot(sent, result["host"])

    def _end_boot(self, request, host):
        instance, chance = request["instance"], self._random.random()
        if chance < 0.75:
            self._land(request, host)
            self._living[instance] = request, host
        elif chance < 0.85:
            self._event("hold.released", instance)
        elif chance < 0.98:  # The rest are never heard of again.
            self._event("vm.deleted", instance)
            self._land(request, host)
        if len(self._living) > _LIVING_VMS * self._random.uniform(0.5, 1):
            self._delete_oldest()

    def _end_move(self, instance, host):
        self._moving.discard(instance)
        if host and instance in self._living and self._random.random() < 0.8:
            request, _ = self._living[instance]
            self._land(request, host)
            self._living[instance] = request, host
        elif host:
            self._event("hold.released", instance)

    def _end_plan(self, start, *, is_started):
        """Nova gives the move up, so the VM stays and the leader releases its room."""
        name = start["plan"]
        self._moving.discard(start["instance"])
        if is_started:
            self._send(start | {"seen": "Starting", "phase": "Skipped"})
        self._send({"type": "plan.changed", "plan": name, "phase": "Cancelled"})
        self._send({"type": "plan.changed", "plan": name})

    def _land(self, request, host):
        """With all that Nova would say, since a restore may have taken the hold away."""
        flavor, group = request["flavor"], request.get("group", {})
        size = {name: flavor[name] for name in ("vcpus", "memory_mb")}
        names = {
            "flavor": flavor.get("name"),
            "project": request["project"],
            "group": group.get("id"),
        }
        self._event("vm.landed", request["instance"], host=host, **size, **names)

    def _delete_oldest(self):
        instance = next(iter(self._living))
        del self._living[instance]
        self._event("vm.deleted", instance)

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
        data = orjson.dumps(body)
        reply_to = _REPLIES if lane == "request" else None
        message = aio_pika.Message(data, message_id=message_id, reply_to=reply_to, delivery_mode=2)
        await exchange.publish(message, f"{lane}.default")
        self._evidence.confirmed.add(message_id)

    async def _on_result(self, message):
        result = orjson.loads(message.body)
        self._evidence.published.append(result)
        known = self._epoch_by_seq.get(result["seq"], result["epoch"])
        self.split_brain |= known != result["epoch"]
        self._epoch_by_seq[result["seq"]] = max(known, result["epoch"])
        self._react(result)
        await self._ack(message)

    async def _on_reply(self, message):
        self._evidence.replies.append(orjson.loads(message.body))
        await self._ack(message)

    @staticmethod
    async def _ack(message):
        if message.delivery_tag % 50 == 0 or message.redelivered:
            with suppress(RuntimeError, OSError, aio_pika.AMQPException):
                await message.ack(multiple=True)
