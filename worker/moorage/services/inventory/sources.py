"""Builds the sources that a worker's settings name."""

from collections.abc import Sequence

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.ledger.reservation import Hold
from moorage.services.process import Process
from moorage.settings.connection import ServerSettings
from moorage.settings.kubernetes import KubernetesSettings
from moorage.settings.nova import OpenStackSettings
from moorage.settings.prometheus import PrometheusSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.files import configuration_source, fleet_source, ratios_of, read_configuration
from moorage.sources.kubernetes import kubernetes_sources
from moorage.sources.openstack import openstack_sources
from moorage.sources.prometheus import prometheus_sources
from moorage.sources.prometheus.directory import Directory
from moorage.sources.source import Source


def worker_sources(
    process: Process,
    servers: ServerSettings,
    scheduler_settings: SchedulerSettings,
    openstack: OpenStackSettings,
    kubernetes: KubernetesSettings,
    prometheus: PrometheusSettings,
) -> list[Source]:
    registry = process.replica.registry
    # Read it now, so that a mistake is reported even if no server is up.
    read_configuration(scheduler_settings, registry)
    shared = not servers.database.startswith("sqlite:")
    clouds = openstack_sources(openstack, lambda: _holds(process.replica.state))
    measured = Directory(
        lambda: clouds[0].servers if clouds else {},
        lambda instance: process.replica.state.hosts_running(instance),  # noqa: PLW0108 - a reload replaces `state`
    )
    return [
        configuration_source(scheduler_settings, registry),
        *inventory_sources(scheduler_settings, clouds, kubernetes, registry, shared=shared),
        *prometheus_sources(prometheus, scheduler_settings.domains, measured),
    ]


def _holds(state: State) -> list[Hold]:
    return [hold for holds in state.index.holds_of.buckets.values() for hold in holds.values()]


def inventory_sources(
    scheduler_settings: SchedulerSettings,
    clouds: Sequence[Source],
    kubernetes: KubernetesSettings,
    registry: Registry,
    *,
    shared: bool = False,
) -> list[Source]:
    files: list[Source] = []
    if scheduler_settings.fleet is not None:
        if not scheduler_settings.fleet.exists():
            raise InvalidInputError(f"{scheduler_settings.fleet}: No such file or directory")
        files.append(
            fleet_source(scheduler_settings.fleet, ratios_of(scheduler_settings), shared=shared)
        )
    return [
        *files,
        *clouds,
        *kubernetes_sources(kubernetes, registry, scheduler_settings.domains),
    ]
