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


class _Player:
    __slots__ = ("candidates", "changed", "cpu", "heap", "memory", "name", "won")

    def __init__(self, claim: Claim, room: Mapping[int, Room]) -> None:
        self.name, self.cpu, self.memory = claim.group, claim.cpu, claim.memory
        self.candidates = set(claim.hosts)
        self.changed: set[int] = set()  # Hosts that others took from since this one's turn.
        # An entry is out of date, and skipped, once its host has less memory than it says.
        self.heap = [(room[h][1] % self.memory, room[h][1], room[h][0], h) for h in self.candidates]
        heapify(self.heap)
        self.won = 0


def split(claims: Iterable[Claim], room: Mapping[int, Room]) -> dict[str, int]:
    """The slots that each group wins when they take turns, the one with fewest hosts first."""
    everyone = [_Player(claim, room) for claim in claims]
    everyone.sort(key=lambda player: (-player.memory, -player.cpu, player.name))
    users: dict[int, list[_Player]] = {}
    for player in everyone:
        for host in player.candidates:
            users.setdefault(host, []).append(player)
    left = dict(room)
    while playing := _rivals(everyone, users, left):
        # The order stands until a group loses a candidate.
        playing.sort(key=lambda player: len(player.candidates))
        _play(playing, users, left)
    return {player.name: player.won for player in everyone}


def _rivals(
    players: list[_Player], users: Mapping[int, list[_Player]], left: Mapping[int, Room]
) -> list[_Player]:
    """Those who still compete. One who shares no host takes all that fits at once."""
    for player in players:
        if all(len(users[host]) == 1 for host in player.candidates):
            rooms = map(left.__getitem__, player.candidates)
            player.won += sum(min(c // player.cpu, m // player.memory) for c, m in rooms)
            player.candidates.clear()
    return [player for player in players if player.candidates]


def _play(playing: list[_Player], users: dict[int, list[_Player]], left: dict[int, Room]) -> None:
    """Whole rounds, until one in which a host stopped being someone's candidate."""
    settled = True
    while settled:
        for player in playing:
            if not player.candidates:
                continue
            host = _pick(player, left)
            cpu, memory = left[host]
            left[host] = cpu, memory = cpu - player.cpu, memory - player.memory
            player.won += 1
            heapreplace(player.heap, (memory % player.memory, memory, cpu, host))
            for user in users[host]:
                if cpu < user.cpu or memory < user.memory:
                    user.candidates.remove(host)
                    users[host] = [other for other in users[host] if other is not user]
                    settled = False
                elif user is not player:
                    user.changed.add(host)


def _pick(player: _Player, left: Mapping[int, Room]) -> int:
    """The host that leaves the least waste. Its entry is then on top of the heap."""
    heap = player.heap
    while player.changed:
        host = player.changed.pop()
        cpu, memory = left[host]
        heappush(heap, (memory % player.memory, memory, cpu, host))
    while True:
        _, memory, _, host = heap[0]
        if left[host][1] == memory and host in player.candidates:
            return host
        heappop(heap)
