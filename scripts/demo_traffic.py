"""Simulated users of the sample cloud. They boot, move and delete VMs, and some ask too much."""

import asyncio
import itertools
import random
from collections import deque

from moorage.client import Client

PROJECTS = {"shop": ("web", "cart", "cache"), "research": ("batch", "notebook"), "ci": ("runner",)}
SIZES = ((2, 8), (2, 8), (4, 16), (4, 16), (8, 32), (16, 64))
MAX_RUNNING = 24
BOOTING_AT_ONCE = 4


def flavor(vcpus: int, gib: int, family: str = "g") -> dict:
    return {"name": f"{family}.c{vcpus}.m{gib}", "vcpus": vcpus, "memory_mb": gib * 1024}


HARD_TO_PLACE = (
    {"flavor": flavor(32, 512, "m"), "zone": "az-a"},
    {"flavor": flavor(32, 512, "m"), "zone": "az-a"},
    {"zone": "az-c"},
    {"flavor": flavor(4, 16) | {"extra_specs": {"trait:HW_CPU_X86_AVX512": "required"}}},
)


class Users:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._random = random.Random(7)
        self._numbers = itertools.count(10)
        self._booting: deque[tuple[dict, str]] = deque()
        self._running: dict[str, tuple[dict, str]] = {}

    async def live(self, pause: float) -> None:
        while True:
            await self.act()
            await asyncio.sleep(pause)

    async def act(self) -> None:
        chance = self._random.random()
        if chance < 0.15:
            await self._ask(self._new_request() | self._random.choice(HARD_TO_PLACE))
        elif chance < 0.4 and self._running:
            request, host = self._running.pop(self._random.choice(list(self._running)))
            move = {"intent": "live_migration", "source_host": host, "ignore_hosts": [host]}
            if not await self._ask(request | move):
                self._running[request["instance"]] = (request, host)
        else:
            await self._ask(self._new_request())
        if len(self._booting) > BOOTING_AT_ONCE:
            request, host = self._booting.popleft()
            self._running[request["instance"]] = (request, host)
            await self._send_event("vm.landed", request["instance"], host=host)
        if len(self._running) > MAX_RUNNING:
            instance = self._random.choice(list(self._running))
            del self._running[instance]
            await self._send_event("vm.deleted", instance)

    def _new_request(self) -> dict:
        project = self._random.choice(list(PROJECTS))
        return {
            "instance": f"{self._random.choice(PROJECTS[project])}-{next(self._numbers)}",
            "project": project,
            "zone": self._random.choice(("az-a", "az-b")),
            "flavor": flavor(*self._random.choice(SIZES)),
        }

    async def _ask(self, request: dict) -> bool:
        request_id = f"req-{self._random.getrandbits(32):08x}"
        decision = await self._client.place(request | {"request_id": request_id})
        if decision.host:
            self._booting.append((request, decision.host))
        return decision.host is not None

    async def _send_event(self, kind: str, instance: str, **fields: str) -> None:
        await self._client.send({"type": kind, "instance": instance, **fields})
