"""The commands that run until they are stopped."""

from moorage.cli.command import command
from moorage.cli.serve.runner import running, serve_probes, serve_web
from moorage.model.errors import InvalidInputError
from moorage.services.follower import Follower
from moorage.services.inventory.sources import worker_sources
from moorage.services.process import Process
from moorage.services.runtime.tasks import race
from moorage.services.worker.worker import Worker
from moorage.settings.connection import ProducerSettings, ScopeSettings, ServerSettings
from moorage.settings.controllers import ControllerSettings
from moorage.settings.http import AccessSettings, ListenSettings, LogSettings
from moorage.settings.kubernetes import ClusterSettings, KubernetesSettings
from moorage.settings.liquid import LiquidSettings
from moorage.settings.nova import HookSettings, OpenStackSettings
from moorage.settings.prometheus import PrometheusSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.settings.worker import WorkerSettings


@command
async def up(
    scheduler_settings: SchedulerSettings,
    openstack: OpenStackSettings,
    kubernetes: KubernetesSettings,
    prometheus: PrometheusSettings,
    listen_settings: ListenSettings,
    access: AccessSettings,
    servers: ServerSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    hook: HookSettings,
    liquid: LiquidSettings,
    controller_settings: ControllerSettings,
    worker_settings: WorkerSettings,
    logging: LogSettings,
) -> None:
    """Run the whole product in one process.

    Without a broker URL it uses an in-process bus, and without a database URL an SQLite file.
    """
    async with running(servers, scope, logging) as (process, stop):
        sources = worker_sources(
            process, servers, scheduler_settings, openstack, kubernetes, prometheus
        )
        embedded = Worker(process, worker_settings, sources)
        web = serve_web(process, listen_settings, access, producer_settings, hook, liquid)
        work = _control(process, controller_settings, liquid, kubernetes, openstack)
        await race(web, work, embedded.run(stop))


@command
async def worker(
    scheduler_settings: SchedulerSettings,
    openstack: OpenStackSettings,
    kubernetes: KubernetesSettings,
    prometheus: PrometheusSettings,
    servers: ServerSettings,
    scope: ScopeSettings,
    listen_settings: ListenSettings,
    worker_settings: WorkerSettings,
    logging: LogSettings,
) -> None:
    """Serve a scope's queues whenever the lock is free, and answer queries meanwhile."""
    _require_broker(servers)
    async with running(servers, scope, logging) as (process, stop):
        sources = worker_sources(
            process, servers, scheduler_settings, openstack, kubernetes, prometheus
        )
        serving = Worker(process, worker_settings, sources)
        await race(*serve_probes(process, listen_settings), serving.run(stop))


@command
async def web(
    listen_settings: ListenSettings,
    access: AccessSettings,
    servers: ServerSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    hook: HookSettings,
    liquid: LiquidSettings,
    logging: LogSettings,
) -> None:
    """Serve the HTTP API for the workers of a scope."""
    _require_broker(servers)
    async with running(servers, scope, logging) as (process, stop):
        web = serve_web(process, listen_settings, access, producer_settings, hook, liquid)
        await race(Follower(process, "web", needs_queue=False).run(), web, stop.wait())


@command
async def controllers(
    controller_settings: ControllerSettings,
    liquid: LiquidSettings,
    cluster: ClusterSettings,
    openstack: OpenStackSettings,
    servers: ServerSettings,
    scope: ScopeSettings,
    listen_settings: ListenSettings,
    logging: LogSettings,
) -> None:
    """Keep commitments, failover cover, quota usage and capacity reports current.

    Given a cluster they bind pods and machines, and given OpenStack they carry out plans.
    They only ask the leader for changes, so they may be restarted or run twice.
    """
    _require_broker(servers)
    async with running(servers, scope, logging) as (process, stop):
        work = _control(process, controller_settings, liquid, cluster, openstack)
        follower = Follower(process, "controllers")
        await race(*serve_probes(process, listen_settings), follower.run(), work, stop.wait())


async def _control(
    process: Process,
    controller_settings: ControllerSettings,
    liquid: LiquidSettings,
    cluster: ClusterSettings,
    openstack: OpenStackSettings,
) -> None:
    from moorage.services.controllers.running import Controllers

    await Controllers(process, controller_settings, liquid, cluster, openstack).run()


def _require_broker(servers: ServerSettings) -> None:
    if servers.broker is None:
        raise InvalidInputError(
            "set MOORAGE_BROKER_URL, as nothing else can reach this process's own bus; "
            "or run `moorage up`, which needs no broker"
        )
