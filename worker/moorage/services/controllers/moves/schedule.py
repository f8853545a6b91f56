"""Keeps one goal, by submitting a plan for it now and then."""

import asyncio
from dataclasses import replace

from moorage.model.analysis.moves import Goal, NeverMove, Question
from moorage.model.analysis.rebalance import Rebalancing
from moorage.model.migration import Limits, MigrationPlan, Owner, planned_moves
from moorage.model.proposals import SubmitPlan
from moorage.services.admin.planning import live_rebalance
from moorage.services.controllers.moves.base import Tools
from moorage.services.runtime.logs import log
from moorage.settings.controllers import ControllerSettings
from moorage.wire.results.rebalance import explanation

_ROUNDS = 3
_MIN_PEAK_GAIN = 2  # In percent of a host. Less is noise, and is not worth a migration.


class Schedule:
    def __init__(self, tools: Tools, settings: ControllerSettings, question: Question) -> None:
        self._tools, self._settings, self._question = tools, settings, question

    async def run(self) -> None:
        await self._tools.process.clock.known.wait()
        interval = self._settings.rebalance_interval
        while True:
            # By the clock, so that a restart adds no round and all controllers name a round alike.
            await asyncio.sleep(interval - self._tools.now() % interval)
            await self._tools.guarded(self._round(round(self._tools.now() / interval)))

    async def _round(self, number: int) -> None:
        async with self._tools.process.replica.current() as state:
            if not all(plan.phase.is_final for plan in state.plans.values()):
                return
            # The ledger keeps migrations for a week.
            recent = {one.move.instance for one in state.migrations.values() if one.was_tried}
        question = replace(self._question, never_move=NeverMove(tuple(sorted(recent))))
        answer = await self._without_returns(question)
        is_slight = answer and question.goal == Goal.EVEN
        if not (answer and answer.moves) or (
            is_slight and answer.before - answer.after < _MIN_PEAK_GAIN
        ):
            return
        if not self._settings.disable_descheduler_dry_run:
            log.info("dry run: the schedule would move VMs", explanation=explanation(answer))
            return
        plan = MigrationPlan(f"scheduled-{number}", question, Limits(), Owner.SCHEDULE)
        await self._tools.send(SubmitPlan(plan, planned_moves(answer.moves)))

    async def _without_returns(self, question: Question) -> Rebalancing | None:
        """A plan that takes no VM to a host on which Nova has had it before."""
        avoid: dict[str, tuple[str, ...]] = {}
        for _ in range(_ROUNDS):
            answer = await live_rebalance(self._tools.process, replace(question, avoid=avoid))
            for name in {move.name for move in answer.moves} - avoid.keys():
                avoid[name] = await self._tools.nova.past_hosts(name)
            if not any(move.destination in avoid[move.name] for move in answer.moves):
                return answer
        return None
