"""Kubernetes as a source."""

from functools import partial

from moorage.engine.pipeline import Registry
from moorage.model.objects import SourceStatus
from moorage.settings.kubernetes import Kubernetes
from moorage.sources.source import Source
from moorage.wire.kubernetes import resources
from moorage.wire.objects import read_object

INVENTORY = SourceStatus("kubernetes", live=True)
# Apart from the hosts, so that trouble with these never stops placement.
KNOWLEDGE = SourceStatus("kubernetes-knowledge", inventory=False, live=True)
PIPELINES = SourceStatus("kubernetes-pipelines", inventory=False, live=True)


def kubernetes_sources(settings: Kubernetes, registry: Registry) -> list[Source]:
    """None unless the settings name a cluster. They connect when first polled."""
    if not settings.named:
        return []
    from moorage.sources.kubernetes import pipelines
    from moorage.sources.kubernetes.login import check_cluster
    from moorage.sources.kubernetes.reflector import Reflector
    from moorage.sources.kubernetes.source import KubernetesSource

    check_cluster(settings)
    kinds, sources, reflectors, writers = settings.watch_kinds, [], [], []
    if "cortex-pipelines" in kinds:
        read = partial(pipelines.read_cortex_pipeline, registry)
        reflectors.append(Reflector(settings, resources.CORTEX_PIPELINES, read))
    if "pipelines" in kinds:
        ours = Reflector(settings, resources.PIPELINES, partial(pipelines.read_pipeline, registry))
        reflectors.append(ours)
        writers.append(pipelines.StatusWriter(settings, ours).run)
    if reflectors:
        sources.append(KubernetesSource(PIPELINES, reflectors, beside=writers))
    if "knowledge" in kinds:
        knowledge = Reflector(settings, resources.KNOWLEDGE, read_object)
        sources.append(KubernetesSource(KNOWLEDGE, [knowledge]))
    if "hypervisors" in kinds:
        hosts = Reflector(settings, resources.HYPERVISORS, read_object, optional=False)
        # Decisions begin once the hosts are in, and the first should have its pipeline too.
        sources.append(KubernetesSource(INVENTORY, [hosts], after=tuple(sources)))
    return [*sources]
