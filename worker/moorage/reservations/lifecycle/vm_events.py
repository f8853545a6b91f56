"""Which trigger each event about a VM amounts to, and the answer to it."""

from dataclasses import replace

from moorage.model.clocks import is_overtaken
from moorage.model.decision import Cause, Effect
from moorage.model.events import Arrival, Deleted, Ending, Landed, Left, Released
from moorage.model.inventory.cluster import PodHold
from moorage.model.ledger.reservation import Hold, HoldEnd
from moorage.model.ledger.vm import Vm
from moorage.model.text import count_text, list_text, rfc3339
from moorage.reservations.host_failures import count_failure
from moorage.reservations.lifecycle.holds import holds_of
from moorage.reservations.lifecycle.landing import land
from moorage.reservations.lifecycle.phases import deleted_at
from moorage.reservations.lifecycle.pod_holds import end_pod_holds
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.transaction import Transaction

_ARRIVAL_LEAD_SECONDS = 60
_ENDINGS = {
    Ending.NO_HOST: (Trigger.UNSCHEDULED, "nova-scheduler has failed the request"),
    Ending.CANCELLED: (Trigger.CANCELLED, "Nova no longer has the server"),
    Ending.ERROR: (Trigger.ERRORED, "Nova has put the server into ERROR"),
    Ending.IDLE: (Trigger.IDLE, "Nova no longer has a task for the server"),
}


def on_landed(tx: Transaction, event: Landed) -> Effect:
    state, instance = tx.state, event.instance
    if ignored := _too_late(tx, event):
        return ignored
    is_known = instance in state.vms or instance in state.index.holds_of.buckets
    if event.host and not state.expects(event.host) and not is_known:
        text = f"Ignored: neither {instance} nor host {event.host} is known in this scope."
        return Effect(text, Cause.NOT_FOUND)
    return Effect(land(tx, event))


def on_left(tx: Transaction, event: Left) -> Effect:
    if ignored := _too_late(tx, event):
        return ignored
    text = _leave_host(tx, event) if event.host else _shelve(tx, event)
    return Effect(text, Cause.UNCHANGED if event.instance in tx.state.vms else Cause.NOT_FOUND)


def on_deleted(tx: Transaction, event: Deleted) -> Effect:
    state, instance = tx.state, event.instance
    vm, was_held = state.vms.get(instance), instance in state.index.holds_of.buckets
    cause = Cause.NOT_FOUND if deleted_at(tx, instance) is None else Cause.VM_DELETED
    fire(tx, Trigger.DELETED, instance, end=holds_of(state, instance))
    if listed := state.index.listed_on.get(instance):
        text = f"{instance} is deleted. Its room comes back when {listed[0]} stops listing it."
    elif vm and vm.size_in_allocation:
        text = f"{instance} is deleted. Its room comes back when the usage of {vm.host} falls."
    elif was_held or (vm and vm.host):
        text = f"{instance} is deleted, and its room is free."
    else:
        text = f"{instance} is deleted. It held no room."
    return Effect(text, cause)


def on_released(tx: Transaction, event: Released) -> Effect:
    def is_meant(hold: Hold | PodHold) -> bool:
        on_host = event.host in {"", hold.target_host, *hold.hosts}
        return on_host and (not event.request_id or hold.request_id in {"", event.request_id})

    instance, because = event.instance, ""
    trigger = Trigger.FAILED if event.may_still_land else Trigger.RELEASED
    if event.ending:
        trigger, because = _ENDINGS[event.ending]
    if of_vm := list(filter(is_meant, holds_of(tx.state, instance))):
        fire(tx, trigger, instance, end=of_vm)
    pod_holds = sorted(tx.state.index.pod_holds_of[instance].items())
    of_pods = [hold for _, hold in pod_holds if is_meant(hold)]
    end_pod_holds(tx, of_pods, HoldEnd.RELEASED)
    failure = ""
    if event.host_failed and event.host in tx.state.hosts:
        count_failure(tx, event.host, event.at)
        failure = f"Nova reports a failure on {event.host}. "
    if count := len(of_vm) + len(of_pods):
        released = f"Released {count_text(count, 'hold')} of {instance}"
        return Effect(f"{failure}{released}{because and f', because {because}'}.")
    text = f"{failure}{instance} has no such hold."
    held_on = [hold.target_host for hold in holds_of(tx.state, instance)]
    if held_on and event.host and not tx.state.expects(event.host):
        text += f" There is no host {event.host}; it holds room on {list_text(held_on)}."
    return Effect(text, Cause.NOT_FOUND)


def _too_late(tx: Transaction, event: Landed | Left) -> Effect | None:
    """The answer to a report that the VM's deletion or a newer report has overtaken."""
    instance, vm = event.instance, tx.state.vms.get(event.instance)
    if (at := deleted_at(tx, instance)) is not None:
        return Effect(f"Ignored: {instance} was deleted at {rfc3339(at)}.", Cause.VM_DELETED)
    if vm and is_overtaken(event.at, vm.reported_at, tx.now):
        return Effect(f"Ignored: a newer event about {instance} has been applied.", Cause.OUTDATED)
    return None


def _leave_host(tx: Transaction, event: Left) -> str:
    instance = event.instance
    vm, holds = tx.state.vms.get(instance), holds_of(tx.state, instance)
    if vm and vm.source and vm.source.host == event.host:
        fire(tx, Trigger.SOURCE_FREED, instance, put=[replace(vm, source=None)])
        return f"{instance} has left {event.host}."
    # The report of its arrival is late or lost, but the hold says where it was going.
    was_there = vm is None or vm.host in {"", event.host}
    if (
        was_there
        and len(holds) == 1
        and event.host in set(holds[0].previous_hosts) - {*holds[0].hosts}
    ):
        arrival = Landed(instance, holds[0].target_host, Arrival.RUNNING)
        return land(tx, replace(arrival, at=_start_of_move(vm, event)))
    if vm and vm.host == event.host:
        record = replace(off_host(vm, tx.now), reported_at=_start_of_move(vm, event))
        fire(tx, Trigger.LEFT, instance, put=[record])
    return f"{instance} has left {event.host}."


def _start_of_move(vm: Vm | None, event: Left) -> float | None:
    """A time after the last report, and before the report of the arrival, which may yet come."""
    known = vm.reported_at if vm else None
    if event.at is None:
        return known
    known = known if known and known <= event.at else None  # Else its clock was wrong.
    return round(max(event.at - _ARRIVAL_LEAD_SECONDS, (known or 0) + 1e-6), 6)


def _shelve(tx: Transaction, event: Left) -> str:
    vm = tx.state.vms.get(event.instance) or Vm(event.instance)
    reported_at = vm.reported_at if event.at is None else event.at
    fire(tx, Trigger.LEFT, vm.name, put=[replace(off_host(vm, tx.now), reported_at=reported_at)])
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
        arriving=False,
        claim=None,
    )
