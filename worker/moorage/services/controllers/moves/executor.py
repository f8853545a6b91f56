"""Carries plans out. It may be restarted at any moment, or run twice."""

import asyncio

from moorage.clients.openstack.api import GoneError, RefusedError
from moorage.core.plans.progress import active_migrations, next_turn
from moorage.model.analysis.moves import Goal
from moorage.model.migration import MigrationPlan, MovePhase, Owner, PlanPhase
from moorage.model.proposals import ChangePlan
from moorage.model.text import list_text
from moorage.services.controllers.moves.base import Tools, cut
from moorage.services.controllers.moves.conclusion import conclude
from moorage.services.controllers.moves.migrator import Ending, Migrator
from moorage.services.runtime.logs import log

_POLL_SECONDS = 1
_TAKE_UP_SECONDS = 600


class Executor:
    def __init__(self, tools: Tools) -> None:
        self._tools, self._replica = tools, tools.process.replica
        self._migrator = Migrator(tools)

    async def run(self) -> None:
        await self._tools.process.clock.known.wait()
        while True:
            state, now = self._replica.state, self._tools.now()
            if state.index.migrating.buckets or any(_is_due(p, now) for p in state.plans.values()):
                await self._tools.guarded(self._turn())
            await asyncio.sleep(_POLL_SECONDS)

    async def _turn(self) -> None:
        async with self._replica.current() as state:
            active = [(state.plans[one.plan], one) for one in active_migrations(state)]
            due = [plan for plan in state.plans.values() if _is_due(plan, self._tools.now())]
        for plan, migration in active:
            await self._tools.guarded(self._migrator.watch(plan, migration))
        for plan in sorted(due, key=lambda plan: plan.created):
            await self._tools.guarded(self._go_on(plan))

    async def _go_on(self, plan: MigrationPlan) -> None:
        if plan.phase.is_final:
            await self._tools.send(ChangePlan(plan.name, None))
        elif plan.phase == PlanPhase.RUNNING or await self._take_up(plan):
            await self._advance(plan.name)

    async def _take_up(self, plan: MigrationPlan) -> bool:
        phase, message, goal = PlanPhase.RUNNING, "", plan.question.goal
        if self._tools.now() - plan.since > _TAKE_UP_SECONDS:
            # Nobody expects it any more.
            phase = PlanPhase.FAILED
            message = "No controller that can reach Nova took it up within ten minutes."
        elif goal in {Goal.DRAIN, Goal.UNDRAIN}:
            reason = f"{plan.reason or 'Drained'} (Moorage plan {plan.name})"
            try:
                await self._tools.nova.set_disabled(
                    plan.question.hosts, reason if goal == Goal.DRAIN else None
                )
            except (GoneError, RefusedError) as refused:
                hosts = list_text(plan.question.hosts, 3)
                phase, message = PlanPhase.FAILED, f"Nova did not change all of {hosts}: {refused}."
        log.info("taking up a plan", plan=plan.name, goal=goal, fault=message)
        return await self._tools.send(ChangePlan(plan.name, phase, cut(message))) and not message

    async def _advance(self, name: str) -> None:
        """Start what can start. With nothing left to start or to wait for, conclude."""
        busy: set[str] = set()
        while True:
            async with self._replica.current() as state:
                plan = state.plans[name]
                turn = next_turn(state, plan, self._tools.now(), busy)
            if turn.ready is None:
                break
            if not await self._migrator.start(plan, turn.ready):
                busy.add(turn.ready.name)
        if turn.refused and plan.owner == Owner.DESCHEDULER:
            for migration, why in turn.refused.items():
                await self._migrator.change(migration, Ending(MovePhase.FAILED, why))
        elif turn.is_stuck_or_over:
            await conclude(self._tools, name, turn.refused)


def _is_due(plan: MigrationPlan, now: float) -> bool:
    return plan.phase in {PlanPhase.PENDING, PlanPhase.RUNNING} or plan.expired(now)
