"""Chooses the hosts for one round of the search."""

import random
from collections.abc import Iterable
from itertools import islice

import numpy as np

from moorage.core.moves.goals.base import Objective
from moorage.core.moves.problem import Draft, Step, fit_counts

_WHOLE_HOSTS = 80
_NEW_DESTINATIONS = 30
_OPEN_STEPS = 60


class Neighbourhoods:
    def __init__(self, goal: Objective) -> None:
        self._goal, self._problem = goal, goal.problem
        self._random = random.Random(0)  # noqa: S311
        self.is_whole = len(goal.problem.hosts) - len(goal.free_hosts) <= _WHOLE_HOSTS

    def around(self, draft: Draft, sources: Iterable[int]) -> set[int]:
        if self.is_whole:
            return set(range(len(self._problem.hosts)))
        hosts, pressing = set(sources), set(self._goal.pressing(draft))
        # These get destinations of their own, or the other hosts' VMs would crowd theirs out.
        hosts |= self._destinations(draft, pressing)
        return hosts | pressing | self._destinations(draft, hosts)

    def opened(self, draft: Draft, sources: Iterable[int]) -> tuple[list[Step], set[int]]:
        """Also takes the hosts of some of the draft's steps. Returns the steps that stay."""
        ends = [{item.host, destination} for item, destination in draft.steps]
        some = self._random.sample(ends, min(len(ends), _OPEN_STEPS))
        hosts = self.around(draft, set(sources).union(*some))
        return [step for step, end in zip(draft.steps, ends, strict=True) if end - hosts], hosts

    def _destinations(self, draft: Draft, sources: set[int]) -> set[int]:
        """For each size of VM on the sources in turn, one more host that has room for it."""
        problem, most = self._problem, _NEW_DESTINATIONS
        wanted = {
            (one.takes, problem.mask_of(one)) for host in sources for one in draft.items(host)
        }
        spare, rankings = self._goal.spare(draft), []
        # Without some chance, every round would try the same hosts.
        chance = np.random.default_rng(self._random.getrandbits(32)).uniform(0.8, 1, len(spare))
        for takes, mask in self._random.sample(sorted(wanted), min(len(wanted), most)):
            counts = fit_counts(spare, takes)
            merit = np.where(problem.masks[mask], (counts >= 1) + counts * chance, -np.inf)
            merit[list(sources)] = -np.inf
            best = np.argsort(-merit, kind="stable")[:most]
            rankings.append(best[merit[best] > -np.inf].tolist())
        found: dict[int, None] = {}
        for place in range(most):
            found.update((ranking[place], None) for ranking in rankings if place < len(ranking))
        return set(islice(found, most))
