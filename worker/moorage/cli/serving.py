"""The commands that run until they are stopped."""

from moorage.cli.command import command
from moorage.cli.process import running, serve_probes, serve_site
from moorage.model.errors import InvalidInputError
from moorage.services.follower import keep_following
from moorage.services.inventory import worker_sources
from moorage.services.node import Node
from moorage.services.tasks import race
from moorage.services.worker import Worker
from moorage.settings.connection import Producing, Scope, Servers
from moorage.settings.controlling import Controlling
from moorage.settings.deciding import Deciding
from moorage.settings.kubernetes import Cluster, Kubernetes
from moorage.settings.liquid import Liquid
from moorage.settings.nova import Hook, OpenStack
from moorage.settings.prometheus import Prometheus
from moorage.settings.serving import Access, Listening, Logging
from moorage.settings.working import Working


@command
async def up(
    deciding: Deciding,
    openstack: OpenStack,
    kubernetes: Kubernetes,
    prometheus: Prometheus,
    listening: Listening,
    access: Access,
    servers: Servers,
    scope: Scope,
    producing: Producing,
    hook: Hook,
    liquid: Liquid,
    controlling: Controlling,
    working: Working,
    logging: Logging,
) -> None:
    """Run the whole product in one process.

    Without a broker URL it uses an in-process bus, and without a database URL an SQLite file.
    """
    async with running(servers, scope, logging) as (node, stop):
        sources = worker_sources(node, servers, deciding, openstack, kubernetes, prometheus)
        embedded = Worker(node, working, sources)
        site = serve_site(node, listening, access, producing, hook, liquid)
        work = _control(node, controlling, liquid, kubernetes, openstack)
        await race(site, work, embedded.run(stop))


@command
async def worker(
    deciding: Deciding,
    openstack: OpenStack,
    kubernetes: Kubernetes,
    prometheus: Prometheus,
    servers: Servers,
    scope: Scope,
    listening: Listening,
    working: Working,
    logging: Logging,
) -> None:
    """Serve a scope's queues whenever the lock is free, and answer queries meanwhile."""
    _require_broker(servers)
    async with running(servers, scope, logging) as (node, stop):
        sources = worker_sources(node, servers, deciding, openstack, kubernetes, prometheus)
        serving = Worker(node, working, sources)
        await race(*serve_probes(node, listening), serving.run(stop))


@command
async def web(
    listening: Listening,
    access: Access,
    servers: Servers,
    scope: Scope,
    producing: Producing,
    hook: Hook,
    liquid: Liquid,
    logging: Logging,
) -> None:
    """Serve the HTTP API for the workers of a scope."""
    _require_broker(servers)
    async with running(servers, scope, logging) as (node, stop):
        site = serve_site(node, listening, access, producing, hook, liquid)
        await race(keep_following(node), site, stop.wait())


@command
async def controllers(
    controlling: Controlling,
    liquid: Liquid,
    cluster: Cluster,
    openstack: OpenStack,
    servers: Servers,
    scope: Scope,
    listening: Listening,
    logging: Logging,
) -> None:
    """Keep commitments, failover cover, quota usage and capacity reports current.

    Given a cluster they bind pods and machines, and given OpenStack they run the descheduler.
    They only ask the lock holder for changes, so they may be restarted or run twice.
    """
    _require_broker(servers)
    async with running(servers, scope, logging) as (node, stop):
        work = _control(node, controlling, liquid, cluster, openstack)
        await race(*serve_probes(node, listening), keep_following(node), work, stop.wait())


async def _control(
    node: Node, controlling: Controlling, liquid: Liquid, cluster: Cluster, openstack: OpenStack
) -> None:
    from moorage.services.controllers.running import Controllers

    await Controllers(node, controlling, liquid, cluster, openstack).run()


def _require_broker(servers: Servers) -> None:
    if servers.broker is None:
        raise InvalidInputError(
            "set MOORAGE_BROKER_URL, as nothing else can reach this process's own bus; "
            "or run `moorage up`, which needs no broker"
        )
