"""Turns a solution into moves that can be made one by one, each passed by the real pipeline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import islice

from moorage.core.moves.flows import Counts, Kind, Lessons
from moorage.core.moves.mover import Mover
from moorage.core.moves.problem import MEMORY, Draft, Item, Step
from moorage.model.analysis.moves import Move

_MAX_TRIES = 12  # For one arrival. After that the host's refusal is not about the VM.


class Ordering:
    """The moves are made on the mover's state. The caller takes them back."""

    def __init__(self, lessons: Lessons, mover: Mover) -> None:
        self.draft = Draft(lessons.problem)
        self.moves: list[list[Move]] = []  # For each of the draft's steps.
        self._lessons = lessons
        self._mover = mover
        self._waiting: Counts = Counter()
        self._arrived: Counts = Counter()
        self._leaving: dict[Kind, Counter[int]] = defaultdict(Counter)
        self._items: dict[tuple[Kind, int], list[Item]] = defaultdict(list)

    def repeat(self, steps: Iterable[Step]) -> bool:
        return all(self.take_all([step]) for step in steps)

    def take_all(self, steps: list[Step]) -> bool:
        """Either all of them, or none."""
        tx, hosts = self._mover.tx, self.draft.problem.hosts
        mark, made = len(tx.changes), []
        for item, destination in steps:
            made.append(self._mover.move_to(item.occupants, hosts[destination]))
            if made[-1][0].destination is None:
                tx.roll_back(mark)
                return False
        self.moves += made
        for step in steps:
            self.draft.take(step)
        return True

    def arrange(self, leaving: Counts, arriving: Counts) -> bool:
        """False if some arrivals cannot be made. The lessons then rule this solution out."""
        self._waiting = arriving - leaving
        for (kind, host), count in (leaving - arriving).items():
            self._leaving[kind][host] = count
        for host in sorted({host for _, host in leaving}):
            # A VM without a group can go to more hosts.
            for item in sorted(self.draft.items(host), key=lambda item: bool(item.group)):
                self._items[self._lessons.kind_of(item), host].append(item)
        while self._waiting:
            blocked = {host for kind, host in self._waiting if not self._fits(kind, host)}
            # First the moves that free room where it is awaited, and then any.
            if not (self._arrive_all(blocked) or self._arrive_all(None)):
                self._learn()
                return False
        return True

    def _fits(self, kind: Kind, host: int) -> bool:
        return self.draft.has_room(host, tuple(n * self._waiting[kind, host] for n in kind.takes))

    def _arrive_all(self, sources: set[int] | None) -> bool:
        """Whether any move was made. Each of `sources` gives one VM, which may be enough."""
        before = len(self.moves)
        for key in sorted(self._waiting, key=lambda one: (-one[0].takes[MEMORY], one[1])):
            while self._waiting[key] and (step := self._arrive(*key, sources)):
                self._waiting[key] -= 1
                self._arrived[key] += 1
                if sources is not None:
                    sources.discard(step.item.host)
        self._waiting = +self._waiting
        return len(self.moves) > before

    def _arrive(self, kind: Kind, host: int, sources: set[int] | None) -> Step | None:
        if not self.draft.has_room(host, kind.takes):
            return None
        steps = (
            Step(item, host)
            for source, count in self._leaving[kind].items()
            if count and (sources is None or source in sources)
            for item in self._items[kind, source]
            if self.draft.allows(Step(item, host))
        )
        if step := next((one for one in islice(steps, _MAX_TRIES) if self.take_all([one])), None):
            self._leaving[kind][step.item.host] -= 1
            self._items[kind, step.item.host].remove(step.item)
        return step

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
            # They wait for each other. Rule out one arrival, and in time all such on these hosts.
            largest = max(self._waiting, key=lambda one: (one[0].takes[MEMORY], one[1]))
            lessons.most[largest] = self._arrived[largest]
            lessons.deadlocks.update({host for _, host in self._waiting})


def without_needless(draft: Draft, value: Callable[[Draft], int]) -> list[Step]:
    """The draft's steps, less those that neither gain anything nor make room for a later one."""
    steps, wanted = list(draft.steps), value(draft)
    for at in reversed(range(len(steps))):
        rest = Draft(draft.problem)
        for step in steps[:at] + steps[at + 1 :]:
            if step.destination == steps[at].item.host and not rest.allows(step):
                break
            rest.take(step)
        else:
            if value(rest) >= wanted:
                steps = rest.steps
    return steps
