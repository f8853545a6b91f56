"""What each event does to the state."""

from collections.abc import Sequence
from dataclasses import replace

from moorage.core.consequences import follow_changes, follow_instances
from moorage.core.objects import affected_instances, put_object, scope_mismatch
from moorage.core.proposals import apply_proposal
from moorage.engine.objects.free import free
from moorage.engine.wording import worded
from moorage.model.errors import InvalidInputError
from moorage.model.events import Event, Noted, ObjectApplied, ObjectDeleted, ServiceChanged
from moorage.model.inventory.host import Host, ServiceReport
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import Reservation
from moorage.model.objects import Object
from moorage.model.proposals import Proposal
from moorage.model.resources import NOTHING
from moorage.model.text import shortfall_text
from moorage.reservations.commitments.changes import apply_commitment, delete_commitment
from moorage.reservations.lifecycle.holds import release
from moorage.reservations.lifecycle.pod_holds import expired_pod_holds
from moorage.reservations.lifecycle.resync import reconcile
from moorage.reservations.lifecycle.vm_events import apply_vm_event
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import recount


def apply_event(tx: Transaction, event: Event) -> str:
    """Returns what was done, in words. Raises InvalidInputError to reject the event."""
    if isinstance(event, ObjectApplied):
        return _apply_object(tx, event.obj)
    if isinstance(event, ObjectDeleted):
        return _delete_object(tx, event)
    if isinstance(event, ServiceChanged):
        return _change_service(tx, event)
    if isinstance(event, Proposal):
        return apply_proposal(tx, event)
    if isinstance(event, Noted):
        return f"{event.event_type} changes nothing in the ledger."
    text = apply_vm_event(tx, event)
    follow_changes(tx)
    return text


def resync(tx: Transaction, instances: Sequence[str]) -> None:
    for instance in instances:
        reconcile(tx, instance)
    if expired := expired_pod_holds(tx.state, tx.now):
        named = set(instances)
        release(tx, [hold for hold in expired if hold.instance in named], "expired")
    follow_changes(tx)  # First, as it knows which holds have just ended.
    follow_instances(tx, instances)


def _apply_object(tx: Transaction, obj: Object) -> str:
    state = tx.state
    if isinstance(obj, Commitment):
        return apply_commitment(tx, obj)
    if isinstance(obj, Host) and (mismatch := scope_mismatch(state, obj)):
        raise InvalidInputError(mismatch, "object", "metadata", "labels")
    affected = affected_instances(state, state.get(obj.kind, obj.name), obj)
    try:
        put_object(tx, obj, "event")
    except InvalidInputError as invalid:
        raise invalid.under("object", "spec") from None
    resync(tx, affected)
    if isinstance(obj, Quota) and not (obj.total_usage or obj.payg_usage):
        recount(tx, obj.project)
    text = f"Applied {obj.kind} {obj.name}."
    for name in obj.hosts if isinstance(obj, Reservation) else ():
        room = free(state, state.hosts[name]) if name in state.hosts else None
        if room is not None and not room.covers(NOTHING):
            text += f" {name} is now oversubscribed by {shortfall_text(NOTHING.beyond(room))}."
    return text


def _delete_object(tx: Transaction, event: ObjectDeleted) -> str:
    obj = tx.state.get(event.kind, event.name)
    if obj is None:
        return f"There is no {event.kind} {event.name}, so nothing was deleted."
    if isinstance(obj, Commitment):
        delete_commitment(tx, obj)
        recount(tx, obj.terms.project)
    affected = affected_instances(tx.state, obj, None)
    tx.delete(obj, "event")
    resync(tx, affected)
    return f"Deleted {event.kind} {event.name}."


def _change_service(tx: Transaction, event: ServiceChanged) -> str:
    host = tx.state.hosts.get(event.host)
    if host is None:
        return f"Ignored: host {event.host} is not in the inventory."
    at = tx.now if event.at is None else event.at
    if host.service and at < host.service.at:
        return f"Ignored: a newer event about {event.host} has been applied."
    host = replace(host, service=ServiceReport(event.disabled, event.forced_down, at))
    tx.put(host, "event")
    if faults := host.faults:
        return f"{host.name} takes no VMs: {worded(faults)}."
    return f"{host.name} takes VMs."
