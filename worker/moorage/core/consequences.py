"""What a step's changes mean for slots, failover cover and usage. They commit together."""

from collections.abc import Iterable

from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change
from moorage.reservations.commitments.occupancy import follow_vm
from moorage.reservations.failover.membership import follow_member
from moorage.reservations.running import location
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import count_changes


def follow_changes(tx: Transaction) -> None:
    """`step` calls this once, after the message's own changes."""
    in_slots = tx.state.index.slots_of_vm.buckets
    for change in tx.changes:
        # Most steps only take or end the hold of a VM that is in no slot.
        subject = (change.before or change.after) if isinstance(change, Change) else None
        if not isinstance(subject, Hold) or subject.instance in in_slots:
            _follow_holds_and_records(tx)  # First, because it knows which holds have just ended.
            break
    if tx.resynced:
        follow_instances(tx, tx.resynced)


def _follow_holds_and_records(tx: Transaction) -> None:
    state = tx.state
    in_slots, covered = state.index.slots_of_vm.buckets, state.index.failovers_of_vm.buckets
    billed = state.commitments or state.quotas
    if not (in_slots or covered or billed):
        return
    changes = [change for change in tx.changes if isinstance(change, Change)]
    vms = [vm for before, after, _ in changes if isinstance(vm := after or before, Vm)]
    ended: dict[str, list[Hold]] = {vm.name: [] for vm in vms}
    for before, after, _ in changes:
        if isinstance(before, Hold) and after is None:
            ended.setdefault(before.instance, []).append(before)
    moved = {vm.name for vm in vms if vm.host}
    for instance, holds in ended.items():
        if instance in in_slots:
            follow_vm(tx, instance, {host for hold in holds for host in hold.hosts})
        if instance in covered and instance in moved:
            follow_member(tx, instance, holds)
    if billed and vms:
        count_changes(tx, changes)


def follow_instances(tx: Transaction, instances: Iterable[str]) -> None:
    """Check VMs that a host may have begun or ceased to list."""
    index = tx.state.index
    in_slots, covered = index.slots_of_vm.buckets, index.failovers_of_vm.buckets
    for instance in instances if in_slots or covered else ():
        if instance in in_slots:
            follow_vm(tx, instance)
        # A VM on no host may be between two hosts. The failover cycle deals with it later.
        if instance in covered and location(tx.state, instance):
            follow_member(tx, instance, ())
