"""The faults. Each returns once it is over."""

import asyncio
from contextlib import asynccontextmanager

from tests.servers.databases import fill_disk, free_disk

# How many of each there are in 100.
MIX = {
    "kill_holder": 17,
    "freeze_holder": 17,
    "stop_holder": 6,
    "black_hole": 14,
    "half_open": 8,
    "slow_link": 6,
    "kill_broker": 5,
    "broker_alarm": 5,
    "kill_database": 4,
    "restart_database": 3,
    "full_disk": 5,
    "restore": 6,
    "promote_replica": 4,
}


class Faults:
    def __init__(self, chaos, site, traffic, draw):
        self._chaos = chaos
        self._site = site
        self._traffic = traffic
        self._draw = draw

    async def prepare(self, fault):
        """Before the burst, so that the backup and the replica lack some of it."""
        if fault == "restore":
            await asyncio.to_thread(self._site.back_up)
        elif fault == "promote_replica":
            await asyncio.to_thread(self._site.start_replica)
            delay = self._draw.uniform(0, 0.3)
            asyncio.get_running_loop().call_later(delay, self._site.replication.black_hole)

    async def kill_holder(self, holder):
        holder.kill()

    async def stop_holder(self, holder):
        if (status := await asyncio.to_thread(holder.terminate)) != 0:
            self._chaos.report.stalls.append(f"a worker ended with status {status} on SIGTERM")

    async def freeze_holder(self, holder):
        async with self._until_replaced():
            holder.freeze()
        holder.thaw()

    async def black_hole(self, holder):
        links = self._links_of(holder)
        ways = self._draw.choice([(), (), ("to_server",), ("to_client",)])
        async with self._until_replaced():
            for link in links:
                link.black_hole(*ways)
        for link in links:
            link.heal()

    async def half_open(self, holder):
        links = self._links_of(holder)
        async with self._until_replaced():
            for link in links:
                link.half_open()
        for link in links:
            link.reset(only_dead=True)

    async def slow_link(self, holder):
        links = self._links_of(holder)
        for link in links:
            link.slow_down(self._draw.uniform(0.2, 0.9))
        await asyncio.sleep(4)
        for link in links:
            link.heal()

    async def kill_broker(self, _holder):
        victim = self._site.broker
        if is_cluster := len(self._site.broker_urls) > 1:
            victim = await asyncio.to_thread(victim.leader_of, "moorage.default.requests")
        victim.kill()
        if is_cluster:
            await self._chaos.until(lambda: self._traffic.settled, "answers from two nodes")
        await asyncio.to_thread(victim.start)

    async def broker_alarm(self, _holder):
        broker, resource = self._site.broker, self._draw.choice(["memory", "disk"])
        node = broker.nodes[0] if len(self._site.broker_urls) > 1 else broker
        await asyncio.to_thread(node.raise_alarm, resource)
        self._traffic.ask(100)
        await asyncio.sleep(3)
        await asyncio.to_thread(node.clear_alarm, resource)

    async def kill_database(self, _holder):
        self._site.database.kill()
        await asyncio.to_thread(self._site.database.start)

    async def restart_database(self, _holder):
        await asyncio.to_thread(self._site.database.stop)
        await asyncio.to_thread(self._site.database.start)

    async def full_disk(self, _holder):
        await asyncio.to_thread(fill_disk, self._site.database.url)
        await asyncio.sleep(3)
        await asyncio.to_thread(free_disk, self._site.database.url)

    async def restore(self, _holder):
        self._traffic.lose(await asyncio.to_thread(self._site.restore))

    async def promote_replica(self, _holder):
        self._traffic.lose(await asyncio.to_thread(self._site.fail_over))

    def _links_of(self, holder):
        route = self._chaos.route_of(holder)
        return self._draw.choice([route.broker, route.database, route.broker + route.database])

    @asynccontextmanager
    async def _until_replaced(self):
        """The next leader then moves on, so that the old one's memory is stale."""
        _, epoch = await self._chaos.holder()
        yield
        await self._chaos.holder(after=epoch)
        self._traffic.ask(20)
        await asyncio.sleep(self._draw.uniform(0.3, 1))
