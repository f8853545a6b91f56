"""One Knowledge object, kept filled from Prometheus."""

from moorage.model.inventory.knowledge import Knowledge
from moorage.model.objects import SourceStatus, key_of
from moorage.model.observation import Observation
from moorage.settings.prometheus import PrometheusSettings
from moorage.sources.prometheus.records import Recipe, Records
from moorage.sources.source import Source
from moorage.wire.objects import observed

_POLLS_UNTIL_STALE = 5


class PrometheusSource(Source):
    def __init__(self, recipe: Recipe, records: Records, settings: PrometheusSettings) -> None:
        self.identity = SourceStatus(f"prometheus:{recipe.knowledge}", inventory=False, live=True)
        self._recipe = recipe
        self._records = records
        short, long = settings.prometheus_short_seconds, settings.prometheus_long_seconds
        self._period = long if recipe.long_window else short
        self.interval = self._soon = min(short, self._period)

    async def poll(self, now: float) -> Observation:
        self.interval = self._soon  # Poll again soon if this poll brings no records.
        records = await self._recipe.make(self._records)
        if not records:
            return Observation(now, {})  # Another source may have this Knowledge.
        self.interval, max_age = self._period, _POLLS_UNTIL_STALE * self._period
        name, at = self._recipe.knowledge, round(now, 3)
        knowledge = Knowledge(name, records, len(records), "True", at, max_age)
        return Observation(now, {key_of(knowledge): observed(knowledge)})
