"""Prometheus as a source of Knowledge."""

from collections.abc import Collection

from moorage.model.errors import InvalidInputError
from moorage.model.text import unknown_text
from moorage.settings.prometheus import PrometheusSettings
from moorage.sources.prometheus.directory import Directory
from moorage.sources.prometheus.queries import SHIPPED
from moorage.sources.prometheus.records import RECIPES, Records
from moorage.sources.source import Source

_POLLS_PER_PAIRING = 10


def prometheus_sources(
    settings: PrometheusSettings, domains: Collection[str], directory: Directory
) -> list[Source]:
    """One source per Knowledge object, so that a failing query affects only its own records."""
    for name in settings.prometheus_queries:
        if name not in SHIPPED:
            problem = unknown_text("query", name, SHIPPED)
            raise InvalidInputError(f"setting prometheus_queries: {problem}")
    if settings.prometheus_url is None:
        return []
    from moorage.clients.prometheus import PrometheusApi
    from moorage.sources.prometheus.source import PrometheusSource

    api = PrometheusApi(settings.prometheus_url, SHIPPED | settings.prometheus_queries)
    records = Records(api.rows, directory, _POLLS_PER_PAIRING * settings.prometheus_short_seconds)
    return [
        PrometheusSource(recipe, records, settings)
        for recipe in RECIPES
        if recipe.domain in domains
    ]
