"""Storing one object that a source or an event reports."""

from dataclasses import replace

from moorage.engine.state import State
from moorage.model.clocks import is_overtaken
from moorage.model.events import Arrival, Landed
from moorage.model.inventory.cluster import Pod
from moorage.model.inventory.host import SCOPE_LABEL, Host
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Object
from moorage.reservations.lifecycle.landing import land
from moorage.reservations.lifecycle.pod_holds import confirm_pod
from moorage.reservations.lifecycle.resizes import follow_allocation
from moorage.reservations.lifecycle.unlisted import follow_usage
from moorage.reservations.transaction import Transaction


def put_object(tx: Transaction, obj: Object, reason: str) -> None:
    if isinstance(obj, Vm) and obj.host and obj.since is None:
        # Written by hand or by a source, as opposed to a record from a snapshot of ours.
        arrival = Landed(
            obj.name, obj.host, Arrival.RUNNING, obj.size, obj.flavor, obj.project, obj.group
        )
        arrival = replace(
            arrival,
            profile=obj.profile,
            claim=obj.claim,
            server=obj.server,
            display_name=obj.display_name,
        )
        land(tx, arrival, from_inventory=True, arriving=obj.arriving)
        return
    if isinstance(obj, Topology) and is_outdated(tx, obj):
        return
    before = tx.state.get(obj.kind, obj.name)
    tx.put_unchecked(obj, reason)
    if isinstance(obj, Pod):
        confirm_pod(tx, obj)
    if isinstance(obj, Host) and isinstance(before, Host) and obj.allocation != before.allocation:
        lists_no_vms = not (before.instances or obj.instances or tx.state.is_described(obj.name))
        (follow_usage if lists_no_vms else follow_allocation)(tx, before, obj)


def delete_object(tx: Transaction, obj: Object, reason: str) -> None:
    tx.delete(obj, reason)
    # No source drops a topology that the shim has reported.
    topology = tx.state.topologies.get(obj.name) if isinstance(obj, Host) else None
    if topology and topology.observed_at is not None:
        tx.delete(topology, reason)


def is_outdated(tx: Transaction, topology: Topology) -> bool:
    """The shims and the cell databases report on the same hosts."""
    known = tx.state.topologies.get(topology.name)
    return known is not None and is_overtaken(
        topology.observed_at or None, known.observed_at, tx.now
    )


def affected_instances(state: State, before: Object | None, after: Object | None) -> list[str]:
    """The VMs whose reservations and records may be outdated by this change to a host."""
    old = before.instances if isinstance(before, Host) else frozenset()
    new = after.instances if isinstance(after, Host) else frozenset()
    index = state.index
    known = (
        state.vms,
        index.holds_of.buckets,
        index.slots_of_vm.buckets,
        index.failovers_of_vm.buckets,
    )
    affected = {instance for instance in old ^ new if any(instance in some for some in known)}
    if isinstance(before, Host) and after is None:
        on_host = state.index.reservations_on[before.name].values()
        affected.update(hold.instance for hold in on_host if isinstance(hold, Hold))
    return sorted(affected)


def scope_mismatch(state: State, host: Host) -> str | None:
    """Why the host belongs to another scope, if it does."""
    owner = host.labels.get(SCOPE_LABEL, state.scope)
    if owner != state.scope:
        return f"host {host.name} is labelled for scope '{owner}', and this is '{state.scope}'"
    for label, value in state.policy.host_selector.items():
        if not host.has_label(label, value):
            return f"host {host.name} lacks the label {label}={value} of scope '{state.scope}'"
    return None
