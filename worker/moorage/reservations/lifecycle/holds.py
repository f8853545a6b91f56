"""The holds that a decision takes, renews and replaces."""

import hashlib
from dataclasses import replace
from functools import partial

from moorage.engine.objects.free import CapacityView, hidden_holds, view_of
from moorage.engine.pipeline import Pipeline
from moorage.engine.resource_check import claim_for
from moorage.engine.state import State
from moorage.model.decision import Check, Decision, Outcome
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.reservation import Hold
from moorage.model.request import Intent, Request
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.overbooking import check_room
from moorage.reservations.transaction import Transaction

MAX_PREVIOUS_HOSTS = 16


def hold_name(instance: str, host: str) -> str:
    digest = hashlib.blake2b(f"{instance}\0{host}".encode(), digest_size=5).hexdigest()
    return f"hold-{instance[:200]}-{digest}"


def holds_of(state: State, instance: str) -> list[Hold]:
    holds = state.index.holds_of.buckets.get(instance)
    return list(map(holds.__getitem__, sorted(holds))) if holds else []


def kept_holds(state: State, request: Request, now: float) -> list[Hold]:
    """The holds that a repeated create keeps, since Nova may have claimed their hosts already."""
    if request.intent != Intent.CREATE or not state.index.holds_of[request.instance]:
        return []
    live = [hold for hold in holds_of(state, request.instance) if not hold.expired(now)]
    group = request.group.id if request.group else ""
    repeats = all(
        hold.size == request.demand.size
        and _needs_the_same(hold, request)
        and hold.group in {"", group}
        and hold.target_host not in request.ignore_hosts
        for hold in live
    )
    return live if repeats else []


def _needs_the_same(hold: Hold, request: Request) -> bool:
    if hold.profile:
        return hold.profile.demand.resources == request.demand.resources
    return hold.claim is None or request.profile.is_bare


def take_holds(
    tx: Transaction, request: Request, decision: Decision, kept_on: tuple[str, ...]
) -> None:
    """Bring the VM's holds in line with a decision. `kept_on` has the hosts of `kept_holds`."""
    if not request.touches_holds or decision.outcome not in {Outcome.PLACED, Outcome.NO_HOST}:
        return
    state, instance = tx.state, request.instance
    old = holds_of(state, instance)
    kept = old and [one for one in old if one.target_host in kept_on and not one.expired(tx.now)]
    together = request.policy == Check.AFFINITY
    hosts = list(decision.hosts[: 1 if together or kept else state.policy.hold_candidates])
    if request.intent == Intent.REBUILD:
        hosts = []
    if kept:
        kept = [hold for hold in kept if not (together and hosts) or hold.target_host in hosts]
        renewed = [_renewed(tx, hold, request, decision) for hold in kept]
        fire(tx, Trigger.RENEWED, instance, put=renewed)
        hosts = [host for host in hosts if all(hold.target_host != host for hold in kept)]

    fresh = [_new_hold(tx, request, decision, host) for host in hosts]
    if old:
        staying = {hold.name for hold in (*kept, *fresh)}
        old = [hold for hold in old if hold.name not in staying]
    if fresh:
        view, exempt = partial(_view, tx, request, decision), Check.CAPACITY in decision.exempt
        fire(tx, Trigger.PLACED, instance, end=old, put=fresh, view=view, exempt=exempt)
    elif old:
        fire(tx, Trigger.REPLACED, instance, end=old)


def check_unheld(tx: Transaction, request: Request, decision: Decision) -> None:
    """With `skip_inflight` a VM boots without a hold, so check the hold that it would have had."""
    holding = replace(request, options=replace(request.options, skip_inflight=False))
    would_hold = holding.touches_holds and request.intent != Intent.REBUILD
    if would_hold and Check.CAPACITY not in decision.exempt:
        hold = _new_hold(tx, request, decision, decision.hosts[0])
        check_room(tx.state, hold, tx.now, partial(_view, tx, request, decision))


def _view(tx: Transaction, request: Request, decision: Decision) -> CapacityView:
    """The view in which the decision's holds must fit."""
    pipeline = _pipeline(tx.state, decision)
    ignored = pipeline.ignored_reservation_types if pipeline else frozenset()
    return view_of(request, hidden_holds(tx.state, tx.now, request.instance), ignored)


def _pipeline(state: State, decision: Decision) -> Pipeline | None:
    """None for a forced destination."""
    return state.pipeline(state.pipelines[decision.pipeline]) if decision.pipeline else None


def hold_end(tx: Transaction) -> float:
    return round(tx.now + tx.state.policy.hold_seconds, 3)


def _renewed(tx: Transaction, hold: Hold, request: Request, decision: Decision) -> Hold:
    # A hold that had no group joins one only where the group's policy has just allowed it.
    group = request.group.id if request.group and hold.target_host in decision.hosts else hold.group
    return replace(hold, end=hold_end(tx), request_id=request.request_id, group=group)


def _claim(tx: Transaction, request: Request, decision: Decision, host: str) -> Claim | None:
    if not tx.state.is_described(host):
        return None
    pipeline = _pipeline(tx.state, decision)
    rules = pipeline.resource_rules if pipeline else None
    return claim_for(tx.state, request, host, _view(tx, request, decision), rules)


def _new_hold(tx: Transaction, request: Request, decision: Decision, host: str) -> Hold:
    known, profile = tx.state.hosts.get(host), request.profile
    # The source hint can be stale, so it only counts when we know nothing better.
    previous_hosts = tx.state.hosts_running(request.instance) or (request.source_host,)
    previous_hosts += request.ignore_hosts[:MAX_PREVIOUS_HOSTS]
    return Hold(
        name=hold_name(request.instance, host),
        size=request.demand.size,
        target_host=host,
        zone=known.zone if known else request.zone,
        start=tx.now,
        end=hold_end(tx),
        instance=request.instance,
        project=request.project,
        intent=request.intent.value,
        flavor=request.flavor.name,
        flavor_group=request.demand.hardware_version,
        group=request.group.id if request.group else "",
        request_id=request.request_id,
        previous_hosts=tuple(dict.fromkeys(filter(None, previous_hosts))),
        outside_inventory=known is None,
        from_nova=request.limited,
        claim=_claim(tx, request, decision, host),
        profile=None if profile.is_bare else profile,
    )
