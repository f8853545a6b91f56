"""Nova has claimed a host in Placement, and the VM's hold follows."""

from dataclasses import replace

from moorage.model.clocks import is_overtaken
from moorage.model.decision import Cause, Effect
from moorage.model.events import Claimed
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.text import list_text, rfc3339
from moorage.reservations.lifecycle.holds import hold_end, hold_name, holds_of
from moorage.reservations.lifecycle.phases import deleted_at
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.running import predicted_claim
from moorage.reservations.transaction import Transaction


def on_claimed(tx: Transaction, event: Claimed) -> Effect:
    """A claim is a fact, so the hold is not checked for room."""
    state, instance, host = tx.state, event.instance, event.host
    holds, vm = holds_of(state, instance), state.vms.get(instance) or Vm(instance)
    if (deleted := deleted_at(tx, instance)) is not None:
        if holds:
            fire(tx, Trigger.EXPIRED, instance, end=holds)
        return Effect(f"Ignored: {instance} was deleted at {rfc3339(deleted)}.", Cause.VM_DELETED)
    at = tx.now if event.at is None else event.at
    own = [one for one in holds if event.request_id in {"", one.request_id} or not one.request_id]
    # A hold's start is by another clock than the claim, so compare them only across requests.
    later = [vm.reported_at, *(one.claimed_at or (one not in own and one.start) for one in holds)]
    if any(is_overtaken(at, moment or None, tx.now) for moment in later):
        return Effect(f"Ignored: {instance} has moved on since this claim.", Cause.OUTDATED)

    if here := next((one for one in own if one.target_host == host), None):
        claimed = replace(here, from_nova=True, claimed_at=here.claimed_at or at)
        fire(tx, Trigger.CLAIMED, instance, put=[claimed], exempt=True)
        return Effect(f"Nova claimed {host} for {instance}, as held.")
    if not own and host in state.hosts_running(instance):
        return Effect(f"Nova claimed {host} for {instance}, which counts there already.")
    template = own[0] if own else _unheld(tx, event, vm)
    if template is None:
        return Effect(f"Nova claimed {host} for {instance}, which holds nothing.", Cause.NOT_FOUND)
    known = state.hosts.get(host)
    hold = replace(
        template,
        name=hold_name(instance, host),
        target_host=host,
        zone=known.zone if known else template.zone,
        outside_inventory=not state.expects(host),
        from_nova=True,
        claimed_at=at,
    )
    there = Vm(instance, host, hold.size, hold.flavor, profile=hold.profile)
    hold = replace(hold, claim=predicted_claim(state, there, tx.now))
    fire(tx, Trigger.REDIRECTED, instance, end=holds, put=[hold], exempt=True)
    if not own:
        return Effect(f"Nova went to {host} for {instance} without asking, so room is held there.")
    held = list_text([one.target_host for one in own])
    return Effect(f"Nova claimed {host} for {instance}, and not {held}. The hold has followed.")


def _unheld(tx: Transaction, event: Claimed, vm: Vm) -> Hold | None:
    """A hold for a claim that had none. A host that we do not know may be another scope's."""
    if event.size is None or not tx.state.expects(event.host):
        return None
    flavor = tx.state.flavors.get(event.flavor)
    return Hold(
        name="",
        size=event.size,
        start=tx.now,
        end=hold_end(tx),
        instance=event.instance,
        project=event.project or vm.project,
        intent=event.intent or "create",
        flavor=event.flavor or vm.flavor,
        flavor_group=flavor.hardware_version if flavor else vm.flavor_group,
        group=vm.group,
        request_id=event.request_id,
        previous_hosts=tx.state.hosts_running(event.instance),
    )
