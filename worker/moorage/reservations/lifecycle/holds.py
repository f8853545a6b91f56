"""Taking, renewing and releasing holds."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

from moorage.engine.state import State
from moorage.model.decision import Check, Decision, Outcome
from moorage.model.ledger.reservation import Hold, Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.request import Intent, Request
from moorage.reservations.transaction import Transaction

MAX_PREVIOUS_HOSTS = 16


def hold_name(instance: str, host: str) -> str:
    digest = hashlib.blake2b(f"{instance}\0{host}".encode(), digest_size=5).hexdigest()
    return f"hold-{instance[:200]}-{digest}"


def holds_of(state: State, instance: str) -> list[Hold]:
    holds = state.index.holds_of[instance]
    return [holds[name] for name in sorted(holds)] if holds else []


def kept_holds(state: State, request: Request, now: float) -> list[Hold]:
    """The holds that a repeated create keeps, since Nova may have claimed their hosts already."""
    if request.intent != Intent.CREATE or not state.index.holds_of[request.instance]:
        return []
    live = [hold for hold in holds_of(state, request.instance) if not hold.expired(now)]
    group = request.group.id if request.group else ""
    repeats = all(
        hold.size == request.demand.size
        and hold.group in {"", group}
        and hold.target_host not in request.ignore_hosts
        for hold in live
    )
    return live if repeats else []


def take_holds(tx: Transaction, request: Request, decision: Decision, kept: list[Hold]) -> None:
    """Bring the VM's holds in line with a decision."""
    if not request.touches_holds or decision.outcome not in {Outcome.PLACED, Outcome.NO_HOST}:
        return
    together = request.policy == Check.AFFINITY
    hosts = list(decision.hosts[: 1 if together or kept else tx.state.policy.hold_candidates])
    if request.intent == Intent.REBUILD:
        hosts = []
    if together and hosts:
        kept = [hold for hold in kept if hold.target_host in hosts]

    if not tx.state.index.holds_of[request.instance]:
        for host in hosts:
            tx.put(_new_hold(tx, request, host), "placed")
        return
    renewed = {hold.target_host: _renewed(tx, hold, request, decision) for hold in kept}
    fresh = [_new_hold(tx, request, host) for host in hosts if host not in renewed]
    staying = {hold.name for hold in (*renewed.values(), *fresh)}
    old = [hold for hold in holds_of(tx.state, request.instance) if hold.name not in staying]
    release(tx, old, "replaced")
    for hold in renewed.values():
        tx.put(hold, "renewed")
    for hold in fresh:
        tx.put(hold, "placed")


def release(tx: Transaction, holds: Iterable[Reservation], reason: str) -> None:
    for hold in holds:
        tx.delete(hold, reason)


def release_unconfirmed(tx: Transaction, holds: list[Hold], reason: str) -> None:
    """Free the room, but keep the VM's size and group in case it lands after all."""
    release(tx, holds, reason)
    if not holds or not (hold := holds[0]).instance:
        return
    vm = tx.state.vms.get(hold.instance) or Vm(hold.instance)
    if not vm.host:
        vm = replace(vm, size=hold.size, flavor=hold.flavor, flavor_group=hold.flavor_group)
        tx.put(replace(vm, project=hold.project, group=hold.group, since=tx.now), reason)


def _end(tx: Transaction) -> float:
    return round(tx.now + tx.state.policy.hold_seconds, 3)


def _renewed(tx: Transaction, hold: Hold, request: Request, decision: Decision) -> Hold:
    # A hold that had no group joins one only where the group's policy has just allowed it.
    group = request.group.id if request.group and hold.target_host in decision.hosts else hold.group
    return replace(hold, end=_end(tx), request_id=request.request_id, group=group)


def _new_hold(tx: Transaction, request: Request, host: str) -> Hold:
    known = tx.state.hosts.get(host)
    # The source hint can be stale, so it only counts when we know nothing better.
    previous_hosts = tx.state.hosts_running(request.instance) or (request.source_host,)
    previous_hosts += request.ignore_hosts[:MAX_PREVIOUS_HOSTS]
    return Hold(
        name=hold_name(request.instance, host),
        size=request.demand.size,
        target_host=host,
        zone=known.zone if known else request.zone,
        start=tx.now,
        end=_end(tx),
        instance=request.instance,
        project=request.project,
        intent=request.intent.value,
        flavor=request.flavor.name,
        flavor_group=request.demand.hardware_version,
        group=request.group.id if request.group else "",
        request_id=request.request_id,
        previous_hosts=tuple(dict.fromkeys(filter(None, previous_hosts))),
        outside_inventory=known is None,
    )
