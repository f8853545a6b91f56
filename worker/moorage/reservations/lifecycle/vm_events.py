"""What each event about a VM does to the ledger."""

from dataclasses import replace

from moorage.model.events import Arrival, Deleted, Landed, Left, Released, VmEvent
from moorage.model.inventory.cluster import PodHold
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.policy import DAY
from moorage.model.text import count_text, rfc3339
from moorage.reservations.lifecycle.holds import holds_of, release, release_unconfirmed
from moorage.reservations.lifecycle.landing import land
from moorage.reservations.transaction import Transaction

_ARRIVAL_LEAD_SECONDS = 60


def deleted_at(tx: Transaction, instance: str) -> float | None:
    at = tx.state.tombstones.get(instance)
    return at if at is not None and tx.now - at <= DAY else None


def apply_vm_event(tx: Transaction, event: VmEvent) -> str:
    """Returns what was done, in words."""
    state, instance = tx.state, event.instance
    if isinstance(event, Deleted):
        return _delete(tx, instance)
    if isinstance(event, Released):
        return _release(tx, event)
    if (at := deleted_at(tx, instance)) is not None:
        return f"Ignored: {instance} was deleted at {rfc3339(at)}."
    vm = state.vms.get(instance)
    if vm and vm.reported_at is not None and event.at is not None and event.at < vm.reported_at:
        return f"Ignored: a newer event about {instance} has been applied."
    if isinstance(event, Left):
        return _leave_host(tx, event) if event.host else _shelve(tx, event)
    if event.host and event.host not in state.hosts and not vm and not holds_of(state, instance):
        return f"Ignored: neither {instance} nor host {event.host} is known in this scope."
    return land(tx, event)


def _delete(tx: Transaction, instance: str) -> str:
    holds, vm = holds_of(tx.state, instance), tx.state.vms.get(instance)
    release(tx, holds, "vm_deleted")
    if vm:
        tx.delete(vm, "vm_deleted")
    tx.state.tombstones[instance] = tx.now
    if listed := tx.state.index.listed_on.get(instance):
        return f"{instance} is deleted. Its room comes back when {listed[0]} stops listing it."
    if holds or (vm and vm.host):
        return f"{instance} is deleted, and its room is free."
    return f"{instance} is deleted. It held no room."


def _release(tx: Transaction, event: Released) -> str:
    def is_meant(hold: Hold | PodHold) -> bool:
        on_host = event.host in {"", hold.target_host, *hold.hosts}
        return on_host and (not event.request_id or hold.request_id in {"", event.request_id})

    of_vm = list(filter(is_meant, holds_of(tx.state, event.instance)))
    if event.may_still_land:
        release_unconfirmed(tx, of_vm, "failed")
    of_pods = (hold for _, hold in sorted(tx.state.index.pod_holds_of[event.instance].items()))
    holds = [*of_vm, *filter(is_meant, of_pods)]
    release(tx, holds, "released")
    if not holds:
        return f"{event.instance} has no such hold."
    return f"Released {count_text(len(holds), 'hold')} of {event.instance}."


def _leave_host(tx: Transaction, event: Left) -> str:
    vm, holds = tx.state.vms.get(event.instance), holds_of(tx.state, event.instance)
    if vm and vm.source and vm.source.host == event.host:
        tx.put(replace(vm, source=None), "source_freed")
        return f"{event.instance} has left {event.host}."
    # The news of its arrival is late or lost, and the hold says where it was going.
    was_there = vm is None or vm.host in {"", event.host}
    if (
        was_there
        and len(holds) == 1
        and event.host in set(holds[0].previous_hosts) - {*holds[0].hosts}
    ):
        arrival = Landed(event.instance, holds[0].target_host, Arrival.RUNNING)
        return land(tx, replace(arrival, at=_start_of_move(vm, event)))
    if vm and vm.host == event.host:
        tx.put(replace(off_host(vm, tx.now), reported_at=_start_of_move(vm, event)), "left")
    return f"{event.instance} has left {event.host}."


def _start_of_move(vm: Vm | None, event: Left) -> float | None:
    """Newer than what we knew, but older than the news of the arrival, which may yet come."""
    known = vm.reported_at if vm else None
    if event.at is None:
        return known
    return round(max(event.at - _ARRIVAL_LEAD_SECONDS, (known or 0) + 1e-6), 6)


def _shelve(tx: Transaction, event: Left) -> str:
    vm = tx.state.vms.get(event.instance) or Vm(event.instance)
    reported_at = vm.reported_at if event.at is None else event.at
    tx.put(replace(off_host(vm, tx.now), reported_at=reported_at), "left")
    return f"{event.instance} is on no host now."


def off_host(vm: Vm, now: float) -> Vm:
    return replace(
        vm,
        host="",
        since=now,
        listed_by_host=False,
        previous_hosts=(),
        source=None,
        size_in_allocation=None,
    )
