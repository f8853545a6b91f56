"""The `moorage` command with one sample in every metric, so that /metrics shows all labels."""

from prometheus_client import CollectorRegistry

from moorage.cli.main import main

register = CollectorRegistry.register


def register_with_a_sample(registry, collector):
    register(registry, collector)
    if names := getattr(collector, "_labelnames", ()):
        collector.labels(*names)


CollectorRegistry.register = register_with_a_sample
main()
