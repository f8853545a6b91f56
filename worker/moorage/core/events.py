"""What each event does to the state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from moorage.core.objects import (
    affected_instances,
    delete_object,
    is_outdated,
    put_object,
    scope_mismatch,
)
from moorage.core.proposals import PROPOSAL_HANDLERS
from moorage.engine.objects.free import free
from moorage.engine.wording import worded
from moorage.model.clocks import is_overtaken
from moorage.model.decision import Cause, Effect
from moorage.model.errors import InvalidInputError
from moorage.model.events import (
    Claimed,
    DeadLettersPurged,
    Deleted,
    Landed,
    Left,
    Noted,
    ObjectApplied,
    ObjectDeleted,
    Released,
    ServiceChanged,
)
from moorage.model.inventory.host import Host, ServiceReport
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import HoldEnd, Reservation
from moorage.model.objects import needs_format_2
from moorage.model.resources import NOTHING
from moorage.model.text import count_text, list_text, shortfall_text
from moorage.reservations.absences import follow_hosts, give_up_hosts, overdue_hosts
from moorage.reservations.commitments.changes import apply_commitment, delete_commitment
from moorage.reservations.lifecycle.claims import on_claimed
from moorage.reservations.lifecycle.pod_holds import end_pod_holds, expired_pod_holds
from moorage.reservations.lifecycle.resync import reconcile
from moorage.reservations.lifecycle.vm_events import on_deleted, on_landed, on_left, on_released
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import recount


def resync(tx: Transaction, instances: Sequence[str]) -> None:
    if overdue := overdue_hosts(tx.state, tx.now):
        instances = [*instances, *give_up_hosts(tx, overdue)]
    for instance in instances:
        reconcile(tx, instance)
    if expired := expired_pod_holds(tx.state, tx.now):
        named = set(instances)
        end_pod_holds(tx, [hold for hold in expired if hold.instance in named], HoldEnd.EXPIRED)
    tx.resynced += instances


def _apply_object(tx: Transaction, event: ObjectApplied) -> Effect:
    state, obj = tx.state, event.obj
    if isinstance(obj, Commitment):
        return Effect(apply_commitment(tx, obj))
    if isinstance(obj, Host) and (mismatch := scope_mismatch(state, obj)):
        raise InvalidInputError(mismatch, "object", "metadata", "labels")
    if state.policy.format_version < 2 and needs_format_2(obj):
        return Effect("Ignored: the workers' format version is 1.", Cause.IRRELEVANT)
    if isinstance(obj, Topology) and is_outdated(tx, obj):
        return Effect(f"Ignored: a newer topology of {obj.name} is known.", Cause.OUTDATED)
    affected = affected_instances(state, state.get(obj.kind, obj.name), obj)
    try:
        put_object(tx, obj, "event")
    except InvalidInputError as invalid:
        raise invalid.under("object", "spec") from None
    follow_hosts(tx)
    resync(tx, affected)
    if isinstance(obj, Quota) and not (obj.total_usage or obj.payg_usage):
        recount(tx, obj.project)
    text = f"Applied {obj.kind} {obj.name}."
    for name in obj.hosts if isinstance(obj, Reservation) else ():
        room = free(state, state.hosts[name]) if name in state.hosts else None
        if room is not None and not room.covers(NOTHING):
            text += f" {name} is now oversubscribed by {shortfall_text(NOTHING.beyond(room))}."
    return Effect(text)


def _delete_object(tx: Transaction, event: ObjectDeleted) -> Effect:
    obj = tx.state.get(event.kind, event.name)
    if event.kind == Host.kind and event.name in tx.state.absent_hosts:
        resync(tx, give_up_hosts(tx, [event.name]))
        return Effect(f"{event.name} was missing, and is no longer expected back.")
    if obj is None:
        text = f"There is no {event.kind} {event.name}, so nothing was deleted."
        return Effect(text, Cause.NOT_FOUND)
    if isinstance(obj, Commitment):
        delete_commitment(tx, obj)
        recount(tx, obj.terms.project)
    affected = affected_instances(tx.state, obj, None)
    delete_object(tx, obj, "event")
    resync(tx, affected)
    return Effect(f"Deleted {event.kind} {event.name}.")


def _change_service(tx: Transaction, event: ServiceChanged) -> Effect:
    host = tx.state.hosts.get(event.host)
    if host is None:
        return Effect(f"Ignored: host {event.host} is not in the inventory.", Cause.NOT_FOUND)
    at = tx.now if event.at is None else event.at
    if host.service and is_overtaken(at, host.service.at, tx.now):
        text = f"Ignored: a newer event about {event.host} has been applied."
        return Effect(text, Cause.OUTDATED)
    host = replace(host, service=ServiceReport(event.disabled, event.forced_down, at))
    tx.put(host, "event")
    if faults := host.faults:
        return Effect(f"{host.name} takes no VMs: {worded(faults)}.")
    return Effect(f"{host.name} takes VMs.")


def _note(_: Transaction, event: Noted) -> Effect:
    return Effect(f"{event.event_type} changes nothing in the ledger.", Cause.IRRELEVANT)


def _note_purge(_: Transaction, event: DeadLettersPurged) -> Effect:
    text = f"Purged {count_text(len(event.ids), 'dead letter')}: {list_text(event.ids)}."
    return Effect(text, Cause.IRRELEVANT)


# A handler rejects its event by raising InvalidInputError or DeclinedError.
EVENT_HANDLERS: Mapping[type, Callable[[Transaction, Any], Effect]] = {
    Landed: on_landed,
    Left: on_left,
    Deleted: on_deleted,
    Claimed: on_claimed,
    Released: on_released,
    ServiceChanged: _change_service,
    ObjectApplied: _apply_object,
    ObjectDeleted: _delete_object,
    Noted: _note,
    DeadLettersPurged: _note_purge,
    **PROPOSAL_HANDLERS,
}
