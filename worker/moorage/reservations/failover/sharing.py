"""The six rules by which VMs may share failover reservations.

Together they make sure that when one host dies, each of its VMs has a reservation to itself.
Sets of hosts are bit masks here, so that a check does not depend on how many members there are.
With `failover_spread_label`, the hosts that share a value of that label count as one host.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from moorage.engine.objects.store import ObjectStore
from moorage.model.ledger.reservation import Failover

RULES = {
    1: "a reservation would be on its own host",
    2: "two of its reservations would be on one host",
    3: "a partner would run on its host",
    4: "a partner would run on the host of one of its reservations",
    5: "a partner would share more than one reservation with it",
    6: "two of its partners would run on one host",
}


class Breach(NamedTuple):
    instance: str
    rule: int

    def __str__(self) -> str:
        return f"for {self.instance}, {RULES[self.rule]} (rule {self.rule})"


class _Spread(NamedTuple):
    """The reservation's host and its members' hosts."""

    host: int
    occupied: int
    crowded: int  # Hosts with more than one member.
    members: Mapping[str, str]


class Sharing:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self._domain_bits: dict[tuple[str, str], int] = {}
        self._of_vm = objects.index.failovers_of_vm
        self._bits: dict[str, int] = {}
        self._spreads: dict[str, tuple[Failover, _Spread]] = {}

    def breach(self, failover: Failover, suspects: Iterable[str] | None = None) -> Breach | None:
        """The first member that would be unsafe if this version were stored."""
        spread = self._spread(failover)
        for instance in failover.protected if suspects is None else suspects:
            host = failover.protected[instance]
            if rule := self._broken_rule(instance, host, failover.name, spread):
                return Breach(instance, rule)
        return None

    def breach_on_joining(self, failover: Failover, instance: str, host: str) -> Breach | None:
        """Changes nothing. For a new reservation, pass one without members."""
        old, bit = self._spread(failover), self._bit(host)
        new = old._replace(occupied=old.occupied | bit, crowded=old.crowded | old.occupied & bit)
        if rule := self._broken_rule(instance, host, failover.name, new):
            return Breach(instance, rule)
        for member, member_host in failover.protected.items():
            if rule := self._broken_rule(member, member_host, failover.name, new):
                return Breach(member, rule)
        return None

    def _broken_rule(self, instance: str, host: str, name: str, spread: _Spread) -> int:
        others = self._of_vm[instance].values()
        spreads = [spread, *(self._spread(other) for other in others if other.name != name)]
        return _broken_rule(instance, self._bit(host), spreads)

    def _spread(self, failover: Failover) -> _Spread:
        known = self._spreads.get(failover.name)
        if known and known[0] is failover:
            return known[1]
        occupied = crowded = 0
        for bit in map(self._bit, failover.protected.values()):
            crowded |= occupied & bit
            occupied |= bit
        host = self._bit(failover.host or failover.target_host or f"\0{failover.name}")
        spread = _Spread(host, occupied, crowded, failover.protected)
        self._spreads[failover.name] = (failover, spread)
        return spread

    def _bit(self, host: str) -> int:
        if host not in self._bits:
            domain, bits = failure_domain(self._objects, host), self._domain_bits
            self._bits[host] = bits.setdefault(domain, 1 << len(bits))
        return self._bits[host]


def failure_domain(objects: ObjectStore, name: str) -> tuple[str, str]:
    label, host = objects.policy.failover_spread_label, objects.hosts.get(name)
    return (label, host.labels[label]) if host and label in host.labels else ("", name)


def hosts_failing_with(objects: ObjectStore, hosts: Sequence[str]) -> tuple[str, ...]:
    if not objects.policy.failover_spread_label:
        return tuple(hosts)
    domains = {failure_domain(objects, name) for name in hosts}
    return tuple(name for name in objects.hosts if failure_domain(objects, name) in domains)


def _broken_rule(instance: str, own: int, spreads: Sequence[_Spread]) -> int:
    hosts = occupied = crowded = 0
    for spread in spreads:
        hosts |= spread.host
        occupied |= spread.occupied
        crowded |= spread.crowded
    if hosts & own:
        return 1
    if hosts.bit_count() < len(spreads):
        return 2
    if crowded & own:
        return 3
    if occupied & hosts:
        return 4
    for one, other in combinations(spreads, 2):
        if one.occupied & other.occupied & ~own:
            return 5 if (one.members.keys() & other.members.keys()) - {instance} else 6
    return 6 if crowded else 0
