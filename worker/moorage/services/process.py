"""What the parts of one process share."""

import os
import secrets
import socket
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from moorage.broker.interface import Broker
from moorage.engine.pipeline import Registry
from moorage.services.replica.replica import Replica
from moorage.services.runtime.clock import Clock
from moorage.services.runtime.health import STARTING, Health
from moorage.services.runtime.metrics import Metrics, StateCollector
from moorage.services.runtime.tasks import keep_trying
from moorage.settings.connection import ServerSettings
from moorage.store.lease import LeaseRow
from moorage.store.store import Store

if TYPE_CHECKING:
    from moorage.broker.rabbitmq import RabbitMq


class Process:
    def __init__(self, servers: ServerSettings, scope: str, registry: Registry) -> None:
        self.name = f"{socket.gethostname()[:40]}:{os.getpid()}:{secrets.token_hex(2)}"
        self.scope = scope
        self.servers = servers
        self.broker = open_broker(servers.broker)
        self.store = Store(servers.database, scope, self.name)
        self.replica = Replica(self.store, registry)
        self.clock = Clock()
        self.newest_epoch = 0  # Also of a history that a restore has thrown away.
        self.health = Health()
        self.metrics = Metrics()
        self.metrics.registry.register(StateCollector(lambda: self.replica.state, self.clock.now))
        ready = self.metrics.gauge("ready", "1 while /readyz answers 200.")
        ready.set_function(lambda: not self.health.faults)

    async def read_lease(self) -> LeaseRow:
        """Read the lease, and set the clock to the database's time."""
        await self.store.prepare()
        lease = await self.store.lease.read()
        self.clock.set(lease.now)
        self.metrics.epoch.set(lease.epoch)
        self.newest_epoch = max(self.newest_epoch, lease.epoch)
        return lease

    async def keep_running(
        self, part: str, work: Callable[[], Awaitable[object]], *, vital: bool = True
    ) -> None:
        """Run a part again after each fault.

        A vital part keeps the process unready until the part calls `health.recover`.
        """

        def on_fault(fault: str) -> None:
            self.health.fail(part, fault, vital=vital)
            self.metrics.faults.labels(part).inc()

        if vital:
            self.health.fail(part, STARTING)
        await keep_trying(part, work, on_fault)


def open_broker(url: str | None) -> Broker:
    if url is None:
        from moorage.broker.bus import Bus

        return Bus()
    return open_rabbitmq(url)


def open_rabbitmq(url: str) -> "RabbitMq":
    from moorage.broker.properties import tolerate_garbled_properties
    from moorage.broker.rabbitmq import RabbitMq

    tolerate_garbled_properties()
    return RabbitMq(url)
