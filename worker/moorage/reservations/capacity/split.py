"""Divides shared hosts among flavor groups, so that no capacity is reported twice."""

from collections.abc import Iterable, Mapping
from heapq import heapify, heappop, heappush, heapreplace
from typing import NamedTuple

Room = tuple[int, int]  # Cores and bytes.


class Claim(NamedTuple):
    """A group's smallest flavor and the hosts with room for it. Host numbers are in name order."""

    group: str
    cpu: int
    memory: int
    hosts: Iterable[int]


class _Chooser:
    """Picks the host with the least waste. Groups with the same size and hosts share a chooser."""

    __slots__ = ("candidates", "changed", "cpu", "groups", "heap", "memory")

    def __init__(
        self, cpu: int, memory: int, hosts: Iterable[int], room: Mapping[int, Room]
    ) -> None:
        self.cpu, self.memory = cpu, memory
        self.groups: list[str] = []
        self.candidates = set(hosts)
        self.changed: set[int] = set()  # Hosts that other choosers used since its last turn.
        # An entry is stale once its host has less memory than the entry says. `pick` skips those.
        self.heap = [(room[h][1] % memory, room[h][1], room[h][0], h) for h in self.candidates]
        heapify(self.heap)

    def pick(self, left: Mapping[int, Room]) -> int:
        """Return the best host, and leave its entry on top of the heap."""
        heap = self.heap
        while self.changed:
            host = self.changed.pop()
            cpu, memory = left[host]
            heappush(heap, (memory % self.memory, memory, cpu, host))
        while True:
            _, memory, _, host = heap[0]
            if left[host][1] == memory and host in self.candidates:
                return host
            heappop(heap)


def split(claims: Iterable[Claim], room: Mapping[int, Room]) -> dict[str, int]:
    """Count each group's slots. Groups pick in turns, and the one with the fewest hosts starts."""
    choosers: dict[tuple[int, int, frozenset[int]], _Chooser] = {}
    users: dict[int, list[_Chooser]] = {}
    turns = []
    for group, cpu, memory, hosts in sorted(claims, key=lambda c: (-c.memory, -c.cpu, c.group)):
        key = (cpu, memory, frozenset(hosts))
        if key not in choosers:
            choosers[key] = _Chooser(*key, room)
            for host in key[2]:
                users.setdefault(host, []).append(choosers[key])
        choosers[key].groups.append(group)
        turns.append((group, choosers[key]))
    left, won = dict(room), {group: 0 for group, _ in turns}
    while turns:
        for chooser in choosers.values():
            _take_all_if_uncontested(chooser, users, left, won)
        turns = [turn for turn in turns if turn[1].candidates]
        # This order holds until a group loses a candidate.
        _run_rounds(sorted(turns, key=lambda turn: len(turn[1].candidates)), users, left, won)
    return won


def _take_all_if_uncontested(
    chooser: _Chooser,
    users: Mapping[int, list[_Chooser]],
    left: Mapping[int, Room],
    won: dict[str, int],
) -> None:
    """If no other chooser uses these hosts, skip the turns and give the groups equal shares."""
    if all(len(users[host]) == 1 for host in chooser.candidates):
        rooms = map(left.__getitem__, chooser.candidates)
        slots = sum(min(cpu // chooser.cpu, memory // chooser.memory) for cpu, memory in rooms)
        share, odd = divmod(slots, len(chooser.groups))
        for number, group in enumerate(chooser.groups):
            won[group] += share + (number < odd)
        chooser.candidates.clear()


def _run_rounds(
    turns: list[tuple[str, _Chooser]],
    users: dict[int, list[_Chooser]],
    left: dict[int, Room],
    won: dict[str, int],
) -> None:
    """Run whole rounds, and stop after the first in which a chooser loses a candidate."""
    order_holds = bool(turns)
    while order_holds:
        for group, chooser in turns:
            if not chooser.candidates:
                continue
            host = chooser.pick(left)
            cpu, memory = left[host]
            left[host] = cpu, memory = cpu - chooser.cpu, memory - chooser.memory
            won[group] += 1
            heapreplace(chooser.heap, (memory % chooser.memory, memory, cpu, host))
            for user in users[host]:
                if cpu < user.cpu or memory < user.memory:
                    user.candidates.remove(host)
                    users[host] = [other for other in users[host] if other is not user]
                    order_holds = False
                elif user is not chooser:
                    user.changed.add(host)
