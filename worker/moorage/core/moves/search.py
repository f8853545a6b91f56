"""Looks for the best plan, one neighbourhood of hosts at a time.

A program for a whole cloud is too large to solve. So each round takes the hosts of the best plan
so far, the next hosts that the goal would like to take VMs from, and hosts with room for those.
The solver plans for these hosts alone. Its solution counts only once it has been put in order and
the real pipeline has passed every move. A small cloud is a single neighbourhood.

Rounds are limited by branches and not by time, so the same question gets the same plan unless the
time limit ends the search.
"""

import math
import random
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from moorage.core.moves.flows import Counts, Flows, Lessons
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.mover import Mover
from moorage.core.moves.ordering import Ordering
from moorage.core.moves.problem import MEMORY, Draft, Step, fit_counts
from moorage.core.moves.program import Solution, Solver
from moorage.model.analysis.moves import Move

_WHOLE_HOSTS = 80
_NEW_SOURCES = 40
_NEW_DESTINATIONS = 40
_OPEN_STEPS = 60  # The plan's other steps stay as they are in a round.
_NODES = 20
_PATIENCE = 5  # Rounds without a gain, while the bound says that there may be one.
_POLISH = 1  # The same, once only moves and memory can be saved.


class Found(NamedTuple):
    draft: Draft
    moves: list[list[Move]]  # For each of the draft's steps.
    value: int

    @property
    def rank(self) -> tuple[float, ...]:
        steps = self.draft.steps
        return self.value, -len(steps), -sum(item.takes[MEMORY] for item, _ in steps)


class Search:
    def __init__(self, goal: Objective, mover: Mover, solver: Solver) -> None:
        self._goal, self._mover, self._solver = goal, mover, solver
        self._problem = problem = goal.problem
        self._lessons = Lessons(problem, goal.tag, set(goal.groups))
        self._random = random.Random(0)  # noqa: S311
        self._is_whole = len(problem.hosts) - len(goal.free_hosts) <= _WHOLE_HOSTS
        self.best = Found(start := Draft(problem), [], goal.value(start))
        self.bound = max(goal.bound(), self.best.value)
        self.is_shortest = False  # No plan of this value has fewer moves.

    def run(self) -> Found:
        if self.best.value == self.bound:
            return self.best
        if steps := self._goal.first_steps():
            self._try(*self._lessons.counts(steps))
        sources, idle, nodes = cycle(self._goal.sources()), 0, _NODES
        while not self._solver.is_out_of_time:
            before = self.best.rank[:2]
            kept, hosts = self._neighbourhood(list(islice(sources, _NEW_SOURCES)))
            solution, is_usable = self._improve(kept, hosts, nodes)
            if is_usable and self._is_whole:
                if solution.optimal:
                    break
                nodes *= 5
            idle = 0 if self.best.rank[:2] > before else idle + is_usable
            if idle >= (_POLISH if self.best.value >= self.bound else _PATIENCE):
                break
        return self.best

    def _improve(self, kept: list[Step], hosts: set[int], nodes: int) -> tuple[Solution, bool]:
        goal, lessons = self._goal, self._lessons
        spent = sum(item.host not in goal.free_hosts for item, _ in kept)
        most = goal.max_moves + sum(len(self._problem.items(host)) for host in goal.free_hosts)
        flows = Flows(Draft(self._problem, kept), hosts, lessons, most)
        flows.charge(hosts - goal.free_hosts, goal.max_moves - spent)
        flows.start_from(set(self.best.draft.steps).difference(kept))
        terms, constant = goal.constrain(flows)
        worth = goal.max_moves + 2  # One unit of the goal outweighs all moves and their memory.
        for variable, coefficient in terms:
            flows.program.cost[variable] -= worth * coefficient
        solution = self._solver.solve(flows.program, nodes, gap=0 if self._is_whole else 0.5)
        is_exact = self._is_whole and goal.is_relaxed
        is_exact &= not (flows.is_pruned or lessons.most)
        if is_exact and math.isfinite(solution.least_cost):
            most_value = constant + math.floor((worth - 1 - solution.least_cost) / worth + 1e-6)
            self.bound = max(min(self.bound, most_value), self.best.value)
        if solution.values is None:
            return solution, True
        (leaving, arriving), (left, arrived) = flows.counts(solution.values), lessons.counts(kept)
        is_usable = self._try(leaving + left, arriving + arrived)
        self.is_shortest = is_exact and is_usable and solution.optimal
        return solution, is_usable

    def _try(self, leaving: Counts, arriving: Counts) -> bool:
        """Keep the solution if it is the best. False if it does not do what the program said."""
        if (leaving, arriving) == self._lessons.counts(self.best.draft.steps):
            return True
        tx = self._mover.tx
        mark, ordering = len(tx.changes), Ordering(self._lessons, self._mover, leaving, arriving)
        try:
            if not ordering.complete():
                return False
            found = Found(ordering.draft, ordering.moves, self._goal.value(ordering.draft))
            if not self._goal.confirm(found.draft):
                return False
        finally:
            tx.roll_back(mark)
        if found.rank > self.best.rank:
            self.best = found
        return True

    def _neighbourhood(self, sources: list[int]) -> tuple[list[Step], set[int]]:
        """The steps that stay as they are, and the hosts to plan for."""
        problem, steps = self._problem, self.best.draft.steps
        if self._is_whole:
            return [], set(range(len(problem.hosts)))
        ends = [(item.host, destination) for item, destination in steps]
        opened = self._random.sample(ends, min(len(ends), _OPEN_STEPS))
        hosts = {*sources, *self._goal.pressing(self.best.draft), *(h for e in opened for h in e)}
        hosts |= self._destinations(hosts)
        return [step for step, end in zip(steps, ends, strict=True) if not hosts >= {*end}], hosts

    def _destinations(self, sources: set[int]) -> set[int]:
        """For each size of VM on the sources in turn, one more host that has room for it."""
        problem, draft = self._problem, self.best.draft
        wanted = {
            (item.takes, problem.mask_of(item)) for host in sources for item in draft.items(host)
        }
        spare, rankings = self._goal.spare(draft), []
        # Without some chance, every round would try the same hosts.
        chance = np.random.default_rng(self._random.getrandbits(32)).uniform(0.8, 1, len(spare))
        for takes, mask in self._random.sample(sorted(wanted), min(len(wanted), _NEW_DESTINATIONS)):
            counts = fit_counts(spare, takes)
            merit = np.where(problem.masks[mask], (counts >= 1) + counts * chance, -np.inf)
            best = np.argsort(-merit, kind="stable")[: _NEW_DESTINATIONS + len(sources)]
            rankings.append(
                [at for at in best[merit[best] > -np.inf].tolist() if at not in sources]
            )
        found: dict[int, None] = {}
        for place in range(_NEW_DESTINATIONS):
            found.update((ranking[place], None) for ranking in rankings if place < len(ranking))
        return set(islice(found, _NEW_DESTINATIONS))
