"""The slots and failover reservations that must leave drained hosts."""

from collections.abc import Collection
from dataclasses import replace

from moorage.core.moves.occupants import Occupant
from moorage.engine.state import State
from moorage.model.analysis.moves import Question
from moorage.model.ledger.reservation import Failover, Slot
from moorage.model.ledger.vm import Vm
from moorage.model.request import Intent, Options, Request
from moorage.model.resources import Resources
from moorage.reservations.failover.sharing import hosts_failing_with
from moorage.reservations.running import profile_of


def without_movers(slot: Slot, block: Resources, moving: Collection[str]) -> Resources:
    """A slot also blocks for the VMs that are held in it, and those take their room along."""
    for instance, assignment in slot.assigned.items():
        if instance in moving and slot.is_pending(instance):
            block = block.beyond(assignment.size)
    return block


def as_occupant(
    state: State, reservation: Slot | Failover, size: Resources, source: str, question: Question
) -> Occupant:
    """`size` is what it still blocks, as a slot's VMs move by themselves."""
    slot = reservation if isinstance(reservation, Slot) else None
    protected = reservation.protected if isinstance(reservation, Failover) else ()
    # A failover reservation needs what its largest VM does.
    members = [state.vms[name] for name in sorted(protected) if name in state.vms]
    like = max(members, key=lambda vm: vm.size.memory if vm.size else 0, default=Vm(""))
    profile = profile_of(state, Vm("", flavor=slot.flavor) if slot else like, size)
    request = Request.of(
        reservation.name,
        replace(profile, hints=()),
        project=slot.project if slot else "",
        # A commitment stays in its zone, even if VMs may leave it.
        zone=reservation.zone or state.hosts[source].zone,
        intent=Intent.RESERVE_FOR_COMMITTED_RESOURCE if slot else Intent.RESERVE_FOR_FAILOVER,
        source_host=source,
        ignore_hosts=hosts_failing_with(
            state, [host for vm in protected for host in state.hosts_running(vm)]
        ),
        pipeline=question.pipeline
        or (state.pipeline_for(state.policy.slot_pipeline(slot.group)) if slot else ""),
        options=Options(max_candidates=1),
    )
    return Occupant(request, size, commitment=slot.commitment if slot else "")
