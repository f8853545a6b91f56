"""A plan has nothing that can start: either it is over, or the rest is planned again."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from moorage.core.differences import slices
from moorage.core.moves.occupants import instances_on
from moorage.core.plans.progress import given_up, migrations_of, refilled
from moorage.model.analysis.moves import Goal, Method, Move, NeverMove, Question
from moorage.model.errors import InvalidInputError
from moorage.model.migration import (
    Migration,
    MigrationPlan,
    MovePhase,
    Owner,
    PlanPhase,
    planned_moves,
)
from moorage.model.proposals import ChangePlan, RelocateReservations, RevisePlan
from moorage.model.text import count_text, list_text
from moorage.reservations.relocation import HOSTS_PER_EVENT, stranded_on
from moorage.services.admin.planning import live_drain, live_rebalance
from moorage.services.controllers.moves.base import Tools, cut
from moorage.services.controllers.moves.migrator import GONE
from moorage.services.deletions import deleted_among
from moorage.wire.results.rebalance import explanation


async def conclude(tools: Tools, name: str, refused: Mapping[Migration, str]) -> None:
    """`refused` has the pending moves that can no longer be made, each with the reason."""
    async with tools.process.replica.current() as state:
        plan, migrations = state.plans[name], migrations_of(state, name)
        hosts = [host for host in plan.draining if host in state.hosts]
        conclusion = _Conclusion(tools, plan, migrations, given_up(state, plan), tuple(hosts))
        left = instances_on(state, hosts)
        latest = [one for one in migrations if one.revision == plan.revision]
        undone = refilled(state, latest)
    left -= (await deleted_among(tools.process, left)).keys()
    setbacks = (one for one in latest if one.phase in {MovePhase.FAILED, MovePhase.SKIPPED})
    troubles = dict(refused) | {one: one.message for one in setbacks}
    # Room that was made is there to be used, so one refilled host among many is no failure.
    fell_short = bool({*troubles.values()} - {GONE}) or 0 < len(undone) == len(latest)
    why = next((f"{one.move.instance}: {text}" for one, text in troubles.items()), "")
    why = why or next(iter(undone.values()), "")
    goal = plan.question.goal
    try:
        if goal == Goal.DRAIN:
            await conclusion.drain(why or f"{list_text(left, 3)} came after it was made.", left)
        elif goal == Goal.UNDRAIN:
            await conclusion.end(plan.message)
        elif why and plan.owner == Owner.OPERATOR:  # The others look again by themselves.
            await conclusion.rebalance(why, fell_short=fell_short)
        else:
            failed = fell_short or (bool(why) and plan.owner == Owner.DESCHEDULER)
            await conclusion.end(why or conclusion.summary, failed=failed)
    except InvalidInputError as invalid:  # Its flavor, pipeline or hosts have gone.
        await conclusion.end(f"The rest cannot be planned: {invalid}", failed=True)


class _Conclusion:
    def __init__(
        self,
        tools: Tools,
        plan: MigrationPlan,
        migrations: list[Migration],
        abandoned: Mapping[str, Migration],
        hosts: tuple[str, ...],
    ) -> None:
        self._tools, self._plan, self._abandoned, self._hosts = tools, plan, abandoned, hosts
        self._done = [one.move for one in migrations if one.phase == MovePhase.SUCCEEDED]
        self._gone = {one.move.instance for one in migrations if one.message == GONE}
        self._failed_on: dict[str, tuple[str, ...]] = defaultdict(tuple)
        for one in migrations:
            if one.phase == MovePhase.FAILED:
                self._failed_on[one.move.instance] += (one.move.destination,)
        self.summary = f"{count_text(len(self._done), 'VM')} moved."

    async def drain(self, why: str, listed: set[str]) -> None:
        reasons: dict[str, str] = {}
        left, orphans = listed - self._gone, listed & self._gone
        if left:
            question = replace(self._rest(), hosts=self._hosts, zone="", labels={})
            answer = await live_drain(self._tools.process, question)
            if question.avoid and (
                len(answer.blockers) > len(orphans) or len(answer.moves) > len(left)
            ):
                # Trying the same host again is better than giving up, or than moving other VMs.
                again = await live_drain(self._tools.process, replace(question, avoid={}))
                answer = min(answer, again, key=lambda one: (len(one.blockers), len(one.moves)))
            allowed = [m for m in answer.moves if question.force or m.method != Method.FORCED]
            if await self._revise(allowed, why):
                return
            reasons = {move.name: "Its move must be forced." for move in answer.moves}
            reasons |= {move.name: move.explanation for move in answer.blockers}
            reasons |= {name: one.message for name, one in self._abandoned.items()}
        text = self.summary
        if left:
            first = min(left)
            text += f" Left behind: {list_text(left, 3)}. {first}: {reasons.get(first, why)}"
        else:
            text += f" No VM is left on {list_text(self._hosts, 3)}."
        if orphans:
            text += f" Nova has no server for {list_text(orphans, 3)}, but Placement had an"
            text += " allocation there; `nova-manage placement audit` finds those that are left."
        if stranded := await self._relocate():
            text += f" No other host has room for {list_text(stranded, 3)}; that is tried again."
        await self.end(text, failed=bool(left))

    async def rebalance(self, why: str, *, fell_short: bool) -> None:
        question = self._rest()
        answer = await live_rebalance(self._tools.process, question)
        if not answer.moves and question.avoid:
            answer = await live_rebalance(self._tools.process, replace(question, avoid={}))
        if not await self._revise(answer.moves, why):
            has_failed = any(one.phase == MovePhase.FAILED for one in self._abandoned.values())
            has_target = bool(question.count) or question.goal == Goal.REPAIR
            has_failed |= not answer.met if has_target else fell_short
            await self.end(f"{self.summary} {why} {explanation(answer)}", failed=has_failed)

    async def end(self, message: str, *, failed: bool = False) -> None:
        phase = PlanPhase.FAILED if failed else PlanPhase.SUCCEEDED
        await self._tools.send(ChangePlan(self._plan.name, phase, cut(message), self._plan.steps))

    def _rest(self) -> Question:
        """The question, less the moves that were made. No VM is moved twice."""
        question = self._plan.question
        spent = sum(move.source not in self._hosts for move in self._done)
        kept = (
            *self._abandoned,
            *self._gone,
            *(m.instance for m in self._done if m.destination not in self._hosts),
        )
        return replace(
            question,
            max_moves=max(question.max_moves - spent, 0),
            never_move=question.never_move.plus(NeverMove(kept)),
            avoid=dict(self._failed_on),
        )

    async def _revise(self, moves: list[Move], why: str) -> bool:
        if planned := planned_moves(moves):
            message = cut(f"The rest was planned again. {why}")
            await self._tools.send(RevisePlan(self._plan.name, planned, message, self._plan.steps))
        return bool(planned)

    async def _relocate(self) -> list[str]:
        """Returns the reservations that stay."""
        for some in slices(self._hosts, HOSTS_PER_EVENT):
            await self._tools.send(RelocateReservations(some))
        async with self._tools.process.replica.current() as state:
            hosts = state.hosts.keys() & self._hosts
            return [one.name for host in hosts for one in stranded_on(state, host)]
