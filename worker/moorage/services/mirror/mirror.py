"""The mirror's rounds: when the replica changes, write a share of what differs."""

import asyncio
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, zip_longest

from moorage.clients.kubernetes.api import KubernetesApi, connected
from moorage.model.objects import Object
from moorage.services.mirror.mirrored_kind import MirroredKind
from moorage.services.mirror.recent import RecentDecisions
from moorage.services.process import Process
from moorage.settings.kubernetes import ClusterSettings, MirrorSettings
from moorage.store.history import Mention, last_decisions
from moorage.wire.fields import Json
from moorage.wire.kubernetes import resources
from moorage.wire.kubernetes.decision import EARLIER_DECISIONS, dump_decision
from moorage.wire.kubernetes.resources import Resource, object_name
from moorage.wire.objects import dump_object

PART = "mirror"
_LEDGER_RESOURCES = (resources.RESERVATIONS, resources.CAPACITIES)
_ROUND_SECONDS = 1.0
_IDLE_SECONDS = 5.0  # Decisions also age out while nothing changes.
_WRITERS = 4
_name_of = lru_cache(maxsize=2**17)(object_name)


class Mirror:
    def __init__(
        self, process: Process, cluster: ClusterSettings, settings: MirrorSettings
    ) -> None:
        self._process = process
        self._cluster = cluster
        self._settings = settings
        self._recent = RecentDecisions(process.store, settings)
        self._decisions = MirroredKind(
            resources.DECISIONS, process.scope, self._render_decision, self._pace
        )
        self._ledger = [
            MirroredKind(one, process.scope, _render, self._pace) for one in _LEDGER_RESOURCES
        ]
        self._kinds = [self._decisions, *self._ledger]
        self._loads = self._seq = 0
        self._next_look = self._next_write = 0.0
        metrics = process.metrics
        self._writes = metrics.counter("mirror_writes", "Writes to the Kubernetes API.", "kind")
        self._pending = metrics.gauge("mirror_pending", "Objects whose copy is behind.", "kind")
        self._refused = metrics.gauge("mirror_refused", "Objects that Kubernetes refuses.", "kind")

    async def run(self) -> None:
        await self._process.keep_running(PART, self._mirror)

    async def _mirror(self) -> None:
        async with connected(self._cluster) as api:
            while True:
                ends = time.monotonic() + _ROUND_SECONDS
                left = await self.round(api)
                self._process.health.recover(PART)
                await asyncio.sleep(ends - time.monotonic())
                if not left:
                    idle = min(_IDLE_SECONDS, self._next_look - time.monotonic())
                    await self._process.replica.wait_for_change(self._seq, idle)

    async def round(self, api: KubernetesApi) -> int:
        """Write for about a second, so that nothing stale is written. Returns how much is left."""
        await self._update_wanted()
        self._count_pending()
        if time.monotonic() >= self._next_look:
            for mirrored in self._kinds:
                await mirrored.look(api)
            self._next_look = time.monotonic() + self._settings.mirror_resync_seconds
        # The kinds take turns, so that a flood of one cannot starve the others.
        queues = [[(mirrored, name) for name in mirrored.due()] for mirrored in self._kinds]
        work = filter(None, chain.from_iterable(zip_longest(*queues)))
        ends = time.monotonic() + _ROUND_SECONDS
        writers = [self._write(api, work, ends) for _ in range(_WRITERS)]
        for failure in filter(None, await asyncio.gather(*writers, return_exceptions=True)):
            raise failure
        return self._count_pending()

    async def _update_wanted(self) -> None:
        process = self._process
        lease = await process.read_lease()
        async with process.replica.current() as state:
            if process.replica.loads != self._loads:  # The database may have been restored.
                self._recent.forget()
                self._loads, self._seq = process.replica.loads, -1
            if state.seq != self._seq:
                for mirrored in self._ledger:
                    objects = state.by_kind[mirrored.resource.kind]
                    mirrored.wanted = {
                        _name_of(name, process.scope): one for name, one in objects.items()
                    }
                self._seq = state.seq
        await self._recent.advance(self._seq, lease.now)
        self._decisions.wanted = self._recent.by_name

    async def _write(
        self, api: KubernetesApi, work: Iterator[tuple[MirroredKind, str]], ends: float
    ) -> None:
        for mirrored, name in work:
            await mirrored.settle(api, name)
            if time.monotonic() > ends:
                return

    async def _pace(self, resource: Resource) -> None:
        now = time.monotonic()
        turn = max(self._next_write, now)
        self._next_write = turn + 1 / self._settings.mirror_writes_per_second
        await asyncio.sleep(turn - now)
        self._writes.labels(resource.kind).inc()

    def _count_pending(self) -> int:
        counts = {mirrored: len(mirrored.due()) for mirrored in self._kinds}
        for mirrored, count in counts.items():
            self._pending.labels(mirrored.resource.kind).set(count)
            self._refused.labels(mirrored.resource.kind).set(len(mirrored.refused))
        return sum(counts.values())

    async def _render_decision(self, mention: Mention) -> tuple[Json, Json] | None:
        decisions = await last_decisions(
            self._process.store, mention.instance, 1 + EARLIER_DECISIONS
        )
        return dump_decision(decisions) if decisions else None


async def _render(obj: Object) -> tuple[Json, Json]:
    document = dump_object(obj)
    return document["spec"], document.get("status", {})
