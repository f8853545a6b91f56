"""Comparing the ledger with the inventory and the time.

Every rule looks at the state and not at what just changed. So a lost event, or a lock holder
that died half-way, is mended by the next pass, and a second pass changes nothing.
"""

from dataclasses import replace

from moorage.engine.state import State
from moorage.model.events import Landed
from moorage.model.ledger.vm import Vm
from moorage.model.policy import DAY
from moorage.reservations.lifecycle.holds import holds_of, release, release_unconfirmed
from moorage.reservations.lifecycle.landing import land
from moorage.reservations.lifecycle.vm_events import deleted_at, off_host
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
        release(tx, holds, "vm_deleted")
        return
    for hold in holds:
        host = hold.target_host
        if state.is_listed(instance, host) and all(host not in h.previous_hosts for h in holds):
            land(tx, Landed(instance, host), from_inventory=True)
            return
    release_unconfirmed(tx, [hold for hold in holds if hold.expired(tx.now)], "expired")
    if _inventory_readable(state):
        gone = [
            hold
            for hold in holds_of(state, instance)
            if not hold.outside_inventory and state.hosts.keys().isdisjoint(hold.hosts)
        ]
        release_unconfirmed(tx, gone, "host_gone")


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
    age = tx.now - (vm.since or 0)
    overdue = _silent_until(state) - (vm.since or 0) > state.policy.landed_grace_seconds
    vm = _with_source_checked(vm, listed_on, overdue=overdue)
    elsewhere = [host for host in listed_on if host not in vm.hosts]
    if not (vm.listed_by_host or overdue):
        elsewhere = [host for host in elsewhere if host not in vm.previous_hosts]

    if vm.host in listed_on:
        size_in_allocation = None if overdue else vm.size_in_allocation
        tx.put(
            replace(
                vm, listed_by_host=True, previous_hosts=(), size_in_allocation=size_in_allocation
            ),
            "listed",
        )
    elif elsewhere:
        tx.put(replace(off_host(vm, tx.now), host=elsewhere[0], listed_by_host=True), "listed")
    elif vm.source and vm.source.host in listed_on and (vm.listed_by_host or overdue):
        back = replace(
            off_host(vm, tx.now), host=vm.source.host, size=vm.source.size, listed_by_host=True
        )
        tx.put(back, "listed")
    elif vm.host and (vm.listed_by_host or overdue):
        tx.put(off_host(vm, tx.now), "unlisted")
    elif not vm.host and age > DAY:
        tx.delete(vm, "forgotten")
    else:
        tx.put(vm, "listed")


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


def _silent_until(state: State) -> float:
    """How recently the cloud was seen. Only a live source's silence about a VM means anything."""
    live = [source for source in state.sources.values() if source.live and source.inventory]
    if not live or not _inventory_readable(state):
        return 0
    return min(source.read_at or 0 for source in live)
