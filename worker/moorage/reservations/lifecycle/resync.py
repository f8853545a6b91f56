"""Comparing the ledger with the inventory and the time.

Every rule looks at the state, and not at what just changed. So the next pass repairs what a lost
event or a dead leader left behind, and a second pass changes nothing.
"""

from dataclasses import replace

from moorage.engine.state import State
from moorage.model.events import Landed
from moorage.model.ledger.vm import Vm
from moorage.model.policy import DAY
from moorage.reservations.lifecycle.holds import holds_of
from moorage.reservations.lifecycle.landing import land
from moorage.reservations.lifecycle.phases import deleted_at
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.lifecycle.vm_events import off_host
from moorage.reservations.transaction import Transaction


def tracked_instances(state: State) -> list[str]:
    """Every VM that has a hold or a record."""
    return [*state.index.holds_of.buckets, *state.vms]


def reconcile(tx: Transaction, instance: str) -> None:
    if tx.state.index.holds_of[instance]:
        _reconcile_holds(tx, instance)
    if vm := tx.state.vms.get(instance):
        _reconcile_record(tx, vm)


def _reconcile_holds(tx: Transaction, instance: str) -> None:
    state = tx.state
    holds = holds_of(state, instance)
    if deleted_at(tx, instance) is not None:
        fire(tx, Trigger.EXPIRED, instance, end=holds)  # A deleted VM's holds expire at once.
        return
    for hold in holds:
        host = hold.target_host
        if state.is_listed(instance, host) and all(host not in h.previous_hosts for h in holds):
            land(tx, Landed(instance, host), from_inventory=True)
            return
    if expired := [hold for hold in holds if hold.expired(tx.now)]:
        fire(tx, Trigger.EXPIRED, instance, end=expired)
    if _inventory_readable(state):
        gone = [
            hold
            for hold in holds_of(state, instance)
            if not hold.outside_inventory and not any(map(state.expects, hold.hosts))
        ]
        if gone:
            fire(tx, Trigger.HOST_GONE, instance, end=gone)


def _reconcile_record(tx: Transaction, vm: Vm) -> None:
    state = tx.state
    listed_on = state.index.listed_on.get(vm.name, ())
    if (
        vm.listed_by_host
        and vm.host in listed_on
        and vm.source is None
        and vm.size_in_allocation is None
    ):
        return
    if not listed_on and vm.host in state.absent_hosts:
        return
    record = _as_listed(tx, vm, listed_on)
    if record is None:
        fire(tx, Trigger.UNLISTED, vm.name, put=[off_host(vm, tx.now)])
    elif not record.host and tx.now - (vm.since or 0) > DAY:
        fire(tx, Trigger.FORGOTTEN, vm.name)
    elif record != vm:
        fire(tx, Trigger.LISTED, vm.name, put=[record])


def _as_listed(tx: Transaction, vm: Vm, listed_on: tuple[str, ...]) -> Vm | None:
    """The record, corrected by the inventory. None if the VM is no longer on its host."""
    overdue = _last_live_read(tx.state) - (vm.since or 0) > tx.state.policy.landed_grace_seconds
    vm = _with_source_checked(vm, listed_on, overdue=overdue)
    if vm.host in listed_on:
        counted = None if overdue else vm.size_in_allocation
        claim = vm.claim.of_topology() if vm.claim and counted is None else vm.claim
        return replace(
            vm, listed_by_host=True, previous_hosts=(), size_in_allocation=counted, claim=claim
        )
    # Until its host has listed the VM, or is overdue, the inventory may just be lagging.
    is_gone = vm.listed_by_host or overdue
    elsewhere = [
        host
        for host in listed_on
        if host not in vm.hosts and (is_gone or host not in vm.previous_hosts)
    ]
    if elsewhere:
        return replace(off_host(vm, tx.now), host=elsewhere[0], listed_by_host=True)
    if is_gone and vm.source and vm.source.host in listed_on:
        host, size = vm.source.host, vm.source.size
        return replace(off_host(vm, tx.now), host=host, size=size, listed_by_host=True)
    return None if is_gone and vm.host else vm


def _with_source_checked(vm: Vm, listed_on: tuple[str, ...], *, overdue: bool) -> Vm:
    if vm.source is None:
        return vm
    if vm.source.host in listed_on:
        return replace(vm, source=vm.source._replace(listed_by_host=True))
    return replace(vm, source=None) if vm.source.listed_by_host or overdue else vm


def _inventory_readable(state: State) -> bool:
    return all(
        source.observed_at is not None and source.failing_since is None
        for source in state.sources.values()
        if source.inventory
    )


def _last_live_read(state: State) -> float:
    """When the live sources were last read. A file that omits a VM proves nothing."""
    live = [source for source in state.sources.values() if source.live and source.inventory]
    if not live or not _inventory_readable(state):
        return 0
    return min(source.read_at or 0 for source in live)
