"""Sharing out hosts that several flavor groups could use, so that no room is reported twice."""

from collections.abc import Iterable, Mapping
from heapq import heapify, heappop, heappush, heapreplace
from typing import NamedTuple

Room = tuple[int, int]  # Cores and bytes.


class Claim(NamedTuple):
    """A group's smallest flavor, and the hosts that have room for it. Hosts sort as their names."""

    group: str
    cpu: int
    memory: int
    hosts: Iterable[int]


class _Chooser:
    """Picks the host that leaves the least waste, for all groups of one size and set of hosts."""

    __slots__ = ("candidates", "changed", "cpu", "groups", "heap", "memory")

    def __init__(
        self, cpu: int, memory: int, hosts: Iterable[int], room: Mapping[int, Room]
    ) -> None:
        self.cpu, self.memory = cpu, memory
        self.groups: list[str] = []
        self.candidates = set(hosts)
        self.changed: set[int] = set()  # Hosts that others took from since its last turn.
        # An entry is out of date, and skipped, once its host has less memory than it says.
        self.heap = [(room[h][1] % memory, room[h][1], room[h][0], h) for h in self.candidates]
        heapify(self.heap)

    def pick(self, left: Mapping[int, Room]) -> int:
        """The host's entry is then on top of the heap."""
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
    """The slots that each group wins when they take turns, the one with fewest hosts first."""
    choosers: dict[tuple[int, int, frozenset[int]], _Chooser] = {}
    users: dict[int, list[_Chooser]] = {}
    players = []
    for group, cpu, memory, hosts in sorted(claims, key=lambda c: (-c.memory, -c.cpu, c.group)):
        alike = (cpu, memory, frozenset(hosts))
        if alike not in choosers:
            choosers[alike] = _Chooser(*alike, room)
            for host in alike[2]:
                users.setdefault(host, []).append(choosers[alike])
        choosers[alike].groups.append(group)
        players.append((group, choosers[alike]))
    left, won = dict(room), {group: 0 for group, _ in players}
    while players:
        for chooser in choosers.values():
            _take_all_if_unrivalled(chooser, users, left, won)
        players = [player for player in players if player[1].candidates]
        # The order stands until a group loses a candidate.
        _play(sorted(players, key=lambda player: len(player[1].candidates)), users, left, won)
    return won


def _take_all_if_unrivalled(
    chooser: _Chooser,
    users: Mapping[int, list[_Chooser]],
    left: Mapping[int, Room],
    won: dict[str, int],
) -> None:
    """Where only like groups compete, the turns come to equal shares of all that fits."""
    if all(len(users[host]) == 1 for host in chooser.candidates):
        rooms = map(left.__getitem__, chooser.candidates)
        slots = sum(min(cpu // chooser.cpu, memory // chooser.memory) for cpu, memory in rooms)
        share, odd = divmod(slots, len(chooser.groups))
        for number, group in enumerate(chooser.groups):
            won[group] += share + (number < odd)
        chooser.candidates.clear()


def _play(
    players: list[tuple[str, _Chooser]],
    users: dict[int, list[_Chooser]],
    left: dict[int, Room],
    won: dict[str, int],
) -> None:
    """Whole rounds, until one in which a host stopped being someone's candidate."""
    settled = bool(players)
    while settled:
        for group, chooser in players:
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
                    settled = False
                elif user is not chooser:
                    user.changed.add(host)
