"""Kubernetes as a source."""

from collections.abc import Collection
from functools import partial

from moorage.engine.domains import cluster
from moorage.engine.pipeline import Registry
from moorage.model.domain import MACHINES, NOVA, PODS
from moorage.model.objects import SourceStatus
from moorage.model.observation import ObservedObject
from moorage.settings.kubernetes import KubernetesSettings
from moorage.sources.source import Source
from moorage.wire.fields import Json
from moorage.wire.kubernetes import resources
from moorage.wire.objects import observed, read_object

INVENTORY = SourceStatus("kubernetes", live=True)
# These have a source of their own, so that a fault in reading them never stops placement.
KNOWLEDGE = SourceStatus("kubernetes-knowledge", inventory=False, live=True)
PIPELINES = SourceStatus("kubernetes-pipelines", inventory=False, live=True)
_INVENTORIES = (
    (NOVA.name, INVENTORY, resources.HYPERVISORS),
    (PODS.name, cluster.NODES, resources.NODES),
    (PODS.name, cluster.BOUND_PODS, resources.BOUND_PODS),
    (MACHINES.name, cluster.POOLS, resources.MACHINE_POOLS),
)


def kubernetes_sources(
    settings: KubernetesSettings, registry: Registry, domains: Collection[str] = (NOVA.name,)
) -> list[Source]:
    """There are no sources unless the settings name a cluster. They connect when first polled."""
    if not settings.named:
        return []
    from moorage.clients.kubernetes.login import check_cluster
    from moorage.sources.kubernetes import pipelines
    from moorage.sources.kubernetes.reflector import Reflector
    from moorage.sources.kubernetes.source import KubernetesSource

    check_cluster(settings)
    kinds, sources, reflectors, writers = settings.watch_kinds, [], [], []
    if "cortex-pipelines" in kinds:
        read = partial(pipelines.read_cortex_pipeline, registry, domains)
        reflectors.append(Reflector(settings, resources.CORTEX_PIPELINES, read))
    if "pipelines" in kinds:
        ours = Reflector(settings, resources.PIPELINES, partial(pipelines.read_pipeline, registry))
        reflectors.append(ours)
        writers.append(pipelines.StatusWriter(settings, ours).run)
    if reflectors:
        sources.append(KubernetesSource(PIPELINES, reflectors, beside=writers))
    if "knowledge" in kinds:
        knowledge = Reflector(settings, resources.KNOWLEDGE, _sighted)
        sources.append(KubernetesSource(KNOWLEDGE, [knowledge]))
    # Decisions start when the hosts are loaded, so the pipelines must be loaded before them.
    first = tuple(sources)
    for domain, identity, resource in _INVENTORIES:
        if domain in domains and (domain != NOVA.name or "hypervisors" in kinds):
            reflector = Reflector(settings, resource, _sighted, optional=False)
            sources.append(KubernetesSource(identity, [reflector], after=first))
    return [*sources]


def _sighted(document: Json) -> ObservedObject:
    return observed(read_object(document))
