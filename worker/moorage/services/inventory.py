"""Which sources a worker's settings name."""

from collections.abc import Sequence

from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError
from moorage.services.node import Node
from moorage.settings.connection import Servers
from moorage.settings.deciding import Deciding
from moorage.settings.kubernetes import Kubernetes
from moorage.settings.nova import OpenStack
from moorage.settings.prometheus import Prometheus
from moorage.sources.files import configuration_source, fleet_source, read_configuration
from moorage.sources.kubernetes import kubernetes_sources
from moorage.sources.openstack import openstack_sources
from moorage.sources.prometheus import prometheus_sources
from moorage.sources.prometheus.directory import Directory
from moorage.sources.source import Source


def worker_sources(
    node: Node,
    servers: Servers,
    deciding: Deciding,
    openstack: OpenStack,
    kubernetes: Kubernetes,
    prometheus: Prometheus,
) -> list[Source]:
    registry = node.replica.registry
    read_configuration(deciding, registry)  # A mistake shows at once, even with no server up.
    shared = not servers.database.startswith("sqlite:")
    clouds = openstack_sources(openstack)
    measured = Directory(
        lambda: clouds[0].servers if clouds else {},
        lambda instance: node.replica.state.hosts_running(instance),  # noqa: PLW0108 - It is replaced.
    )
    return [
        configuration_source(deciding, registry),
        *inventory_sources(deciding, clouds, kubernetes, registry, shared=shared),
        *prometheus_sources(prometheus, deciding.domains, measured),
    ]


def inventory_sources(
    deciding: Deciding,
    clouds: Sequence[Source],
    kubernetes: Kubernetes,
    registry: Registry,
    *,
    shared: bool = False,
) -> list[Source]:
    files: list[Source] = []
    if deciding.fleet is not None:
        if not deciding.fleet.exists():
            raise InvalidInputError(f"{deciding.fleet}: No such file or directory")
        files.append(fleet_source(deciding.fleet, shared=shared))
    return [
        *files,
        *clouds,
        *kubernetes_sources(kubernetes, registry, deciding.domains),
    ]
