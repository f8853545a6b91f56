"""A plan's progress, who steered it, and what its hosts ran before and after it."""

from collections.abc import Mapping
from typing import NamedTuple

import orjson
from cachetools import LRUCache

from moorage.core.moves.changes import host_changes
from moorage.core.plans.progress import migrations_of
from moorage.engine.names import names_of
from moorage.engine.state import State
from moorage.model.analysis.rebalance import HostChange
from moorage.model.migration import Migration, MigrationPlan, MovePhase
from moorage.model.resources import NOTHING, Resources
from moorage.services.explain.explainer import LATEST, Explainer
from moorage.services.process import Process
from moorage.store.journal import PrunedError
from moorage.wire.fields import Json
from moorage.wire.journal.records import plan_key

_MAX_RECEIPTS = 1_000
_KEPT_MOMENTS = 8
_TO_COME = (MovePhase.PENDING, MovePhase.STARTING, MovePhase.MIGRATING)


class PlanReport(NamedTuple):
    plan: MigrationPlan
    migrations: list[Migration]
    receipts: list[Json]  # Of its submission and of each change of phase.
    # From its start to its end or, until then, to the end that is expected. None if not kept.
    changes: list[HostChange] | None
    names: dict[str, str]


class PlanReports:
    def __init__(self, process: Process, explainer: Explainer) -> None:
        self._process = process
        self._explainer = explainer
        self._running = LRUCache[tuple[int, float], Mapping[str, Resources]](_KEPT_MOMENTS)

    async def of(self, name: str) -> PlanReport | None:
        async with self._process.replica.current() as state:
            if (plan := state.plans.get(name)) is None:
                return None
            migrations = migrations_of(state, name)
            moves = [one.move for one in migrations if one.phase != MovePhase.SKIPPED]
            present = host_changes(state, moves)
            rest = host_changes(state, (one.move for one in migrations if one.phase in _TO_COME))
            names = names_of(state, (one.move.instance for one in migrations))
        found = await self._explainer.decisions.receipts(plan_key(name), 0, LATEST, _MAX_RECEIPTS)
        records = [one for one in found if one.at >= plan.created]  # Names can be used again.
        after = {one.host.name: one.before for one in present}
        after |= {one.host.name: one.after for one in rest}
        changes = None
        if records and records[0].at == plan.created:
            before = await self._running_at(records[0].seq, records[0].at)
            ending = [one for one in records if one.at == plan.since]
            # A cancelled plan's migrations go on, so its last word is not its end.
            if plan.phase.is_final and ending and all(m.since <= plan.since for m in migrations):
                after |= await self._running_at(ending[-1].seq, ending[-1].at)
            if before:
                changes = [
                    HostChange(one.host, before.get(one.host.name, NOTHING), after[one.host.name])
                    for one in present
                ]
        receipts = [orjson.loads(one.body) for one in records]
        return PlanReport(plan, migrations, receipts, changes, names)

    async def _running_at(self, seq: int, at: float) -> Mapping[str, Resources]:
        def look(state: State) -> dict[str, Resources]:
            return {name: state.running(host) for name, host in state.hosts.items()}

        if (seq, at) not in self._running:
            try:
                self._running[seq, at] = await self._explainer.moments.then(seq, look)
            except PrunedError:
                return {}
        return self._running[seq, at]
