"""VMs on a host that reports its usage but lists no VMs, as one from a CSV file does."""

from dataclasses import replace

from moorage.engine.state import State
from moorage.model.inventory.host import Host
from moorage.model.ledger.vm import Vm
from moorage.model.objects import key_of
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.lifecycle.vm_events import off_host
from moorage.reservations.transaction import Transaction


def follow_usage(tx: Transaction, before: Host, after: Host) -> None:
    """Note which landed VMs the host's new usage includes, so that they do not count twice."""
    state = tx.state
    growth, waiting = after.allocation.beyond(before.allocation), list[Vm]()
    rest = after.allocation  # What no VM explains yet.
    for vm in _reported_vms(state, after.name):
        if vm.size_in_allocation is None:
            waiting.append(vm)
        elif not after.allocation.covers(vm.size_in_allocation):
            # Its deletion was lost.
            fire(tx, Trigger.UNLISTED, vm.name, put=[off_host(vm, tx.now)])
        elif not vm.size_in_allocation.covers(vm.size_on(after.name)):
            waiting.append(vm)
    for vm in waiting:
        size, charge = vm.size_on(after.name), vm.charge(after.name, listed=False)
        # Others may have left meanwhile, so after a while the usage need not have grown.
        is_overdue = tx.now - (vm.since or 0) > state.policy.landed_grace_seconds
        unexplained = rest if is_overdue else growth
        # One resource is proof enough. A table may lack the other, or give what was measured.
        if any(0 < needed <= found for needed, found in zip(charge, unexplained, strict=True)):
            missing = charge.beyond(unexplained)
            rest, growth = rest.beyond(charge), growth.beyond(charge)
            counted = replace(vm, size_in_allocation=size.minus(missing))
            fire(tx, Trigger.LISTED, vm.name, put=[counted])


def _reported_vms(state: State, host: str) -> list[Vm]:
    """Oldest first. A fleet's own VirtualMachines are left out: they add to the usage."""
    vms = (
        vm
        for vm in state.index.vms_on[host].values()
        if vm.host == host and vm.size and vm.since is not None and not vm.listed_by_host
        if not any(key_of(vm) in listed for listed in state.digests.values())
    )
    return sorted(vms, key=lambda vm: (vm.since, vm.name))
