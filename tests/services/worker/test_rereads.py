"""A source that is slow must show, and must not keep requests waiting."""

import asyncio
import time
from types import SimpleNamespace

from moorage.model.decision import Decision, Outcome
from moorage.model.observation import Observation
from moorage.services.inventory import poller as polling
from moorage.services.runtime.metrics import Metrics
from moorage.services.worker import rereads as rereading
from moorage.sources.source import Source
from tests.support.build import host
from tests.support.core import LIVE, Core, observed_objects


class Stuck(Source):
    identity, interval, on_demand = LIVE, 3600, True

    def __init__(self):
        self.may_answer = asyncio.Event()
        self.rereads = []

    async def poll(self, now):
        await self.may_answer.wait()
        return Observation(now, observed_objects([host("a")]))

    async def reread(self, hosts, now):
        self.rereads.append(hosts)
        await self.may_answer.wait()


def poller_of(source, core):
    clock = SimpleNamespace(now=lambda: core.now, known=asyncio.Event())
    clock.known.set()
    return polling.SourcePoller(source, clock)


async def test_a_poll_that_hangs_counts_as_failing_and_a_slow_one_as_trouble(monkeypatch):
    monkeypatch.setattr(polling, "SLOW_SECONDS", 0.01)
    core, source, news = Core(source=LIVE), Stuck(), asyncio.Event()
    poller = poller_of(source, core)
    poller.on_news = news.set
    running = asyncio.create_task(poller.run())

    async def next_status():
        await news.wait()
        news.clear()
        for plan in poller.plans(core.state, poller.take(), core.now, {}):
            core._carry_out(plan)
        return core.state.sources[LIVE.name]

    hanging = await next_status()
    source.may_answer.set()
    slow = await next_status()
    running.cancel()

    assert (hanging.failing_since, "has not finished" in hanging.error) == (core.now, True)
    assert (slow.failing_since, "takes more than" in slow.error) == (None, True)


async def test_a_request_waits_once_for_a_host_and_not_at_all_after_a_failure(monkeypatch):
    monkeypatch.setattr(rereading, "_MAX_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(rereading, "_MAX_AGE_SECONDS", 3600)
    monkeypatch.setattr(rereading, "_PAUSE_AFTER_FAILURE_SECONDS", 3600)
    source = Stuck()
    source.may_answer.set()
    poller = poller_of(source, Core())
    await poller.poll()
    rereads = rereading.Rereads(SimpleNamespace(metrics=Metrics()), [poller])
    refusal, arrived = Decision(Outcome.NO_HOST, "", doubted=("a",)), time.perf_counter()

    assert rereads.postpones(refusal, arrived)
    await rereads.read()
    assert not rereads.postpones(refusal, arrived)

    source.may_answer.clear()
    assert rereads.postpones(refusal, time.perf_counter())
    await rereads.read()
    assert not rereads.postpones(refusal, time.perf_counter())
    assert source.rereads == [["a"], ["a"]]
