"""The lowest peak load. A host's load is the share of its fullest resource."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import reduce

import numpy as np

from moorage.core.moves.flows import Flows
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.problem import Amounts, Draft, Item, Problem, Step, fit_counts
from moorage.core.moves.program import Terms
from moorage.engine.arrays import Vector
from moorage.model.text import count_text, list_text

_WHOLE = 1_000  # Loads are in tenths of a percent.
_MAX_PRESSING = 100


class Even(Objective):
    def __init__(
        self,
        problem: Problem,
        max_moves: int,
        load: Vector,
        capacity: Vector,
        load_of: Callable[[Item], Amounts],
    ) -> None:
        """`load` and `capacity` have a row for each host, and `load_of` gives one for a VM."""
        super().__init__(problem, max_moves)
        self._load, self._load_of = load, load_of
        self._scale = _WHOLE / np.where(capacity > 0, capacity, np.inf)
        # One host that cannot be relieved would keep all others from being evened out.
        everywhere = self._shares(load)
        relievable = filter(self._can_fall, np.argsort(-everywhere).tolist())
        self._counts = everywhere <= next((everywhere[at] for at in relievable), np.inf)
        if fixed := [problem.hosts[at] for at in np.flatnonzero(~self._counts)]:
            text = f"The peak leaves out {list_text(fixed, 3)}, where no move would lower the load."
            self.warnings.append(text)
        self._now = self._peak(load)
        self._floor = bisect_left(range(self._now), True, key=self._may_reach)  # noqa: FBT003
        if self._floor == self._now > 0 and (needed := self._moves_for(self._now - 1)) > max_moves:
            hosts = count_text(int((everywhere[self._counts] == self._now).sum()), "host")
            moves = "VMs that cannot move"
            if needed < math.inf:
                moves = f"at least {count_text(int(needed), 'move')}"
            self.warnings.append(f"The peak is on {hosts}, and lowering it takes {moves}.")

    def value(self, draft: Draft) -> int:
        return -self._peak(self._loads(draft))

    def figure(self, value: int, draft: Draft) -> float:  # noqa: ARG002
        return -value * 100 / _WHOLE

    def bound(self) -> int:
        return -self._floor

    def fewest_moves(self, value: int) -> int:
        return int(self._moves_for(-value))

    def tag(self, item: Item) -> Hashable:
        return self._load_of(item)

    def sources(self) -> list[int]:
        return self._above_floor(self._load)

    def pressing(self, draft: Draft) -> Collection[int]:
        return self._above_floor(self._loads(draft))[: min(self.max_moves, _MAX_PRESSING)]

    def spare(self, draft: Draft) -> Vector:
        lightness = 1 - np.minimum(self._shares(self._loads(draft)) / (self._now or 1), 0.99)
        spare: Vector = draft.room * lightness[:, None]
        return spare

    def first_steps(self) -> list[Step]:
        """Relieve the fullest host again and again. The solver alone is slow to level many."""
        draft, load = Draft(self.problem), self._load.copy()
        lowest, enough = self._now, 0
        # Among equally full hosts, those with only large VMs go first, while there is room.
        smallest = np.array(
            [min(map(self._load_of, draft.items(at)), default=(0,))[0] for at in range(len(load))]
        )
        urgency = smallest / (smallest.max() + 1)
        while len(draft.steps) < self.max_moves and (step := self._relief(draft, load, urgency)):
            draft.take(step)
            self._shift(load, step)
            if (peak := self._peak(load)) < lowest:
                lowest, enough = peak, len(draft.steps)
        return draft.steps[:enough]

    def constrain(self, flows: Flows) -> tuple[Terms, int]:
        load, elsewhere = self._loads(flows.draft), self._counts.copy()
        elsewhere[flows.hosts] = False
        floor = max(self._floor, int(self._shares(load).max(where=elsewhere, initial=0)))
        peak = flows.program.variable(max(self._now, floor), lower=floor)
        for host in flows.hosts:
            if not self._counts[host]:
                flows.program.at_most(flows.arrivals(host), 0)
                continue
            for column, scale in enumerate(self._scale[host].tolist()):
                terms = flows.change(host, lambda kind: kind.tag[column] * scale)  # type: ignore[index]  # noqa: B023
                flows.program.at_most([*terms, (peak, -1)], -load[host, column] * scale)
        return [(peak, -1)], 0

    def reasons(self, final: Draft) -> Iterator[str]:
        before, after = self._shares(self._load), self._shares(self._loads(final))
        peak = -self.value(final)
        for host in (item.host for item, _ in final.steps):
            text = f"from {before[host] / 10:g}% to {after[host] / 10:g}%"
            yield f"Lowers the load of {self.problem.hosts[host]} {text}." * bool(
                before[host] > peak
            )

    def _shares(self, load: Vector) -> Vector:
        shares: Vector = np.ceil(reduce(np.maximum, (load * self._scale).T) - 1e-6)
        return shares

    def _peak(self, load: Vector) -> int:
        return int(self._shares(load).max(where=self._counts, initial=0))

    def _above_floor(self, load: Vector) -> list[int]:
        shares = self._shares(load) * self._counts
        order = np.argsort(-shares, kind="stable")
        hosts: list[int] = order[shares[order] > self._floor].tolist()
        return hosts

    def _loads(self, draft: Draft) -> Vector:
        load = self._load.copy()
        for step in draft.steps:
            self._shift(load, step)
        return load

    def _shift(self, load: Vector, step: Step) -> None:
        load[step.item.host] -= self._load_of(step.item)
        load[step.destination] += self._load_of(step.item)

    def _can_fall(self, host: int) -> bool:
        """Not if no other host would take a VM of it, or its only VM is as heavy on any host."""
        problem, items = self.problem, self.problem.items(host)
        masks = (problem.masks[problem.mask_of(item)] for item in items)
        if not any(mask.sum() > mask[host] for mask in masks):
            return False
        if len(items) != 1 or (self._load[host] > self._load_of(items[0])).any():
            return True
        shares = (self._scale * self._load[host]).max(axis=1)
        return bool(((shares > 0) & (shares < shares[host])).any())

    def _may_reach(self, peak: int) -> bool:
        capacity = np.divide(1, self._scale, where=self._scale > 0, out=np.zeros_like(self._scale))
        has_room = self._load[self._counts].sum(axis=0) <= (peak + 1e-6) * capacity.sum(axis=0)
        return bool(has_room.all()) and self._moves_for(peak, self.max_moves) <= self.max_moves

    def _moves_for(self, peak: int, enough: float = math.inf) -> float:
        """The fewest moves that bring every host down to the peak. Stops counting at `enough`."""
        moves = 0.0
        for host in np.flatnonzero((self._shares(self._load) > peak) & self._counts).tolist():
            loads = np.array(list(map(self._load_of, self.problem.items(host))))
            rest = (
                self._load[host] - (-np.sort(-loads, axis=0)).cumsum(axis=0) if len(loads) else []
            )
            fits = [(row * self._scale[host]).max() <= peak + 1e-6 for row in rest]
            moves += fits.index(True) + 1 if any(fits) else math.inf
            if moves > enough:
                break
        return moves

    def _relief(self, draft: Draft, load: Vector, urgency: Vector) -> Step | None:
        """The move off the fullest host after which the fuller of its two hosts is least full."""
        shares = self._shares(load) * self._counts
        host, best = int((shares + urgency).argmax()), None
        lowest = shares[host]
        for item in {(o.takes, self._load_of(o), o.group): o for o in draft.items(host)}.values():
            weight = self._load_of(item)
            left = ((load[host] - weight) * self._scale[host]).max()
            fits = self.problem.masks[self.problem.mask_of(item)] & self._counts
            fits &= fit_counts(draft.room, item.takes) >= 1
            for member in self.problem.members(item.group, item.request) if item.group else ():
                fits[member] &= member < 0
            for other in (at for one, at in draft.steps if item.group and one.group == item.group):
                fits[other] = False
            there = np.where(fits, self._shares(load + weight), np.inf)
            if (worse := max(left, there.min())) < lowest - 1e-6:
                lowest, best = worse, Step(item, int(there.argmin()))
        return best
