"""Looks for the best plan, one neighbourhood of hosts at a time.

A program for a whole cloud is too large to solve. So each round plans for some hosts alone: the
next ones that the goal would like to take VMs from, and hosts with room for those. A small cloud is
a single neighbourhood. A solution counts only once it has been put in order, and the real pipeline
has passed every move.

The first rounds only add moves that fit at once, which is quick and cannot deadlock. The later ones
open up the plan so far, and may use room that other moves free. A long plan starts from a greedy
one.
"""

import math
from collections.abc import Callable
from itertools import cycle, islice
from typing import NamedTuple

from moorage.core.moves.flows import Counts, Flows, Lessons
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.goals.gains import easy_items
from moorage.core.moves.greedy import take_cheapest
from moorage.core.moves.mover import Mover
from moorage.core.moves.neighbourhood import Neighbourhoods
from moorage.core.moves.ordering import Ordering, without_needless
from moorage.core.moves.problem import MEMORY, Draft, Step
from moorage.core.moves.program import Solver
from moorage.model.analysis.moves import Move

_NEW_SOURCES = 30
_NEW_STEPS = 60  # In one of the first rounds. More would be spent on hosts that gain little.
_NODES = 20
_PATIENCE = 5  # Rounds without a gain, while the bound says that there may be one.


class Found(NamedTuple):
    draft: Draft
    moves: list[list[Move]]  # For each of the draft's steps.
    value: int

    @property
    def rank(self) -> tuple[float, ...]:
        steps = self.draft.steps
        return self.value, -len(steps), -sum(item.takes[MEMORY] for item, _ in steps)


class _Round(NamedTuple):
    is_usable: bool  # False if its solution taught us something, so the next may do better.
    is_optimal: bool = False


class Search:
    def __init__(self, goal: Objective, mover: Mover, solver: Solver) -> None:
        self._goal, self._mover, self._solver = goal, mover, solver
        self._problem = problem = goal.problem
        self._lessons = Lessons(problem, goal.tag, set(goal.groups))
        self._neighbourhoods = Neighbourhoods(goal)
        self.best = Found(start := Draft(problem), [], goal.value(start))
        self.bound = max(goal.bound(), self.best.value)
        if goal.is_relaxed and not (goal.free_hosts or any(easy_items(problem, problem.room))):
            self.bound = self.best.value  # Not even a first move has room.
        self.is_shortest = False  # No plan of this value has fewer moves.

    def run(self) -> Found:
        if self.best.value < self.bound:
            if steps := self._goal.first_steps():
                self._try([], *self._lessons.counts(steps))
            if self._goal.adds_up and self._goal.max_moves > _NEW_STEPS:
                wanted = self.bound - self.best.value
                self._consider(lambda ordering: take_cheapest(self._goal, ordering, wanted))
            sources = self._goal.sources()
            self._extend(sources)
            self._improve(sources)
        return self.best

    def _extend(self, ranked: list[int]) -> None:
        sources, is_whole = cycle(ranked), self._neighbourhoods.is_whole
        while self.best.value < self.bound and not self._solver.is_out_of_time:
            before, steps = self.best.value, self.best.draft.steps
            if (spare := self._spare_moves(steps)) == 0 and not self._goal.free_hosts:
                return
            hosts = self._neighbourhoods.around(self.best.draft, islice(sources, _NEW_SOURCES))
            spare = spare if is_whole else min(spare, _NEW_STEPS)
            is_usable = self._round(steps, hosts, spare, _NODES, at_once=True).is_usable
            if is_usable and (is_whole or self.best.value == before):
                return

    def _improve(self, ranked: list[int]) -> None:
        sources, idle, nodes = cycle(ranked), 0, _NODES
        while not self._solver.is_out_of_time:
            before = self.best.rank[:2]
            kept, hosts = self._neighbourhoods.opened(
                self.best.draft, islice(sources, _NEW_SOURCES)
            )
            is_usable, is_optimal = self._round(kept, hosts, self._spare_moves(kept), nodes)
            if is_usable and self._neighbourhoods.is_whole:
                if is_optimal:
                    return
                nodes *= 5
            idle = 0 if self.best.rank[:2] > before else idle + is_usable
            # At the bound, only moves and memory can still be saved.
            if idle >= (1 if self.best.value >= self.bound else _PATIENCE):
                return

    def _spare_moves(self, steps: list[Step]) -> int:
        goal = self._goal
        return goal.max_moves - sum(item.host not in goal.free_hosts for item, _ in steps)

    def _round(
        self, kept: list[Step], hosts: set[int], moves: int, nodes: int, *, at_once: bool = False
    ) -> _Round:
        goal, lessons, is_whole = self._goal, self._lessons, self._neighbourhoods.is_whole
        most = moves + sum(len(self._problem.items(host)) for host in goal.free_hosts)
        flows = Flows(Draft(self._problem, kept), hosts, lessons, most, at_once=at_once)
        flows.charge(hosts - goal.free_hosts, moves)
        flows.start_from(set(self.best.draft.steps).difference(kept))
        terms, constant = goal.constrain(flows)
        worth = moves + 2  # One unit of the goal outweighs all moves and their memory.
        for variable, coefficient in terms:
            flows.program.cost[variable] -= worth * coefficient
        gap = worth / 2 if at_once else 0 if is_whole else 0.5
        solution = self._solver.solve(flows.program, nodes, gap, brief=at_once or not is_whole)
        is_exact = is_whole and goal.is_relaxed and not (at_once or flows.is_pruned or lessons.most)
        if is_exact and math.isfinite(solution.least_cost):
            most_value = constant + math.floor((worth - 1 - solution.least_cost) / worth + 1e-6)
            self.bound = max(min(self.bound, most_value), self.best.value)
        if solution.values is None:
            return _Round(is_usable=True)
        leaving, arriving = flows.counts(solution.values)
        if not at_once:  # The steps that were kept may need room that the new ones free.
            left, arrived = lessons.counts(kept)
            kept, leaving, arriving = [], leaving + left, arriving + arrived
        is_usable = self._try(kept, leaving, arriving)
        self.is_shortest = is_exact and is_usable and solution.optimal
        return _Round(is_usable, solution.optimal)

    def _try(self, first: list[Step], leaving: Counts, arriving: Counts) -> bool:
        """Keep the plan if it is the best. False if it does not do what the program said."""
        if (leaving, arriving) == self._lessons.counts(self.best.draft.steps[len(first) :]):
            return True
        draft, is_usable = self._order(first, leaving, arriving)
        if not is_usable and self._goal.value(draft) > self.best.value:
            # Usually only a few of its moves are stuck.
            self._order(without_needless(draft, self._goal.value), Counts(), Counts())
        return is_usable

    def _order(self, first: list[Step], leaving: Counts, arriving: Counts) -> tuple[Draft, bool]:
        return self._consider(lambda one: one.repeat(first) and one.arrange(leaving, arriving))

    def _consider(self, make: Callable[[Ordering], bool]) -> tuple[Draft, bool]:
        tx = self._mover.tx
        mark, ordering = len(tx.changes), Ordering(self._lessons, self._mover)
        try:
            is_usable = make(ordering) and self._goal.confirm(ordering.draft)
        finally:
            tx.roll_back(mark)
        found = Found(ordering.draft, ordering.moves, self._goal.value(ordering.draft))
        if is_usable and found.rank > self.best.rank:
            self.best = found
        return found.draft, is_usable
