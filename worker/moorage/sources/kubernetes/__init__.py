"""Kubernetes as a source."""

from moorage.engine.pipeline import Registry
from moorage.settings.kubernetes import Kubernetes
from moorage.sources.source import Source


def kubernetes_sources(_settings: Kubernetes, _registry: Registry) -> list[Source]:
    return []
