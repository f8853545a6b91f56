"""What the parts of one process share."""

import os
import secrets
import socket
from collections.abc import Awaitable, Callable

from moorage.broker.interface import Broker
from moorage.engine.pipeline import Registry
from moorage.services.replica.replica import Replica
from moorage.services.runtime.clock import Clock
from moorage.services.runtime.health import Health
from moorage.services.runtime.metrics import Metrics, StateCollector
from moorage.services.runtime.tasks import keep_trying
from moorage.settings.connection import ServerSettings
from moorage.store.lease import LeaseRow
from moorage.store.store import Store


class Process:
    def __init__(self, servers: ServerSettings, scope: str, registry: Registry) -> None:
        self.name = f"{socket.gethostname()[:40]}:{os.getpid()}:{secrets.token_hex(2)}"
        self.scope = scope
        self.broker = open_broker(servers.broker)
        self.store = Store(servers.database, scope, self.name)
        self.replica = Replica(self.store, registry)
        self.clock = Clock()
        self.health = Health()
        self.metrics = Metrics()
        self.metrics.registry.register(StateCollector(lambda: self.replica.state, self.clock.now))

    async def read_lease(self) -> LeaseRow:
        """Also sets the clock."""
        await self.store.prepare()
        lease = await self.store.lease.read()
        self.clock.set(lease.now)
        self.metrics.epoch.set(lease.epoch)
        return lease

    async def keep_running(self, part: str, work: Callable[[], Awaitable[object]]) -> None:
        """Run a part again after each fault. It is unready until it calls `health.recover`."""

        def on_fault(fault: str) -> None:
            self.health.fail(part, fault)
            self.metrics.faults.labels(part).inc()

        self.health.fail(part, "starting")
        await keep_trying(part, work, on_fault)


def open_broker(url: str | None) -> Broker:
    if url is None:
        from moorage.broker.bus import Bus

        return Bus()
    from moorage.broker.rabbitmq import RabbitMq

    return RabbitMq(url)
