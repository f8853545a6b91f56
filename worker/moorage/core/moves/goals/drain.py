"""A new place for everything on some hosts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from moorage.core.moves.flows import Flows
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.problem import Draft, Item, Problem, Step
from moorage.core.moves.program import Terms


class Drain(Objective):
    def __init__(
        self, problem: Problem, max_moves: int, hosts: Collection[str], tried: Mapping[str, str]
    ) -> None:
        """`tried` has the destinations that a simpler method found, by VM or reservation."""
        super().__init__(problem, max_moves)
        self._tried = tried
        self.free_hosts = frozenset(problem.number[name] for name in hosts)
        self._items = [item for host in sorted(self.free_hosts) for item in problem.items(host)]
        for item in self._items:
            request, index = item.request, problem.state.index
            # A hint's hosts change with the moves, and an evacuation may use its reservation.
            if request.hints or (not max_moves and index.failovers_of_vm[request.instance]):
                self.is_relaxed = False

    def value(self, draft: Draft) -> int:
        return -sum(item not in draft.moved for item in self._items)

    def bound(self) -> int:
        return -1 if self.is_relaxed and self._is_hopeless() else 0

    def sources(self) -> list[int]:
        return []

    def first_steps(self) -> list[Step]:
        found = ((item, self._tried.get(item.request.instance)) for item in self._items)
        return [Step(item, self.problem.number[host]) for item, host in found if host]

    def pressing(self, draft: Draft) -> Collection[int]:
        return [host for host in self.free_hosts if draft.items(host)]

    def constrain(self, flows: Flows) -> tuple[Terms, int]:
        terms = [term for host in self.free_hosts for term in flows.departures(host)]
        return terms, self.value(flows.draft)

    def reasons(self, final: Draft) -> Iterator[str]:
        for item, _ in final.steps:
            yield f"Empties {item.request.source_host}." * (item.host in self.free_hosts)

    def _is_hopeless(self) -> bool:
        """Proofs that need no solver, and so hold for a cloud of any size."""
        problem = self.problem
        by_zone: dict[str, list[Item]] = defaultdict(list)
        for item in self._items:
            by_zone[item.request.zone].append(item)
        zones = np.array([problem.state.hosts[name].zone for name in problem.hosts])
        for zone, items in by_zone.items():
            room = np.maximum(problem.room[zones == zone] if zone else problem.room, 0)
            if (np.sum([item.takes for item in items], axis=0) > room.sum(axis=0)).any():
                return True
        # Other members of the group may make way, so count only these.
        alike = Counter((item.group, item.limit, problem.mask_of(item)) for item in self._items)
        for (_, limit, mask), count in alike.items():
            hosts = int(problem.masks[mask].sum())
            if not hosts or count > hosts * limit:
                return True
        return False
