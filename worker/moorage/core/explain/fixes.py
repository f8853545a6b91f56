"""Finds the smallest changes that would make a refused request fit, and verifies each one."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from moorage.core.decide import evaluate
from moorage.core.explain.trial import Trial, retry
from moorage.core.explain.variations import (
    MOVES,
    Variation,
    fewer_constraints,
    hosts_to_leave,
    is_possible,
    nearest_needs,
    other_zones,
    shortages,
    smaller_amounts,
    smaller_flavors,
    smaller_size,
    stopped_only_by,
)
from moorage.engine.filters.capacity import HasEnoughCapacity, missing_share
from moorage.engine.filters.health import StatusConditions
from moorage.engine.state import State
from moorage.engine.wording import worded
from moorage.model.decision import Decision, Outcome
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import MEMORY_MB, PCPU, VCPU, Provider
from moorage.model.ledger.reservation import Hold
from moorage.model.objects import Change
from moorage.model.request import Intent, Request
from moorage.model.resources import NOTHING
from moorage.model.text import duration_text, list_text, resource_text, shortfall_text
from moorage.reservations.lifecycle.holds import holds_of
from moorage.reservations.running import location

_MAX_ZONES = 5
_MAX_REPAIRS = 3
_MAX_PAIRS = 3
_MAX_HOLDS_LEFT_OUT = 100
_MAX_FIRST_VARIATIONS = 20
_EXPIRY_MARGIN_SECONDS = 0.001


@dataclass(frozen=True)
class Fix:
    kind: str  # retry, wait, zone, flavor, size, constraint, room, repair or combined.
    text: str
    host: str  # The host that the request would get.
    request: Request
    wait_seconds: float = 0.0
    changes: tuple[Host | Provider, ...] = ()  # The objects as the fix leaves them.


class _HostFix(NamedTuple):
    kind: str
    text: str
    host: Host
    providers: tuple[Provider, ...] = ()


def overtaken(state: State, request: Request, at: float) -> str | None:
    """What has happened since the request was refused, if it needs no fix any more."""
    vm, host = state.vms.get(request.instance), location(state, request.instance)
    holds = [one for one in holds_of(state, request.instance) if (one.start or 0) > at]
    if holds:
        return f"Room is held for it on {list_text([one.target_host for one in holds])} by now."
    sources = {request.source_host, *request.ignore_hosts} - {""}
    since = vm.since if vm else None
    has_changed = since is not None and since > at
    if request.intent == Intent.RESIZE:
        is_done = has_changed and vm is not None and vm.size == request.flavor.size
    elif request.intent in MOVES:
        # ignore_hosts need not name the source, so being elsewhere is not always a move.
        is_done = host not in sources and (has_changed or (since is None and bool(sources)))
    else:
        is_done = request.intent == Intent.CREATE
    return f"It is running on {host} by now." if host and is_done else None


def find_fixes(state: State, request: Request, now: float) -> tuple[Decision, list[Fix]]:
    """Decide the request again, and find fixes. This changes `state` and then restores it."""
    decision, trial = retry(state, request, now)
    if decision.outcome == Outcome.PLACED and decision.host:
        return decision, [Fix("retry", "Send it again: it fits now.", decision.host, request)]
    # We could verify no change against what Nova refuses for.
    if decision.outcome != Outcome.NO_HOST or request.nova.refusal:
        return decision, []
    search = _Search(state, request, now)
    fixes = [*search.wait(request), *search.vary(request)]
    if request.limited:
        # Nova offered these hosts for the original request. It would offer other hosts for a
        # changed one.
        wider = replace(request, hosts=(), weights={}, forced=None)
        widening = Variation("constraint", "drop the limit to the offered hosts", wider)
        if widened := list(search.placing([widening])):
            fixes += widened
        else:
            kinds = {fix.kind for fix in fixes}
            fixes += (
                replace(fix, text=f"{fix.text} Nova must then offer the host.")
                for fix in search.vary(wider)
                if fix.kind not in kinds
            )
    if trial:
        fixes += search.change_hosts(trial)
    return decision, fixes or list(islice(search.vary_twice(request), _MAX_PAIRS))


class _Search:
    def __init__(self, state: State, refused: Request, now: float) -> None:
        self._state = state
        self._refused = refused
        self._leaving = hosts_to_leave(state, refused)
        self._now = now

    def placing(self, variations: Iterable[Variation]) -> Iterator[Fix]:
        for kind, text, request in variations:
            if is_possible(self._refused, request) and (host := self._host_for(request, self._now)):
                yield Fix(kind, f"{text[0].upper()}{text[1:]}.", host, request)

    def vary(self, request: Request) -> Iterator[Fix]:
        yield from islice(self.placing(other_zones(self._state, request)), _MAX_ZONES)
        yield from islice(self.placing(smaller_flavors(self._state, request)), 1)
        if trial := retry(self._state, request, self._now)[1]:
            shrunk = list(self.placing(chain(smaller_size(trial), nearest_needs(trial))))
            yield from shrunk
            said = [fix.request for fix in shrunk]
            amounts = islice(self.placing(smaller_amounts(trial)), 1)
            yield from (fix for fix in amounts if fix.request not in said)
        yield from self.placing(fewer_constraints(self._state, request))

    def vary_twice(self, request: Request) -> Iterator[Fix]:
        firsts = chain(fewer_constraints(self._state, request), other_zones(self._state, request))
        found: list[Request] = []
        for first in islice(firsts, _MAX_FIRST_VARIATIONS):
            for second in self.vary(first.request):
                if second.request not in found:
                    found.append(second.request)
                    text = f"{first.text}, and {second.text[0].lower()}{second.text[1:]}"
                    yield replace(second, kind="combined", text=text[0].upper() + text[1:])

    def wait(self, request: Request) -> Iterator[Fix]:
        holds = [
            (hold.end + _EXPIRY_MARGIN_SECONDS, hold)
            for hold in self._state.reservations.values()
            if isinstance(hold, Hold) and hold.end is not None and not hold.expired(self._now)
        ]
        ends = sorted({end for end, _ in holds})
        first = bisect_left(ends, True, key=lambda end: bool(self._host_for(request, end)))  # noqa: FBT003
        if first == len(ends) or not (host := self._host_for(request, ends[first])):
            return
        needed = self._in_the_way(request, host, [one for end, one in holds if end <= ends[first]])
        # Nova is building a VM whose hold it has claimed, so that room will not come back.
        if not needed or any(hold.claimed_at is not None for hold in needed):
            return
        vms = list_text({hold.instance for hold in needed}, 3)
        seconds = ends[first] - self._now
        text = (
            f"Wait {duration_text(seconds)}, until the room held for {vms} runs out. "
            "A VM that lands by then keeps its room."
        )
        yield Fix("wait", text, host, request, wait_seconds=seconds)

    def _in_the_way(self, request: Request, host: str, holds: list[Hold]) -> list[Hold]:
        """The holds without which the request would fit now. Empty if no holds are to blame."""

        def would_do(some: list[Hold]) -> bool:
            end = self._now - _EXPIRY_MARGIN_SECONDS
            ended = [Change(hold, replace(hold, end=end)) for hold in some]
            return bool(self._host_after(ended, request))

        group, others = request.group, [one for one in holds if one.instance != request.instance]
        here = [one for one in others if host in one.hosts]
        related = [
            one
            for one in others
            if host in one.hosts
            or (group and (one.instance in group.members or "" != one.group == group.id))
            or "" != one.project == request.project  # They count against its quota.
        ]
        needed = next(filter(would_do, (here, related, others)), [])
        for hold in needed[:_MAX_HOLDS_LEFT_OUT]:
            if would_do(rest := [one for one in needed if one is not hold]):
                needed = rest
        return needed

    def change_hosts(self, trial: Trial) -> list[Fix]:
        """Fixes that an operator can make on hosts that only one filter rejects."""
        run, changes = trial.run, list[_HostFix]()
        for step, _ in trial.verdicts:
            hosts = stopped_only_by(trial, step) & run.candidates.known()
            hosts &= ~run.candidates.named(self._leaving)
            if isinstance(step, HasEnoughCapacity) and hosts.any():
                changes += _making_room(trial, step, np.flatnonzero(hosts).tolist())
            elif isinstance(step, StatusConditions):
                for name in run.candidates.names_of(hosts)[:_MAX_REPAIRS]:
                    host = self._state.hosts[name]
                    text = f"Bring {name} back into service: {worded(host.faults)}."
                    changes.append(
                        _HostFix("repair", text, replace(host, conditions={}, service=None))
                    )
        fixes: list[Fix] = []
        for kind, text, host, providers in changes:
            changed: tuple[Host | Provider, ...] = (host, *providers)
            is_repeat = kind == "room" and any(fix.kind == kind for fix in fixes)
            applied = [Change(self._state.get(one.kind, one.name), one) for one in changed]
            if not is_repeat and self._host_after(applied, run.request) == host.name:
                fixes.append(Fix(kind, text, host.name, run.request, changes=changed))
        return fixes

    def _host_after(self, changes: list[Change], request: Request) -> str | None:
        for change in changes:
            self._state.apply(change)
        try:
            return self._host_for(request, self._now)
        finally:
            self._state.undo(tuple(changes))

    def _host_for(self, request: Request, at: float) -> str | None:
        decision = evaluate(self._state, request, at).decision
        is_fixed = decision.outcome == Outcome.PLACED and decision.host not in self._leaving
        return decision.host if is_fixed else None


def _making_room(trial: Trial, step: HasEnoughCapacity, positions: list[int]) -> Iterator[_HostFix]:
    run = trial.run
    wanted = np.array(run.request.demand.size, dtype=np.float64)[:, None]
    missing = missing_share(run, run.free(step.view(run))[:, positions]).sum(axis=0)
    large_enough = (run.capacity()[:, positions] >= wanted).all(axis=0)
    closest = run.candidates.names[positions[np.where(large_enough, missing, np.inf).argmin()]]
    names = [closest] * bool(large_enough.any())
    names += (name for name, reason in shortages(trial) if reason.code == "class_short")
    for name in list(dict.fromkeys(names))[:_MAX_REPAIRS]:
        host, short = run.world.hosts[name], step.shortfall(run, name)
        if short is None:
            continue
        amounts = step.resources(run).shortfalls(name)
        providers = {provider: run.world.providers[provider] for provider, _ in amounts}
        for (provider, resource), amount in amounts.items():
            usages = providers[provider].usages
            usages = {**usages, resource: usages.get(resource, 0) - amount}
            providers[provider] = replace(providers[provider], usages=usages)
        # The size's shortage says what the providers lack of CPU and memory.
        said = {VCPU, PCPU} if short.cpu else set()
        said |= {MEMORY_MB} if short.memory else set()
        parts = [shortfall_text(short)] * (short != NOTHING)
        parts += (resource_text(key[1], n) for key, n in amounts.items() if key[1] not in said)
        if parts:
            text = f"Free {' and '.join(parts)} on {name}, by moving VMs or reservations away."
            freed = replace(host, allocation=host.allocation.minus(short))
            yield _HostFix("room", text, freed, tuple(providers.values()))
