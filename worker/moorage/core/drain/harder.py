"""Asks the planner for a drain, after the simple order has failed."""

from collections.abc import Collection, Sequence

from moorage.core.moves.goals.drain import Drain
from moorage.core.moves.items import item_of, why_it_stays, with_reasons
from moorage.core.moves.mover import Mover
from moorage.core.moves.occupants import Occupant, Occupants
from moorage.core.moves.problem import Item, Problem
from moorage.core.moves.program import Solver
from moorage.core.moves.search import Search
from moorage.model.analysis.moves import Move


def search_drain(
    mover: Mover,
    hosts: Collection[str],
    leaving: Sequence[Sequence[Occupant]],
    finder: Occupants,
    extra_moves: int,
    tried: Sequence[Move],
    solver: Solver,
) -> tuple[list[Move] | None, bool | None]:
    """The moves, made on the mover's state, or else None. Also whether any plan exists."""
    state, zones = mover.tx.state, {one.request.zone for some in leaving for one in some}
    others = {name for name, host in state.hosts.items() if {"", host.zone} & zones}
    on_host: dict[str, list[Sequence[Occupant]]] = {name: [] for name in hosts}
    for together in leaving:
        on_host[together[0].request.source_host].append(together)

    def items(problem: Problem, at: int) -> list[Item]:
        if (name := problem.hosts[at]) in on_host:
            return [item_of(problem, together) for together in on_host[name]]
        if not extra_moves:
            return []
        movable = (one for one in finder.on([name]) if not why_it_stays(problem, one))
        return [item_of(problem, [one], keep_soft=True) for one in movable]

    destinations = {move.name: move.destination for move in tried if move.destination}
    problem = Problem(state, mover.tx.now, sorted({*others, *hosts, *destinations.values()}), items)
    goal = Drain(problem, extra_moves, hosts, destinations)
    if goal.bound() < 0:
        return None, False
    search = Search(goal, mover, solver)
    if (found := search.run()).value < 0:
        return None, False if search.bound < 0 else None
    for item, destination in found.draft.steps:
        mover.move_to(item.occupants, problem.hosts[destination])
    return list(with_reasons(goal, found)), True
