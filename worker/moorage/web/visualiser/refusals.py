"""Refusals and errors, grouped by cause over time."""

import time
from typing import Literal

import orjson

from moorage.model.text import rfc3339
from moorage.store.decisions import Decisions, Tally
from moorage.wire.fields import Json

Window = Literal["15m", "1h", "24h", "7d"]
WINDOWS: dict[Window, int] = {"15m": 900, "1h": 3_600, "24h": 86_400, "7d": 604_800}
BUCKETS = 30
# However many browsers watch, counting takes no more than this share of the time.
_SHARE = 1 / 50


class Refusals:
    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions
        self._kept: dict[Window, tuple[float, Json]] = {}

    async def report(self, window: Window, now: float) -> Json:
        started = time.monotonic()
        if window not in self._kept or self._kept[window][0] < started:
            report = await self._count(window, now)
            taken = time.monotonic() - started
            self._kept[window] = (started + taken / _SHARE if taken > 0.05 else 0, report)
        return self._kept[window][1]

    async def _count(self, window: Window, now: float) -> Json:
        width = WINDOWS[window] // BUCKETS
        since = (int(now) // width + 1 - BUCKETS) * width
        groups: dict[tuple[str, str], list[Tally]] = {}
        for tally in await self._decisions.refusals(since, width):
            groups.setdefault((tally.outcome, tally.cause), []).append(tally)
        causes: list[Json] = []
        for (outcome, cause), tallies in groups.items():
            counts = [0] * BUCKETS
            for tally in tallies:
                counts[min(tally.bucket, BUCKETS - 1)] += tally.decisions
            record = await self._decisions.get(max(tally.newest for tally in tallies))
            latest = record and orjson.loads(record.body)
            group = {"outcome": outcome, "cause": cause, "count": sum(counts)}
            causes.append(group | {"counts": counts, "latest": latest})
        causes.sort(key=lambda one: (-one["count"], one["cause"]))
        return {"since": rfc3339(since), "bucket_seconds": width, "causes": causes}
