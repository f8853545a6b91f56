"""As many hosts without a VM as possible."""

from collections.abc import Collection, Iterator

import numpy as np

from moorage.core.moves.flows import Flows
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.goals.gains import Curve, best_gains, easy_items, ranked
from moorage.core.moves.problem import CPU, MEMORY, Draft, Item, Problem
from moorage.core.moves.program import Terms
from moorage.engine.arrays import Vector


class EmptyHosts(Objective):
    adds_up = True

    def __init__(self, problem: Problem, max_moves: int, stuck: Collection[int]) -> None:
        """`stuck` has the hosts with something on them that cannot be moved."""
        super().__init__(problem, max_moves)
        self._possible = [host for host in range(len(problem.hosts)) if host not in stuck]
        self._curves: list[Curve] = [()] * len(problem.hosts)
        for host in self._possible:
            if moves := len(problem.items(host)):
                self._curves[host] = ((moves, 1),)
        self._gains = best_gains(self._curves, max_moves)
        self._now = len(self.empty_hosts(Draft(problem)))

    def empty_hosts(self, draft: Draft) -> list[int]:
        return [at for at in self._possible if not (draft.arrivals.get(at) or draft.items(at))]

    def value(self, draft: Draft) -> int:
        return len(self.empty_hosts(draft))

    def bound(self) -> int:
        most = self._now + int(self._gains[-1])
        if not self.is_relaxed:
            return most
        # All the room of an empty host is free, and moves do not change the sum of all room.
        room = np.maximum(self.problem.room, 0)
        whole = np.array([self._whole(at) for at in self._possible]).reshape(-1, room.shape[1])
        for column in (CPU, MEMORY):
            needed = np.sort(np.maximum(whole[:, column], 0)).cumsum()
            most = min(most, int(np.searchsorted(needed, room[:, column].sum(), side="right")))
        return most

    def fewest_moves(self, value: int) -> int:
        return int(np.searchsorted(self._gains, value - self._now))

    def sources(self) -> list[int]:
        problem = self.problem
        easy = [
            curve if len(items) == len(problem.items(host)) else ()
            for host, (curve, items) in enumerate(
                zip(self._curves, easy_items(problem, self.spare(Draft(problem))), strict=True)
            )
        ]
        hosts = range(len(problem.hosts))
        memory = [sum(item.takes[MEMORY] for item in problem.items(host)) for host in hosts]
        return ranked(easy, self._curves, memory)

    def spare(self, draft: Draft) -> Vector:
        # One empty host may take the VMs of two others, but try those with VMs first.
        spare = draft.room.copy()
        spare[self.empty_hosts(draft), :2] /= 4
        return spare

    def next_gain(self, draft: Draft, host: int, movable: list[Item]) -> list[Item]:
        return movable if self._curves[host] and len(movable) == len(draft.items(host)) else []

    def constrain(self, flows: Flows) -> tuple[Terms, int]:
        program, draft, terms = flows.program, flows.draft, Terms()
        for host in sorted(set(flows.hosts).intersection(self._possible)):
            if draft.arrivals.get(host):
                continue
            is_empty = program.variable(1)
            terms.append((is_empty, 1))
            for variable, _ in flows.departures(host):
                program.at_most([(is_empty, program.upper[variable]), (variable, -1)], 0)
            arrivals = flows.arrivals(host)
            most = min(sum(program.upper[at] for at, _ in arrivals), self.max_moves)
            program.at_most([*arrivals, (is_empty, most)], most)
            # These follow from the rows above, but give the solver far better estimates.
            for column in (CPU, MEMORY) if host not in flows.mended else ():
                flows.fit(host, column, [(is_empty, self._whole(host)[column])])
        return terms, len(set(self.empty_hosts(draft)).difference(flows.hosts))

    def reasons(self, final: Draft) -> Iterator[str]:
        empty = set(self.empty_hosts(final))
        for item, _ in final.steps:
            yield f"Empties {item.request.source_host}." * (item.host in empty)

    def _whole(self, host: int) -> Vector:
        """Its room once its VMs have gone."""
        frees = [item.frees for item in self.problem.items(host)]
        whole: Vector = self.problem.room[host] + np.sum(frees, axis=0)
        return whole
