"""Which hosts have a given zone, trait, aggregate and so on."""

from collections.abc import Collection, Iterator, Mapping
from collections.abc import Set as AbstractSet

from moorage.engine.objects.copying import Containers
from moorage.model.inventory.host import Host

Tag = tuple[str, str]

HEALTHY: Tag = ("is", "healthy")
TERMINATING: Tag = ("is", "terminating")
PROJECT_BOUND: Tag = ("is", "project-bound")
TENANT_BOUND: Tag = ("is", "tenant-bound")
# These come from a host's providers and its topology, as do the facets `class`, `shared_class`,
# `root_trait`, `provider_trait` and `nova_cell`.
HAS_PROVIDERS: Tag = ("has", "providers")
HAS_TOPOLOGY: Tag = ("has", "topology")


def capability_facet(key: str) -> str:
    return f"capability:{key}"


def metadata_facet(key: str) -> str:
    return f"metadata:{key}"


def tags_of(host: Host) -> Iterator[Tag]:
    tenants = host.tenants
    values: Mapping[str, Collection[str]] = {
        "zone": [host.zone] if host.zone else [],
        "trait": host.traits,
        "aggregate": [aggregate.uuid for aggregate in host.aggregates],
        "allowed_project": host.allowed_projects,
        "tenant": tenants,
        "cpu_arch": [host.cpu_arch],
        "cpu_mode": host.cpu_modes,
        "feature": host.features,
        "device": host.devices,
    }
    yield from ((facet, value) for facet in values for value in values[facet])
    yield from ((capability_facet(key), value) for key, value in host.capabilities.items())
    for aggregate in host.aggregates:
        for key, value in aggregate.metadata.items():
            yield from (("metadata", key), (metadata_facet(key), value))
    if not host.faults:
        yield HEALTHY
    if host.conditions.get("Terminating") == "True":
        yield TERMINATING
    if host.allowed_projects:
        yield PROJECT_BOUND
    if tenants:
        yield TENANT_BOUND


class Facets(Containers):
    def __init__(self) -> None:
        self._hosts: dict[str, dict[str, set[str]]] = {}

    def values(self, facet: str) -> Collection[str]:
        """Every value of the facet that some host has."""
        return self._hosts.get(facet, {}).keys()

    def hosts(self, tag: Tag) -> Collection[str]:
        facet, value = tag
        return self._hosts.get(facet, {}).get(value, ())

    def update(self, name: str, old: AbstractSet[Tag], new: AbstractSet[Tag]) -> None:
        for facet, value in new - old:
            self._hosts.setdefault(facet, {}).setdefault(value, set()).add(name)
        for facet, value in old - new:
            values = self._hosts[facet]
            values[value].remove(name)
            if not values[value]:
                del values[value]
            if not values:
                del self._hosts[facet]
