"""Resizes in place. A host lists its VMs without sizes, so only its allocation shows one."""

from dataclasses import replace

from moorage.engine.state import State
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.request import Intent
from moorage.model.resources import NOTHING, Resources
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.transaction import Transaction


def follow_allocation(tx: Transaction, before: Host, after: Host) -> None:
    """Note the size at which the host's new allocation counts each VM that is being resized."""
    index, name = tx.state.index, after.name
    resizing = {
        hold.instance: hold.size
        for hold in index.reservations_on[name].values()
        if isinstance(hold, Hold) and hold.intent == Intent.RESIZE and name in hold.previous_hosts
    }
    resized = index.resized_on[name]
    for done in [resized[one] for one in sorted(resized) if one not in resizing]:
        _counted_at(tx, done, None)
    if not resizing:
        return
    # The host may show a resize before Nova reports it. The growth must not be charged twice then.
    unexplained = _change_of_stayers(tx.state, before, after)
    for instance, size in sorted(resizing.items()):
        vm = index.vms_on[name].get(instance)
        if vm is None or vm.host != name or vm.size is None or unexplained is None:
            continue
        growth = size.beyond(vm.size_in_allocation or vm.size)
        if growth != NOTHING and unexplained.at_least(NOTHING).covers(growth):
            unexplained = unexplained.minus(growth)
            _counted_at(tx, vm, size)
        elif not unexplained.covers(NOTHING) or growth != NOTHING:
            _counted_at(tx, vm, None)


def _counted_at(tx: Transaction, vm: Vm, size: Resources | None) -> None:
    if vm.size_in_allocation != size:
        fire(tx, Trigger.LISTED, vm.name, put=[replace(vm, size_in_allocation=size)])


def _change_of_stayers(state: State, before: Host, after: Host) -> Resources | None:
    """The change in allocation, less the VMs that came or went. None if one came unmeasured."""
    change = after.allocation.minus(before.allocation)
    for instance in before.instances ^ after.instances:
        known = [*state.index.holds_of[instance].values(), state.vms.get(instance)]
        size = next((one.size for one in known if one and one.size), None)
        if instance in before.instances:
            change = change.plus(size or NOTHING)
        elif size is None:
            return None
        else:
            change = change.minus(size)
    return change
