"""Turns a solution into moves that can be made one by one, each passed by the real pipeline."""

from collections import Counter, defaultdict

from moorage.core.moves.flows import Counts, Kind, Lessons
from moorage.core.moves.mover import Mover
from moorage.core.moves.problem import MEMORY, Draft, Item, Step
from moorage.model.analysis.moves import Move

_MAX_TRIES = 12  # For one arrival. After that the host's refusal is not about the VM.


class Ordering:
    """The moves are made on the mover's state. The caller takes them back."""

    def __init__(self, lessons: Lessons, mover: Mover, leaving: Counts, arriving: Counts) -> None:
        self.draft = Draft(lessons.problem)
        self.moves: list[list[Move]] = []  # For each of the draft's steps.
        self._lessons = lessons
        self._mover = mover
        self._waiting = arriving - leaving
        self._arrived: Counts = Counter()
        self._leaving: dict[Kind, Counter[int]] = defaultdict(Counter)
        for (kind, host), count in (leaving - arriving).items():
            self._leaving[kind][host] = count
        self._items: dict[tuple[Kind, int], list[Item]] = defaultdict(list)
        for host in sorted({host for _, host in leaving}):
            # A VM without a group can go to more hosts.
            for item in sorted(lessons.problem.items(host), key=lambda item: bool(item.group)):
                self._items[lessons.kind_of(item), host].append(item)

    def complete(self) -> bool:
        """False if some arrivals cannot be made. The lessons then rule this solution out."""
        while self._waiting:
            before = len(self.moves)
            blocked = {host for kind, host in self._waiting if not self._fits(kind, host)}
            for kind, host in sorted(
                self._waiting, key=lambda one: (-one[0].takes[MEMORY], one[1])
            ):
                while self._waiting[kind, host] and self._arrive(kind, host, blocked):
                    self._waiting[kind, host] -= 1
                    self._arrived[kind, host] += 1
            self._waiting = +self._waiting
            if len(self.moves) == before:
                self._learn()
                return False
        return True

    def _fits(self, kind: Kind, host: int) -> bool:
        return self.draft.has_room(host, tuple(n * self._waiting[kind, host] for n in kind.takes))

    def _arrive(self, kind: Kind, host: int, blocked: set[int]) -> bool:
        draft = self.draft
        if not draft.has_room(host, kind.takes):
            return False
        # Take it from a host that is waiting for room, if there is one.
        sources = sorted(+self._leaving[kind], key=lambda source: source not in blocked)
        items = [
            item
            for source in sources
            for item in self._items[kind, source]
            if not item.group or draft.members(item.group, item.request, host) < item.limit
        ]
        for item in items[:_MAX_TRIES]:
            moves = self._mover.move_to(item.occupants, draft.problem.hosts[host])
            if moves[0].destination:
                draft.take(Step(item, host))
                self.moves.append(moves)
                self._leaving[kind][item.host] -= 1
                self._items[kind, item.host].remove(item)
                return True
        return False

    def _learn(self) -> None:
        lessons = self._lessons
        refused = [key for key in self._waiting if self.draft.has_room(key[1], key[0].takes)]
        groups = {
            item.group
            for kind, _ in refused
            for source in +self._leaving[kind]
            for item in self._items[kind, source]
        } - {"", *lessons.groups}
        if groups:
            lessons.groups |= groups
        elif refused:
            lessons.most.update((key, self._arrived[key]) for key in refused)
        else:
            # They wait for each other. Rule out one arrival, or at length all such on its host.
            kind, host = max(self._waiting, key=lambda one: (one[0].takes[MEMORY], one[1]))
            lessons.most[kind, host] = self._arrived[kind, host]
            lessons.deadlocks[host] += 1
