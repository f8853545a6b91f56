"""Which VMs could be evacuated into a failover reservation if their host failed now."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from moorage.engine.state import State
from moorage.engine.wording import worded
from moorage.model.ledger.reservation import Failover
from moorage.model.ledger.vm import Vm
from moorage.reservations.failover.policy import published_policy
from moorage.reservations.running import location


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
        if host or failovers:
            own = [(one, _fault(state, one, host)) for _, one in sorted(failovers.items())]
            yield Cover(vm, host, needed_for(vm.flavor) if vm.flavor else 0, own)


def _fault(state: State, failover: Failover, vms_host: str) -> str:
    if not (failover.ready and failover.host):
        return (failover.condition and failover.condition.message) or "it is not ready"
    if failover.host == vms_host:
        return "it is on the VM's own host"
    return host_fault(state, failover.host)


def host_fault(state: State, name: str) -> str:
    """Why room that is reserved on the host cannot be used now, or nothing."""
    if (host := state.hosts.get(name)) is None:
        return "its host is not in the inventory"
    return f"its host takes no VMs: {worded(host.faults)}" if host.faults else ""
