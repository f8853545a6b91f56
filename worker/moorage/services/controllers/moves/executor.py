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
_MARK = "(Moorage plan "  # In the reason of each service that a drain has disabled.


class Executor:
    def __init__(self, tools: Tools) -> None:
        self._tools, self._replica = tools, tools.process.replica
        self._migrator = Migrator(tools)
        # By plan. Planning again or a hanging host must not delay other plans and deadlines.
        self._busy: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        await self._tools.process.clock.known.wait()
        async with asyncio.TaskGroup() as tasks:
            while True:
                if self._replica.state.index.migrating.buckets:
                    await self._tools.guarded(self._watch())
                self._busy = {name: task for name, task in self._busy.items() if not task.done()}
                for plan in sorted(self._replica.state.plans.values(), key=lambda one: one.created):
                    if plan.name not in self._busy and self._is_due(plan):
                        work = self._tools.guarded(self._go_on(plan.name))
                        self._busy[plan.name] = tasks.create_task(work)
                await asyncio.sleep(_POLL_SECONDS)

    def _is_due(self, plan: MigrationPlan) -> bool:
        return plan.phase.wants_executor and not plan.overdue(self._tools.now())

    async def _watch(self) -> None:
        async with self._replica.current() as state:
            active = [(state.plans[one.plan], one) for one in active_migrations(state)]
        for plan, migration in active:
            await self._tools.guarded(self._migrator.watch(plan, migration))

    async def _go_on(self, name: str) -> None:
        async with self._replica.current() as state:
            plan = state.plans[name]
        if self._is_due(plan) and (plan.phase == PlanPhase.RUNNING or await self._take_up(plan)):
            await self._advance(name)

    async def _take_up(self, plan: MigrationPlan) -> bool:
        try:
            phase, message = PlanPhase.RUNNING, await self._set_services(plan)
        except (GoneError, RefusedError) as refused:
            hosts = list_text(plan.question.hosts, 3)
            phase, message = PlanPhase.FAILED, f"Nova did not change all of {hosts}: {refused}."
        log.info("taking up a plan", plan=plan.name, phase=phase, explanation=message)
        applied = await self._tools.send(ChangePlan(plan.name, phase, cut(message)))
        return applied and phase == PlanPhase.RUNNING

    async def _set_services(self, plan: MigrationPlan) -> str:
        question, nova = plan.question, self._tools.nova
        if question.goal == Goal.DRAIN:
            await nova.disable(question.hosts, f"{plan.reason or 'Drained'} {_MARK}{plan.name})")
        if question.goal != Goal.UNDRAIN:
            return ""
        kept = await nova.enable(question.hosts, "" if question.force else _MARK)
        text = f"Enabled in Nova: {list_text(set(question.hosts) - kept.keys())}."
        if reasons := [f"{host} ({reason or 'no reason'})" for host, reason in kept.items()]:
            text += f" Still disabled, as no drain did that: {list_text(reasons)}."
            text += " To enable such a host, give only its name."
        return text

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
