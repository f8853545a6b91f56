"""How Nova's word corrects the rule of what is free, for a host that a vetted request offers.

Placement has just found room on that host, and our inventory is seconds old. But Placement sees
neither reservations nor the holds that Nova has yet to claim.
"""

from moorage.engine.objects.free import CapacityView, blocks, held, may_use
from moorage.engine.objects.store import ObjectStore
from moorage.model.ledger.reservation import Hold, Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.request import Request
from moorage.model.resources import NOTHING, Resources


def with_novas_word(
    objects: ObjectStore, name: str, ours: Resources | None, view: CapacityView
) -> Resources | None:
    """What is free on the host, given `ours`, which is what the inventory leaves free."""
    request = view.vetted
    if request is None or name not in request.weights:
        return ours
    reported, size = request.nova.free_on(name), request.demand.size
    theirs, is_reserved = reported.at_least(size) if reported else size, False
    for one, block in blocks(objects, name, view):
        if not isinstance(one, Hold):
            # The room that Placement has free may be that of a VM which has just left a slot.
            most = block if may_use(one, view) else block.at_least(one.size)
            theirs, is_reserved = theirs.minus(most), is_reserved or most != NOTHING
        elif is_unknown_to_nova(one, request):
            theirs = theirs.minus(block)
    if request.nova.checked_at is not None:
        for vm in objects.index.vms_on[name].values():
            if vm.size and is_unknown_to_nova(vm, request):
                theirs = theirs.minus(vm.size)
    if ours is None:
        return theirs
    if is_reserved and reported:  # Placement's claim protects running VMs, but no reservation.
        ours = ours.minus(_unseen(objects, name, reported, view))
    return ours.at_least(theirs)


def is_unknown_to_nova(one: Reservation | Vm, request: Request) -> bool:
    """Whether the figures that Placement gave for this request leave it out."""
    if isinstance(one, Vm):
        is_dated = request.nova.checked_at is not None and one.name != request.instance
        return is_dated and not _is_counted(one.since or 0, request)
    return not (isinstance(one, Hold) and _is_counted(one.claimed_at, request))


def _is_counted(claimed_at: float | None, request: Request) -> bool:
    """Whether Placement's figures include a claim that was made by that time."""
    checked_at = request.nova.checked_at
    return claimed_at is not None and checked_at is not None and claimed_at <= checked_at


def _unseen(objects: ObjectStore, name: str, reported: Resources, view: CapacityView) -> Resources:
    """What Placement counts on the host beyond our running VMs and holds."""
    host = objects.hosts[name]
    capacity = host.capacity.or_zero
    load = objects.running(host).plus(held(objects, name, view.hidden_holds))
    return capacity.minus(load).beyond(reported)
