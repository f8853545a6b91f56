"""The integer program: how many items of each kind leave each host, and how many arrive."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from moorage.core.moves.problem import MEMORY, Amounts, Draft, Item, Problem, Step, fit_counts
from moorage.core.moves.program import Program, Terms

_MAX_ARRIVALS = 4_000  # Variables. The solver finds little in a larger program.
_MIN_HOSTS_FOR_KIND = 6


class Kind(NamedTuple):
    """Items of one kind can stand in for each other."""

    takes: Amounts
    frees: Amounts
    mask: int
    group: str
    tag: Hashable


Counts = Counter[tuple[Kind, int]]  # By kind and host.


@dataclass
class Lessons:
    """What the search has learned from solutions that could not be carried out."""

    problem: Problem
    tag: Callable[[Item], Hashable]
    # Most groups never get in the way, and a kind for each would swamp the program.
    groups: set[str]
    deadlocks: Counter[int] = field(default_factory=Counter)  # By host.
    most: dict[tuple[Kind, int], int] = field(default_factory=dict)  # Arrivals that it takes.

    def kind_of(self, item: Item) -> Kind:
        group = item.group if item.group in self.groups else ""
        return Kind(item.takes, item.frees, self.problem.mask_of(item), group, self.tag(item))

    def counts(self, steps: Iterable[Step]) -> tuple[Counts, Counts]:
        """Departures and arrivals."""
        kinds = [(self.kind_of(item), item.host, destination) for item, destination in steps]
        return Counter((k, at) for k, at, _ in kinds), Counter((k, at) for k, _, at in kinds)


class Flows:
    """Variables and constraints for the hosts of one neighbourhood. A goal adds its own."""

    def __init__(
        self, draft: Draft, hosts: Iterable[int], lessons: Lessons, most: int, *, at_once: bool
    ) -> None:
        """With `at_once`, all arrivals must fit before anything has left."""
        self.program = Program()
        self.draft = draft
        self.hosts = sorted(hosts)
        self.leaving: dict[int, dict[Kind, int]] = defaultdict(dict)
        self.arriving: dict[int, dict[Kind, int]] = defaultdict(dict)
        self.mended: dict[int, int] = {}  # For an overfull host: 1 if it no longer is.
        self.is_pruned = False
        self._lessons = lessons
        self._at_once = {at for at in self.hosts if at_once or lessons.deadlocks[at] > 1}
        self._most_moves = most
        self._examples: dict[Kind, Item] = {}
        supply = self._add_departures()
        self._add_arrivals(supply, most)
        for host in self.hosts:
            self._limit_host(host)
        self._limit_groups()
        balance: dict[Kind, Terms] = defaultdict(list)
        for sign, side in ((1, self.leaving), (-1, self.arriving)):
            for kind, variable in (pair for of_host in side.values() for pair in of_host.items()):
                balance[kind].append((variable, sign))
        for terms in balance.values():
            self.program.equal(terms, 0)

    def change(self, host: int, amount: Callable[[Kind], float]) -> Terms:
        """What arrives on the host, less what leaves."""
        return self.arrivals(host, amount) + self.departures(host, lambda kind: -amount(kind))

    def arrivals(self, host: int, amount: Callable[[Kind], float] = lambda _: 1) -> Terms:
        return [(at, amount(kind)) for kind, at in self.arriving.get(host, {}).items()]

    def departures(self, host: int, amount: Callable[[Kind], float] = lambda _: 1) -> Terms:
        return [(at, amount(kind)) for kind, at in self.leaving.get(host, {}).items()]

    def fit(self, host: int, column: int, extra: Iterable[tuple[int, float]] = ()) -> None:
        """The host must end with enough of one resource, and with `extra` of it to spare."""
        room = float(self.draft.room[host, column])
        terms = self.arrivals(host, lambda kind: kind.takes[column])
        terms += self.departures(host, lambda kind: -kind.frees[column])
        if room < 0:
            terms.append((self.mended[host], -room))
        self.program.at_most([*terms, *extra], max(room, 0))

    def charge(self, hosts: Iterable[int], limit: int) -> None:
        """Each move off these hosts costs 1. Memory costs so little that it only breaks ties."""
        program, moves = self.program, [pair for host in hosts for pair in self.departures(host)]
        program.at_most(moves, limit)
        largest = max((kind.takes[MEMORY] for kind in self._examples), default=0) or 1
        for variable, _ in moves:
            program.cost[variable] = 1
        for of_host in self.leaving.values():
            for kind, variable in of_host.items():
                program.cost[variable] += kind.takes[MEMORY] / largest / (self._most_moves + 1)

    def start_from(self, steps: Iterable[Step]) -> None:
        for side, counts in zip(
            (self.leaving, self.arriving), self._lessons.counts(steps), strict=True
        ):
            for host, of_host in side.items():
                self.program.start.update((at, counts[kind, host]) for kind, at in of_host.items())

    def counts(self, values: list[int]) -> tuple[Counts, Counts]:
        leaving, arriving = (
            Counter({(kind, host): values[at] for host in side for kind, at in side[host].items()})
            for side in (self.leaving, self.arriving)
        )
        return +leaving, +arriving

    def _add_departures(self) -> Counter[Kind]:
        supply: Counter[Kind] = Counter()
        for host in self.hosts:
            kinds = [(self._lessons.kind_of(item), item) for item in self.draft.items(host)]
            self._examples.update(kinds)
            for kind, count in Counter(kind for kind, _ in kinds).items():
                self.leaving[host][kind] = self.program.variable(count)
                supply[kind] += count
        return supply

    def _add_arrivals(self, supply: Mapping[Kind, int], most: int) -> None:
        draft, hosts = self.draft, np.array(self.hosts)
        room, emptied = draft.room[hosts], draft.room[hosts]
        for at, host in enumerate(self.hosts):
            for item in draft.items(host) if host not in self._at_once else ():
                emptied[at] += item.frees
        per_kind = max(_MAX_ARRIVALS // (len(supply) or 1), _MIN_HOSTS_FOR_KIND)
        for number, (kind, count) in enumerate(supply.items()):
            at_most = np.floor(fit_counts(emptied, kind.takes))
            possible = np.flatnonzero(draft.problem.masks[kind.mask][hosts] & (at_most > 0))
            if len(possible) > per_kind:
                self.is_pruned = True
                possible = _some_roomy(possible, fit_counts(room, kind.takes), per_kind, number)
            for at in possible.tolist():
                host = self.hosts[at]
                limit = min(at_most[at], count, most, self._lessons.most.get((kind, host), most))
                self.arriving[host][kind] = self.program.variable(limit)

    def _limit_host(self, host: int) -> None:
        program, room = self.program, self.draft.room[host]
        arrivals = self.arrivals(host)
        if (room < 0).any():
            self.mended[host] = program.variable(1)
            most = sum(program.upper[at] for at, _ in arrivals)
            program.at_most([*arrivals, (self.mended[host], -most)], 0)
        for column in range(len(room)) if arrivals or host in self.mended else ():
            self.fit(host, column)
            if host in self._at_once:
                taken = [(at, kind.takes[column]) for kind, at in self.arriving[host].items()]
                program.at_most(taken, max(room[column], 0))

    def _limit_groups(self) -> None:
        of_group = {kind.group: item for kind, item in self._examples.items() if kind.group}
        for group, item in of_group.items():
            for host in self.hosts:
                members = self.draft.members(group, item.request, host)
                count = self.change if members <= item.limit else self.arrivals
                terms = count(host, lambda kind, name=group: kind.group == name)  # type: ignore[misc]
                self.program.at_most(terms, max(item.limit - members, 0))


def _some_roomy(possible: np.ndarray, counts: np.ndarray, most: int, turn: int) -> np.ndarray:
    """The kinds take turns among the hosts that have room, so that not all want the same."""
    ranked = possible[np.argsort(-counts[possible], kind="stable")]
    roomy = max(int((counts[possible] >= 1).sum()), most)
    return np.roll(ranked[:roomy], -turn * most)[:most]
