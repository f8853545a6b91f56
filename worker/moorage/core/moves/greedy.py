"""The cheapest gains first, without the solver, which finds only some hundred moves in its time."""

import heapq

import numpy as np

from moorage.core.moves.goals.base import Objective
from moorage.core.moves.goals.gains import easy_items
from moorage.core.moves.ordering import Ordering
from moorage.core.moves.problem import CPU, MEMORY, Draft, Item, Step, fit_counts
from moorage.engine.arrays import Vector

_MAX_TRIED_HOSTS = 20  # For a VM of a server group.


def take_cheapest(goal: Objective, ordering: Ordering, wanted: int) -> bool:
    """Add steps that fit at once, until `wanted` is gained. A host either gives VMs or takes."""
    problem, draft = goal.problem, ordering.draft
    spare = goal.spare(draft).copy()
    spare[[not problem.items(host) for host in range(len(spare))]] = -np.inf
    easy = easy_items(problem, spare)
    queue: list[tuple[int, float, int, list[Item]]] = []

    def offer(host: int) -> None:
        movable = [item for item in easy[host] if item not in draft.moved]
        if items := goal.next_gain(draft, host, movable):
            heapq.heappush(queue, (len(items), sum(i.takes[MEMORY] for i in items), host, items))

    for host in range(len(spare)):
        offer(host)
    while queue and wanted > 0:
        moves, _, host, items = heapq.heappop(queue)
        if draft.arrivals.get(host) or len(draft.steps) + moves > goal.max_moves:
            continue
        left = spare.copy()
        left[host] = -np.inf
        steps = _best_fits(draft, items, left)
        if steps and ordering.take_all(steps):
            spare, wanted = left, wanted - 1
            offer(host)
    return bool(draft.steps)


def _best_fits(draft: Draft, items: list[Item], spare: Vector) -> list[Step]:
    """A step for each of the items, taken from `spare`, or else none."""
    problem, steps = draft.problem, list[Step]()
    for item in sorted(items, key=lambda item: item.takes, reverse=True):
        fits = fit_counts(spare, item.takes) >= 1
        hosts = np.flatnonzero(problem.masks[problem.mask_of(item)] & fits)
        tightest = hosts[np.argsort(spare[hosts, CPU], kind="stable")[:_MAX_TRIED_HOSTS]].tolist()
        taken = {at for other, at in steps if item.group and other.group == item.group}
        host = next((at for at in tightest if at not in taken and draft.allows(Step(item, at))), -1)
        if host < 0:
            return []
        spare[host] -= item.takes
        steps.append(Step(item, host))
    return steps
