"""Which VMs could be evacuated into a failover reservation if their host failed now."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from moorage.engine.objects.free import free
from moorage.engine.state import State
from moorage.engine.wording import worded
from moorage.model.decision import Check
from moorage.model.ledger.reservation import Failover
from moorage.model.ledger.vm import Vm
from moorage.model.resources import NOTHING
from moorage.reservations.failover.policy import published_policy
from moorage.reservations.running import location, stated_group


class Protection(StrEnum):
    UNPROTECTED = "unprotected"
    PARTLY = "partly protected"
    PROTECTED = "protected"
    NOT_REQUIRED = "not required"


class Cover(NamedTuple):
    vm: Vm
    host: str
    needed: int
    reservations: list[tuple[Failover, str]]  # Each with why it cannot be used, or nothing.

    @property
    def usable(self) -> int:
        return sum(not fault for _, fault in self.reservations)

    @property
    def protection(self) -> Protection:
        if usable := self.usable:
            return Protection.PARTLY if usable < self.needed else Protection.PROTECTED
        is_wanted = self.needed or self.reservations
        return Protection.UNPROTECTED if is_wanted else Protection.NOT_REQUIRED


def covers(state: State, instances: Iterable[str]) -> Iterator[Cover]:
    """For those of the VMs that run on a host or have a reservation."""
    needed_for = cache(published_policy(state).needed_for)
    for name in instances:
        vm, host = state.vms.get(name) or Vm(name), location(state, name)
        failovers = state.index.failovers_of_vm[name]
        if (host or failovers) and not (host and vm.has_left):
            own = [(one, _fault(state, one, vm, host)) for _, one in sorted(failovers.items())]
            yield Cover(vm, host, needed_for(vm.flavor) if vm.flavor else 0, own)


def _fault(state: State, failover: Failover, vm: Vm, vms_host: str) -> str:
    if not (failover.ready and failover.host):
        return (failover.condition and failover.condition.message) or "it is not ready"
    if failover.host == vms_host:
        return "it is on the VM's own host"
    if fault := host_fault(state, failover.host):
        return fault
    if (room := free(state, state.hosts[failover.host])) is None or not room.covers(NOTHING):
        return "its host has promised more than it has"
    return "the VM's server group rules that host out" * _breaks_group(state, vm, failover.host)


def _breaks_group(state: State, vm: Vm, host: str) -> bool:
    """Reservations are made without regard to groups, but an evacuation obeys them."""
    if not (group := stated_group(vm)):
        return False
    others = [one.host for one in state.index.vms_in_group[vm.group].values() if one is not vm]
    if group.policy == Check.AFFINITY:
        return any(others) and host not in others
    return group.policy == Check.ANTI_AFFINITY and others.count(host) >= group.limit


def host_fault(state: State, name: str) -> str:
    """Why room that is reserved on the host cannot be used now, or nothing."""
    if (host := state.hosts.get(name)) is None:
        return "its host is not in the inventory"
    return f"its host takes no VMs: {worded(host.faults)}" if host.faults else ""
