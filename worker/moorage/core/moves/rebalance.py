"""Plans moves for one of the goals of `moorage rebalance`."""

from collections.abc import Iterator, Mapping

import numpy as np

from moorage.core.moves.changes import host_changes
from moorage.core.moves.check import Verdict
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.goals.empty import EmptyHosts
from moorage.core.moves.goals.even import Even
from moorage.core.moves.goals.repair import Repair
from moorage.core.moves.goals.room import RoomFor
from moorage.core.moves.items import item_of, unchecked_warnings, why_it_stays, with_reasons
from moorage.core.moves.mover import Mover, as_move
from moorage.core.moves.occupants import Occupant, Occupants, staying_mb
from moorage.core.moves.problem import Item, Problem
from moorage.core.moves.program import Solver
from moorage.core.moves.search import Found, Search
from moorage.core.moves.selection import chosen_hosts
from moorage.core.moves.telemetry import measured_load
from moorage.engine.names import names_in_moves, names_of
from moorage.engine.state import State
from moorage.model.analysis.moves import Goal, Move, Question
from moorage.model.analysis.rebalance import Rebalancing
from moorage.model.errors import InvalidInputError
from moorage.model.request import Request
from moorage.model.resources import MIB
from moorage.model.text import list_text, named_list_text, unknown_text
from moorage.reservations.transaction import Transaction


def plan_rebalance(
    state: State,
    question: Question,
    now: float,
    solver: Solver,
    earlier: Mapping[str, Request] | None = None,
) -> Rebalancing:
    """Leaves the state as it was. `earlier` has the requests that placed VMs, where known."""
    hosts = chosen_hosts(state, question, now)
    if question.goal == Goal.ROOM_FOR and question.flavor not in state.flavors:
        raise InvalidInputError(unknown_text("flavor", question.flavor, state.flavors))
    tx = Transaction(state, now)
    try:
        for hold in state.index.expiries.due(now):
            tx.delete(hold, "expired")
        plan = _Planner(tx, question, hosts, earlier or {}).plan(solver)
    finally:
        tx.roll_back()
    return plan._replace(names=names_in_moves(state, plan.moves + plan.unmovable))


class _Planner:
    def __init__(
        self, tx: Transaction, question: Question, hosts: list[str], earlier: Mapping[str, Request]
    ) -> None:
        self._tx, self._question = tx, question
        self._down = [name for name in hosts if tx.state.hosts[name].is_down]
        hosts = sorted(set(hosts).difference(self._down))
        finder = Occupants(tx.state, question, earlier)
        self._occupants = {at: finder.on([name]) for at, name in enumerate(hosts)}
        self._unmovable: list[Move] = []
        self._problem = problem = Problem(tx.state, tx.now, hosts, self._items)
        for host in self._occupants:
            problem.items(host)

    def plan(self, solver: Solver) -> Rebalancing:
        question, goal = self._question, self._goal()
        search = Search(goal, Mover(self._tx), solver)
        start, found = search.best, search.run()
        moves = list(with_reasons(goal, found))
        left = goal.violations(found.draft) if isinstance(goal, Repair) else []
        if not isinstance(goal, Repair):
            state, names = self._tx.state, {move.name for move in moves}
            moves = [one._replace(staying_mb=staying_mb(state, one.source, names)) for one in moves]
        unchecked = unchecked_warnings(moves, names_in_moves(self._tx.state, moves))
        return Rebalancing(
            question,
            moves,
            goal.figure(start.value, start.draft),
            goal.figure(found.value, found.draft),
            goal.figure(search.bound, found.draft),
            fewest_moves=len(moves) if search.is_shortest else goal.fewest_moves(found.value),
            met=not left and (not question.count or found.value >= question.count),
            changes=host_changes(self._tx.state, moves),
            unmovable=self._unmovable,
            unrepaired=[one.text for one in left],
            warnings=[*goal.warnings, *unchecked, *self._warnings(goal, found)],
        )

    def _items(self, problem: Problem, host: int) -> list[Item]:
        items, repairing = [], self._question.goal == Goal.REPAIR
        for one in self._occupants[host]:
            if reason := why_it_stays(problem, one, repairing=repairing):
                self._unmovable.append(as_move(one, Verdict((), reason)))
            else:
                items.append(item_of(problem, [one], keep_soft=not repairing))
        return items

    def _goal(self) -> Objective:
        question, problem, occupants = self._question, self._problem, self._occupants
        state, most = problem.state, question.max_moves
        if question.goal == Goal.ROOM_FOR:
            return RoomFor(problem, most, state.flavors[question.flavor], question.count)
        if question.goal == Goal.EMPTY_HOSTS:
            stuck = {problem.number[move.source] for move in self._unmovable}
            return EmptyHosts(problem, most, stuck)
        if question.goal == Goal.REPAIR:
            return Repair(problem, most, occupants)
        if question.by_telemetry:
            return Even(problem, most, *measured_load(problem, occupants))
        load, capacity = (
            np.nan_to_num(column[:, problem.rows].T / [1, MIB])
            for column in (state.fleet.load(), state.fleet.capacity())
        )
        return Even(problem, most, load, capacity, lambda item: item.takes[:2])

    def _warnings(self, goal: Objective, found: Found) -> Iterator[str]:
        index, hosts = self._tx.state.index, self._problem.hosts
        if self._down:
            yield f"The plan leaves out the hosts that are down: {list_text(self._down, 3)}."
        moved: list[Occupant] = [one for item in found.draft.moved for one in item.occupants]
        if names := [
            o.request.instance for o in moved if index.failovers_of_vm[o.request.instance]
        ]:
            vms = named_list_text(names, names_of(self._tx.state, names))
            yield f"After its move, failover cover must be found anew for {vms}."
        emptied = goal.empty_hosts(found.draft) if isinstance(goal, EmptyHosts) else ()
        if names := [hosts[at] for at in emptied if index.reservations_on[hosts[at]]]:
            yield f"Reservations stay on {list_text(names, 3)} until the hosts are drained."
