"""Assigns VMs to slots and removes them again."""

from collections.abc import Collection
from dataclasses import replace

from moorage.engine.objects.free import fits, free
from moorage.engine.state import State
from moorage.model.decision import Decision, Outcome
from moorage.model.ledger.reservation import Assignment, Slot
from moorage.model.request import INTERNAL, Intent, Request
from moorage.model.resources import NOTHING, Amount, Resources
from moorage.reservations.running import location
from moorage.reservations.transaction import Transaction


def enter_slot(tx: Transaction, request: Request, host: str) -> None:
    """Assign a newly placed VM to the best slot on its host, as pending."""
    state, options, group = tx.state, request.options, request.demand.hardware_version
    untracked = options.read_only or options.shadow or options.skip_committed_resource_tracking
    if untracked or options.loosens_capacity or not state.policy.slot_tracking:
        return
    if request.intent in INTERNAL or request.intent == Intent.REBUILD or host not in state.hosts:
        return
    slot = _best_slot(state, request.instance, (request.project, group), host, request.demand.size)
    if slot is None:
        return
    if slot.commitment and not unused(state, request.project, group, slot.zone, tx.now):
        # The commitments are used up, but the filter still let the VM use the slot. If the VM only
        # fits with the slot's room, it must be assigned to the slot.
        room = free(state, state.hosts[host])
        if room is None or room.covers(NOTHING):
            return
    assigned = {**slot.assigned, request.instance: Assignment(request.demand.size, tx.now)}
    tx.put(replace(slot, assigned=assigned), "vm_placed")


def follow_vm(tx: Transaction, instance: str, given_up: Collection[str] = ()) -> None:
    """Update a VM's slots to match its location. `given_up` lists the hosts of its ended holds."""
    state = tx.state
    running = state.hosts_running(instance)
    holds = state.index.holds_of[instance].values()
    held = {host for hold in holds if not hold.expired(tx.now) for host in hold.hosts}
    slots = [slot for _, slot in sorted(state.index.slots_of_vm[instance].items())]
    # Handle pending slots first. Otherwise a confirmed slot could follow the VM to a host where
    # another slot has already taken it.
    for slot in sorted(slots, key=lambda slot: slot.is_confirmed(instance)):
        here, since = _host_of(slot), slot.assigned[instance].since
        if here in running and (slot.is_confirmed(instance) or here not in held):
            tx.put(_with_confirmed(state, slot, instance, slot.assigned[instance]), "vm_seen")
        elif slot.is_confirmed(instance):
            if running:
                _follow_move(tx, slot, instance)
            elif not held and here not in state.absent_hosts:
                tx.put(_without(slot, instance), "vm_gone")
        elif here in held:
            continue
        elif here in given_up:
            tx.put(_without(slot, instance), "hold_ended")
            _take_at_alternate(tx, slot, instance)
        elif since is None or since + state.policy.allocation_grace_period < tx.now:
            tx.put(_without(slot, instance), "vm_never_came")


def unused(state: State, project: str, group: str, zone: str, now: float) -> Amount | None:
    """The unused memory of the project's active commitments, or None if it has none."""
    active = [
        one
        for one in state.index.commitments_of[project].values()
        if (one.terms.resource_type, one.terms.group) == ("memory", group)
        and zone in {"", one.terms.zone}
        and one.terms.active(now)
        and not one.void
    ]
    return max(sum(one.terms.amount - one.used.memory for one in active), 0) if active else None


def classify(state: State, request: Request, decision: Decision, now: float) -> str:
    """Classify how a decision for a grouped flavor used the project's commitments."""
    group = request.demand.hardware_version
    if group not in state.index.flavors_in_group.buckets or request.intent in INTERNAL:
        return ""
    if decision.outcome not in {Outcome.PLACED, Outcome.NO_HOST}:
        return ""
    if not state.index.commitments_of[request.project]:
        return "no_cr"
    first = state.hosts.get(decision.host or "")
    left = unused(state, request.project, group, first.zone if first else request.zone, now)
    if not left:
        return "no_cr" if left is None or decision.hosts else "cr_exhausted"
    rooms = state.index.slot_room.get((request.project, group), ())
    if decision.hosts:
        with_room = {host for host, _, room in rooms if room > 0}
        return "slot_missed" if with_room.isdisjoint(decision.hosts) else "slot_used"
    offered = set(request.hosts) if request.limited else state.hosts
    for name, zone, room in rooms:
        host = state.hosts.get(name)
        if host and room > 0 and name in offered and request.zone in {"", zone}:
            spare = free(state, host)
            if spare is not None and room + spare.memory >= request.demand.size.memory:
                return "slot_blocked"
    return "slot_exhausted"


def _best_slot(
    state: State, instance: str, owner: tuple[str, str], host: str, size: Resources
) -> Slot | None:
    slots = [
        slot
        for slot in state.index.reservations_on[host].values()
        if isinstance(slot, Slot) and slot.ready and (slot.project, slot.group) == owner
    ]
    if any(instance in slot.assigned for slot in slots):
        return None
    rooms = [(slot.remaining.memory, slot) for slot in slots]
    ranked = [(-min(room, size.memory), room, slot.name, slot) for room, slot in rooms if room > 0]
    return min(ranked)[-1] if ranked else None


def _take_at_alternate(tx: Transaction, intended: Slot, instance: str) -> None:
    """Assign the VM to a slot on the alternate host, if Nova built it there."""
    assignment, host = intended.assigned[instance], location(tx.state, instance)
    vm = tx.state.vms.get(instance)
    if vm is None or vm.host != host or vm.since != tx.now:
        return
    if slot := _best_slot(
        tx.state, instance, (intended.project, intended.group), host, assignment.size
    ):
        tx.put(_with_confirmed(tx.state, slot, instance, assignment), "vm_seen")


def _follow_move(tx: Transaction, slot: Slot, instance: str) -> None:
    state = tx.state
    host = state.hosts.get(location(state, instance))
    alone = len(slot.assigned) == len(state.index.slots_of_vm[instance]) == 1
    if host and alone and slot.zone in {"", host.zone}:
        moved = replace(slot, target_host=host.name, host=host.name)
        moved = _with_confirmed(state, moved, instance, slot.assigned[instance])
        if fits(state, host, moved.size.beyond(moved.fill()[0])):
            tx.put(moved, "vm_moved")
            return
    tx.put(_without(slot, instance), "vm_moved")


def _host_of(slot: Slot) -> str:
    return slot.host or slot.target_host


def _with_confirmed(state: State, slot: Slot, instance: str, assignment: Assignment) -> Slot:
    """Confirm the VM in the slot at its current size, which a resize may have changed."""
    here, vm = _host_of(slot), state.vms.get(instance)
    if vm and vm.host == here and vm.size:
        assignment = assignment._replace(size=vm.size)
    if slot.assigned.get(instance) == assignment and slot.seen_on.get(instance) == here:
        return slot
    assigned, seen_on = {**slot.assigned, instance: assignment}, {**slot.seen_on, instance: here}
    return replace(slot, assigned=assigned, seen_on=seen_on)


def _without(slot: Slot, instance: str) -> Slot:
    assigned = {vm: one for vm, one in slot.assigned.items() if vm != instance}
    seen_on = {vm: host for vm, host in slot.seen_on.items() if vm != instance}
    return replace(slot, assigned=assigned, seen_on=seen_on)
