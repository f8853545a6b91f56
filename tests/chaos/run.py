"""One chaos run. Each fault strikes while a burst of requests is being worked on."""

import asyncio
import gc
import logging
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tests.chaos import traffic, unfenced
from tests.chaos.checker import Evidence, uncommitted
from tests.chaos.faults import Faults
from tests.chaos.site import Site
from tests.support.build import write_fleet
from tests.support.processes import MOORAGE, Daemon

_TIMEOUT = 90


@dataclass
class Plan:
    requests: int
    faults: list[str]
    seed: int = 1
    cluster: bool = False
    fenced: bool = True
    hold_seconds: float = 5
    workers: int = 3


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
        plan = self._plan
        self._site = self.enter_context(Site(self._folder, plan.workers, cluster=plan.cluster))
        self._site.start()
        self._fleet = write_fleet(self._folder / "fleet.json", traffic.fleet())
        asyncio.run(self._run())
        return self.report

    async def _run(self):
        plan, site = self._plan, self._site
        self._traffic = traffic.Traffic(site.broker_urls, self.report.evidence, plan.seed)
        self._faults = Faults(self, site, self._traffic, self._random)
        sending = asyncio.create_task(self._traffic.run())
        await asyncio.wait_for(self._traffic.connected.wait(), _TIMEOUT)
        self._workers = [self._start(number) for number in range(plan.workers)]
        for worker in self._workers:
            await asyncio.to_thread(worker.ready)
        await asyncio.sleep(1.5)  # RabbitMQ may forget a queue that it has only just declared.
        for number, fault in enumerate(plan.faults, start=1):
            started = time.monotonic()
            await self._burst(-(-plan.requests // len(plan.faults)), fault)
            self._say(f"{number:3} {fault:<16} {time.monotonic() - started:5.1f} s")
            if sending.done():
                sending.result()
            if self.report.stalls or self._has_split_brain:
                break
        await self._wind_down()
        sending.cancel()

    async def _burst(self, count, fault):
        flow = self._traffic
        await asyncio.to_thread(self._site.archive)
        gc.freeze()  # A full collection of the evidence would stall every link.
        await self._faults.prepare(fault)
        holder, _ = await self.holder()
        flow.ask(count)
        watched = f"r{flow.requests - self._random.randrange(count // 2, count)}"
        await self.until(lambda: watched not in flow.unanswered, "answers before the fault")
        await getattr(self._faults, fault)(holder)
        self.report.faults[fault] += 1
        await self.until(lambda: flow.settled, f"answers after {fault}")
        if not self._plan.fenced and not flow.split_brain:
            await self._end_stale_leader()
        self._replace_dead_workers()

    async def _end_stale_leader(self):
        """It may now be renewing its successor's lease, which then never ends."""
        for worker in self._workers:
            worker.kill()
        await asyncio.sleep(1)  # For a commit that was under way.
        # If one of the two leaders had not yet published, the split shows only in the journal.
        await asyncio.to_thread(self._site.archive)
        self.report.evidence.journal = self._site.journal
        self._traffic.split_brain |= any(uncommitted(self.report.evidence))

    async def _wind_down(self):
        flow, site = self._traffic, self._site
        flow.delete_all()
        await self.until(lambda: flow.settled, "the last deletions")
        await asyncio.sleep(self._plan.hold_seconds + 2)
        if not self._has_split_brain:  # That can leave a journal which no worker can load.
            await self.holder()
        await asyncio.to_thread(site.archive)
        self.report.evidence.journal = site.journal
        await self.until(lambda: flow.has_seen(site.journal[-1]), "the last results")

    def _start(self, number):
        plan = self._plan
        daemon = Daemon(
            self._folder,
            "worker",
            program=MOORAGE if plan.fenced else [sys.executable, unfenced.__file__],
            fleet=self._fleet,
            hold_seconds=plan.hold_seconds,
            checkpoint_entries=5_000,
            **self._site.routes[number].settings,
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

    def route_of(self, worker):
        return self._site.routes[self._workers.index(worker)]

    async def holder(self, after=0):
        """The leader and its epoch, once that is above `after`."""
        query = f"""
            SELECT holder, epoch FROM moorage_lease
            WHERE expires_at > extract(epoch FROM now()) AND epoch > {after}
        """
        async with asyncio.timeout(_TIMEOUT):
            while True:
                for name, epoch in await asyncio.to_thread(self._site.sql, query):
                    for worker in self._workers:
                        if str(worker.process.pid) == name.split(":")[1]:
                            return worker, epoch
                await asyncio.sleep(0.1)

    async def until(self, condition, what):
        """After a split brain some answers never come, and the checker has what it needs."""
        give_up = time.monotonic() + _TIMEOUT
        while not condition() and not self._has_split_brain:
            if time.monotonic() > give_up:
                waiting = sorted(self._traffic.unanswered)[:5]
                self.report.stalls.append(f"gave up waiting for {what}, such as {waiting}")
                return
            await asyncio.sleep(0.005)

    @property
    def _has_split_brain(self):
        """With the fence, only a restore gives a number twice, and the checker judges that."""
        return not self._plan.fenced and self._traffic.split_brain
