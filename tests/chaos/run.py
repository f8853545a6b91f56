"""One chaos run. Each fault strikes while a burst of requests is being worked on."""

import asyncio
import json
import logging
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import asyncpg

from tests.chaos import traffic, unfenced
from tests.chaos.checker import Evidence
from tests.servers import Postgres, RabbitCluster, RabbitMQ
from tests.support.build import write_fleet
from tests.support.processes import MOORAGE, Daemon

_TIMEOUT = 120


@dataclass
class Plan:
    requests: int
    faults: list[str]
    seed: int = 1
    cluster: bool = False
    fenced: bool = True
    hold_seconds: float = 5
    lease_seconds: float = 3
    # With a long heartbeat a thawed leader still has its messages, and only the epoch stops it.
    heartbeats: tuple[int, ...] = (1, 1, 30)


@dataclass
class Report:
    evidence: Evidence
    faults: Counter = field(default_factory=Counter)
    stalls: list[str] = field(default_factory=list)


class Chaos(ExitStack):
    def __init__(self, plan: Plan, folder: Path, say=lambda _: None):
        super().__init__()
        self._plan = plan
        self._folder = folder
        self._say = say
        self._random = random.Random(plan.seed)
        self.report = Report(Evidence(plan.hold_seconds))

    def run(self) -> Report:
        for name in ("aiormq", "aio_pika", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._database = self.enter_context(Postgres())
        self._database_url = self._database.create_database()
        self._broker = self.enter_context(RabbitCluster(3) if self._plan.cluster else RabbitMQ())
        self._urls = self._broker.urls if self._plan.cluster else [self._broker.url]
        self._fleet = write_fleet(self._folder / "fleet.json", traffic.fleet())
        asyncio.run(self._run())
        return self.report

    async def _run(self):
        plan = self._plan
        self._traffic = traffic.Traffic(self._urls, self.report.evidence, plan.seed)
        sending = asyncio.create_task(self._traffic.run())
        await asyncio.wait_for(self._traffic.connected.wait(), _TIMEOUT)
        self._workers = [self._start(number) for number in range(len(plan.heartbeats))]
        for worker in self._workers:
            await asyncio.to_thread(worker.ready)
        await asyncio.sleep(1.5)  # RabbitMQ may forget a queue that it has only just declared.
        for number, fault in enumerate(plan.faults, start=1):
            started = time.monotonic()
            await self._burst(number * plan.requests // len(plan.faults), fault)
            self._say(f"{number:3} {fault:<16} {time.monotonic() - started:5.1f} s")
            if sending.done():
                sending.result()
            if self.report.stalls or self._traffic.split_brain:
                break
        await self._wind_down()
        sending.cancel()

    async def _burst(self, total, fault):
        flow = self._traffic
        holder = await self._holder()
        flow.ask(total - flow.requests)
        waiting = len(flow.unanswered)
        watched = f"r{total - self._random.randrange(waiting // 2, waiting)}"
        await self._until(lambda: watched not in flow.unanswered, "answers before the fault")
        await getattr(self, f"_{fault}")(holder)
        self.report.faults[fault] += 1
        await self._until(lambda: flow.settled, f"answers after {fault}")
        if not self._plan.fenced and not flow.split_brain:
            # A stale leader may now be renewing its successor's lease, which then never ends.
            for worker in self._workers:
                worker.kill()
        self._replace_dead_workers()

    async def _wind_down(self):
        flow = self._traffic
        flow.delete_all()
        await self._until(lambda: flow.settled, "the last deletions")
        await asyncio.sleep(self._plan.hold_seconds + 2)
        await self._holder()
        rows = await self._sql("SELECT body FROM moorage_journal ORDER BY seq")
        self.report.evidence.journal = [json.loads(row["body"]) for row in rows]
        await self._until(lambda: flow.has_seen(len(rows)), "the last results")

    async def _kill_holder(self, holder):
        holder.kill()

    async def _stop_holder(self, holder):
        if (status := await asyncio.to_thread(holder.terminate)) != 0:
            self.report.stalls.append(f"a worker ended with status {status} on SIGTERM")

    async def _freeze_holder(self, holder):
        holder.freeze()
        await self._holder(other_than=holder)
        self._traffic.ask(20)  # The successor moves on, so the frozen worker's memory is stale.
        await asyncio.sleep(self._random.uniform(0.3, 1))
        holder.thaw()

    async def _kill_broker(self, _holder):
        victim = self._broker
        if self._plan.cluster:
            victim = await asyncio.to_thread(victim.leader_of, "moorage.default.requests")
        victim.kill()
        if self._plan.cluster:
            await self._until(lambda: self._traffic.settled, "answers from two nodes")
        await asyncio.to_thread(victim.start)

    async def _kill_database(self, _holder):
        self._database.kill()
        await asyncio.to_thread(self._database.start)

    async def _restart_database(self, _holder):
        await asyncio.to_thread(self._database.stop)
        await asyncio.to_thread(self._database.start)

    def _start(self, number):
        plan, urls = self._plan, self._urls
        daemon = Daemon(
            self._folder,
            "worker",
            program=MOORAGE if plan.fenced else [sys.executable, unfenced.__file__],
            fleet=self._fleet,
            broker_url=",".join(urls[number % len(urls) :] + urls[: number % len(urls)]),
            database_url=self._database_url,
            hold_seconds=plan.hold_seconds,
            lease_seconds=plan.lease_seconds,
            heartbeat_seconds=plan.heartbeats[number],
            checkpoint_entries=5_000,
        )
        self.callback(daemon.kill)
        return daemon

    def _replace_dead_workers(self):
        for number, worker in enumerate(self._workers):
            status = worker.process.poll()
            if status is not None:
                if status > 0:
                    self.report.stalls.append(
                        f"a worker crashed: {worker.log_file.read_text()[-2_000:]}"
                    )
                self._workers[number] = self._start(number)

    async def _holder(self, other_than=None):
        query = "SELECT holder FROM moorage_lease WHERE expires_at > extract(epoch FROM now())"
        async with asyncio.timeout(_TIMEOUT):
            while True:
                pids = {row["holder"].split(":")[1] for row in await self._sql(query)}
                for worker in self._workers:
                    if str(worker.process.pid) in pids and worker is not other_than:
                        return worker
                await asyncio.sleep(0.1)

    async def _sql(self, query):
        connection = await asyncpg.connect(self._database_url)
        try:
            return await connection.fetch(query)
        finally:
            await connection.close()

    async def _until(self, condition, what):
        """After a split brain some answers never come, and the checker has what it needs."""
        give_up = time.monotonic() + _TIMEOUT
        while not condition() and not self._traffic.split_brain:
            if time.monotonic() > give_up:
                self.report.stalls.append(f"gave up waiting for {what}")
                return
            await asyncio.sleep(0.005)
