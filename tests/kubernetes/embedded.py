"""A worker in the test's own process, on SQLite and the in-process bus."""

import asyncio
import inspect
import time

from moorage.client.client import Client
from moorage.client.over_broker import BrokerTransport
from moorage.engine.pipeline import Registry
from moorage.services.process import Process
from moorage.services.worker.worker import Worker
from moorage.settings.connection import ServerSettings
from moorage.settings.kubernetes import KubernetesSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.settings.worker import WorkerSettings
from moorage.sources.files import configuration_source, fleet_source
from moorage.sources.kubernetes import kubernetes_sources
from tests.support.build import request, write_fleet
from tests.support.processes import TIMEOUT


async def eventually(condition):
    give_up = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up on {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.02)
    return result


class Embedded:
    def __init__(self, folder, *, fleet=(), scope="default", scheduler_settings=(), **kubernetes):
        self.servers = ServerSettings(
            broker_url=None, database_url=f"sqlite:///{folder}/{scope}.db"
        )
        self.process = Process(self.servers, scope, Registry())
        self.client = Client(BrokerTransport(self.process.broker), scope=scope)
        registry = self.process.replica.registry
        settings = KubernetesSettings(**kubernetes)
        self._sources = [
            configuration_source(SchedulerSettings(**dict(scheduler_settings)), registry)
        ]
        if fleet:
            path = write_fleet(folder / "fleet.json", fleet)
            self._sources.append(fleet_source(path, shared=False))
        self._sources += kubernetes_sources(settings, registry)
        self._stop = asyncio.Event()

    async def __aenter__(self):
        self._worker = Worker(self.process, WorkerSettings(), self._sources)
        self._running = asyncio.create_task(self._worker.run(self._stop))
        await eventually(lambda: self._running.done() or not self.process.health.faults)
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def stop(self):
        self._stop.set()
        await self._running
        await self.client.close()
        await self.process.store.close()

    @property
    def state(self):
        return self.process.replica.state

    async def loaded(self):
        """Once what each source first said is in the journal."""
        pollers = self._worker._pollers
        await eventually(lambda: all(one._latest and not one.has_news for one in pollers))
        await eventually(lambda: all(one.observed_at for one in self.state.sources.values()))
        await self.process.replica.catch_up()
        return self

    async def place(self, *args, **fields):
        return await self.client.place(request(*args, **fields))

    async def topics_after(self, seq):
        return [record.topic for record in await self.process.store.journal.read(seq, 10_000)]
