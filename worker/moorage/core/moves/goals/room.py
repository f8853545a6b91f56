"""Room for as many VMs of one flavor as possible, or for a given number."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from moorage.core.moves.flows import Flows
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.goals.gains import Curve, best_gains, easy_items, lower_hull, ranked
from moorage.core.moves.problem import MEMORY, Amounts, Draft, Item, Problem, fit_counts
from moorage.core.moves.program import Terms
from moorage.engine.arrays import Vector
from moorage.model.inventory.flavor import Flavor
from moorage.model.request import Request
from moorage.model.text import list_text
from moorage.reservations.capacity.probes import Prober
from moorage.reservations.trials import warnings_of

Counts = NDArray[np.int64]


class RoomFor(Objective):
    adds_up = True

    def __init__(self, problem: Problem, max_moves: int, flavor: Flavor, count: int) -> None:
        super().__init__(problem, max_moves)
        self._flavor = flavor
        amounts = problem.amounts(Request("", flavor))
        self._wanted = tuple(np.where(np.isfinite(problem.room).any(axis=0), amounts, 0).tolist())
        self._now = self._probe(self.warnings)
        self._most = np.maximum(self._probe(empty=True), self._now)
        self._count = count or int(self._most.sum())
        # What the amounts promise on a host, and its cells or providers do not keep.
        self._excess = self._by_amounts(problem.room) - self._now
        self._may_harm: set[int] = set()
        # Then a VM that is as large as the flavor takes the place of one wherever it goes.
        self._fits_everywhere = self.is_relaxed and not self._excess.any()
        self._fits_everywhere &= bool((self._most > 0)[problem.in_service].all())
        self._net_gains: dict[Amounts, Amounts] = {}
        hosts = range(len(problem.hosts))
        self._curves = [self._net_curve(host, problem.items(host)) for host in hosts]
        self._gains = best_gains(self._curves, max_moves)
        if self._excess.any():
            self.is_relaxed = False
            names = list_text([problem.hosts[at] for at in np.flatnonzero(self._excess)], 3)
            self.warnings.append(
                f"On {names}, NUMA cells or single providers limit {flavor.name}. The planner "
                "finds few gains there, because Nova does not say which of them a VM has."
            )

    def value(self, draft: Draft) -> int:
        return min(self._total(draft), self._count)

    def figure(self, value: int, draft: Draft) -> float:
        """The value stops at the count that was asked for, and more than that may fit."""
        return max(value, self._total(draft))

    def bound(self) -> int:
        problem = self.problem
        most = min(int(self._now.sum() + self._excess.sum() + self._gains[-1]), self._count)
        if problem.state.index.ready_slots.buckets:
            return most
        # Moves do not change the sum of all room.
        pooled = fit_counts(np.maximum(problem.room, 0).sum(axis=0), self._wanted)
        return min(most, int(pooled))

    def fewest_moves(self, value: int) -> int:
        return int(np.searchsorted(self._gains, value - self._now.sum() - self._excess.sum()))

    def sources(self) -> list[int]:
        problem = self.problem
        spare = self.spare(Draft(problem))
        easy = [self._net_curve(*pair) for pair in enumerate(easy_items(problem, spare))]
        return ranked(easy, self._curves, (-fit_counts(spare, self._wanted)).tolist())

    def spare(self, draft: Draft) -> Vector:
        spare: Vector = draft.room - np.outer(self._by_amounts(draft.room), self._wanted)
        return spare

    def next_gain(self, draft: Draft, host: int, movable: list[Item]) -> list[Item]:
        """The smallest item that is enough, after as many of the most useful as that takes."""
        room, leaving = draft.room[host], list[Item]()
        target = int(fit_counts(np.maximum(room, 0), self._wanted)) + 1
        rest = sorted(movable, key=lambda item: item.takes[MEMORY])
        while rest and target <= self._most[host] and not self._excess[host]:
            counts = fit_counts(room + [item.frees for item in rest], self._wanted)
            if (counts >= target).any():
                return [*leaving, rest[int((counts >= target).argmax())]]
            leaving.append(rest.pop(int(counts.argmax())))
            room = room + leaving[-1].frees
        return []

    def constrain(self, flows: Flows) -> tuple[Terms, int]:
        program, draft = flows.program, flows.draft
        fitting, terms = self._by_amounts(draft.room), Terms()
        for host in flows.hosts:
            if host in self._may_harm:
                program.at_most(flows.arrivals(host), 0)
            if not self._most[host]:
                continue
            now, frees = int(fitting[host]), [item.frees for item in draft.items(host)]
            curve = self._curve(host, frees, draft.room[host])
            count = program.variable(now + (curve[-1][1] if curve else 0))
            terms.append((count, 1))
            for column in np.flatnonzero(self._wanted).tolist():
                flows.fit(host, column, [(count, self._wanted[column])])
            if host in flows.mended:
                program.at_most([(count, 1), (flows.mended[host], -program.upper[count])], 0)
            # Without these the solver's estimates would gain whole VMs by fractions of a move.
            for rate, saving in lower_hull(curve):
                moves = flows.departures(host, lambda _: -1)
                program.at_most([(count, rate), *moves], rate * now + saving)
        elsewhere = int(fitting.sum() - fitting[flows.hosts].sum() - self._excess.sum())
        total = program.variable(self._count)
        program.at_most([(total, 1), *((count, -1) for count, _ in terms)], elsewhere)
        return [(total, 1)], 0

    def confirm(self, draft: Draft) -> bool:
        found = self._probe()
        short = np.flatnonzero(found < self._by_amounts(draft.room) - self._excess)
        for host in short.tolist():
            self.is_relaxed = False
            self._most[host] = max(found[host], self._now[host]) + self._excess[host]
            if found[host] < self._now[host]:
                self._may_harm.add(host)
        return not len(short)

    def reasons(self, final: Draft) -> Iterator[str]:
        gains = (self._by_amounts(final.room) - self._by_amounts(self.problem.room)).tolist()
        for item, _ in final.steps:
            text = f"{gains[item.host]} more {self._flavor.name} on {item.request.source_host}"
            yield f"Makes room for {text}." * (gains[item.host] > 0)

    def _total(self, draft: Draft) -> int:
        return int(np.maximum(self._by_amounts(draft.room) - self._excess, 0).sum())

    def _by_amounts(self, room: Vector) -> Counts:
        counts: Counts = np.clip(fit_counts(room, self._wanted), 0, self._most).astype(np.int64)
        return counts

    def _net_curve(self, host: int, items: Sequence[Item]) -> Curve:
        """The host's gains, less what its VMs are sure to cost elsewhere."""
        for frees in {item.frees for item in items}.difference(self._net_gains):
            displaced = int(fit_counts(np.array(frees), self._wanted)) * self._fits_everywhere
            self._net_gains[frees] = tuple(np.array(frees) - displaced * np.array(self._wanted))
        net = [self._net_gains[item.frees] for item in items]
        return self._curve(host, net, self.problem.room[host])

    def _curve(self, host: int, frees: Sequence[Amounts], room: Vector) -> Curve:
        """Hopes that the VMs with the most CPU also have the most of everything else."""
        if not (frees and self._most[host]):
            return ()
        largest = -np.sort(-np.array(frees), axis=0)[: self.max_moves]
        rooms = np.vstack([room, room + largest.cumsum(axis=0)])
        counts = np.clip(fit_counts(rooms, self._wanted), 0, self._most[host]).astype(int).tolist()
        rises = (at for at in range(1, len(counts)) if counts[at] > counts[at - 1])
        return tuple((moves, counts[moves] - counts[0]) for moves in rises)

    def _probe(self, warnings: list[str] | None = None, *, empty: bool = False) -> Counts:
        """How many fit on each host, as `moorage capacity` counts them."""
        state = self.problem.state
        prober, counts = Prober(state, self.problem.now), np.zeros(len(state.hosts), np.int64)
        for zone in sorted({state.hosts[name].zone for name in self.problem.hosts}):
            offer = (prober.total if empty else prober.placeable)(self._flavor, zone)
            counts[offer.rows] = offer.slots
            if warnings is not None:
                hosts = offer.evaluation.run.candidates.names_of(offer.rows)
                warnings += (
                    f"{self._flavor.name}: {t}" for t in warnings_of(offer.evaluation, hosts)
                )
        return counts[self.problem.rows]
