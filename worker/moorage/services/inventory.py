"""Which sources a worker's settings name."""

from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError
from moorage.services.node import Node
from moorage.settings.connection import Servers
from moorage.settings.deciding import Deciding
from moorage.settings.kubernetes import Kubernetes
from moorage.settings.nova import OpenStack
from moorage.sources.files import configuration_source, fleet_source, read_configuration
from moorage.sources.kubernetes import kubernetes_sources
from moorage.sources.openstack import openstack_sources
from moorage.sources.source import Source


def worker_sources(
    node: Node, servers: Servers, deciding: Deciding, openstack: OpenStack, kubernetes: Kubernetes
) -> list[Source]:
    registry = node.replica.registry
    read_configuration(deciding, registry)  # A mistake shows at once, even with no server up.
    shared = not servers.database.startswith("sqlite:")
    return [
        configuration_source(deciding, registry),
        *inventory_sources(deciding, openstack, kubernetes, registry, shared=shared),
    ]


def inventory_sources(
    deciding: Deciding,
    openstack: OpenStack,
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
    return [*files, *openstack_sources(openstack), *kubernetes_sources(kubernetes, registry)]
