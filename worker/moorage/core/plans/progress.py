"""How far a plan has come, and which of its migrations may start."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from moorage.core.moves.check import Verdict, check_move
from moorage.core.moves.occupants import Occupants, staying_mb
from moorage.engine.state import State
from moorage.model.analysis.moves import Method
from moorage.model.ledger.vm import Vm
from moorage.model.migration import Migration, MigrationPlan, MovePhase, PlanPhase
from moorage.model.request import Request
from moorage.reservations.running import location

_LOOK_AHEAD = 100
_MAX_ATTEMPTS = 2  # For one VM. Each is a move of its own, which Nova is asked for once.
_SETTLING_SECONDS = 120
_RETRY_SECONDS = 3  # After a setback, before the rest is planned again.
_MAX_CHECKED = 20


class Turn(NamedTuple):
    ready: Migration | None
    refused: dict[Migration, str]  # Pending ones that cannot be made now, each with the reason.
    is_stuck_or_over: bool = False


def migrations_of(state: State, plan: str, *phases: MovePhase) -> list[Migration]:
    found = state.index.migrations_of[plan].values()
    return sorted((m for m in found if not phases or m.phase in phases), key=lambda m: m.number)


def active_migrations(state: State) -> list[Migration]:
    return [one for some in state.index.migrating.buckets.values() for one in some.values()]


def draining_plan(state: State, host: str) -> str | None:
    return next((plan.name for plan in state.plans.values() if host in plan.draining), None)


def within_limits(state: State, plan: MigrationPlan) -> Iterator[Migration]:
    """The pending migrations that the limits would let start next."""
    active = active_migrations(state)
    if sum(state.plans[one.plan].owner == plan.owner for one in active) >= plan.limits.parallel:
        return
    busy = Counter(host for one in active for host in (one.move.source, one.move.destination))
    awaited: set[str] = set()
    for one in islice(migrations_of(state, plan.name, MovePhase.PENDING), _LOOK_AHEAD):
        move = one.move
        is_free = max(busy[move.source], busy[move.destination]) < plan.limits.per_host
        # Overtaking a move to the same host could take the room that the plan gave to that move.
        if is_free and move.destination not in awaited and not state.index.migrating[move.instance]:
            yield one
        awaited.add(move.destination)


def recheck(state: State, migration: Migration, now: float) -> tuple[Request | None, Verdict]:
    """Whether the move can be made as the cloud is now."""
    move, question = migration.move, state.plans[migration.plan].question
    source, here = state.hosts.get(move.source), location(state, move.instance)
    if source is None or here not in {"", move.source}:
        return None, Verdict((), f"It is no longer on {move.source}.")
    if plan := draining_plan(state, move.destination):
        return None, Verdict((), f"Plan {plan} is draining {move.destination}.")
    if text := refilled(state, [migration]).get(migration):
        return None, Verdict((), text)
    vm = state.vms.get(move.instance) or Vm(move.instance)
    occupant = Occupants(state, question, {}).of(replace(vm, size=vm.size or move.size), source)
    if occupant.obstacle:
        return None, Verdict((), occupant.obstacle)
    request = occupant.request
    if move.method == Method.FORCED:
        request = replace(request, group=None)  # The first to leave breaks the group for a while.
    return request, check_move(state, request, move.destination, now)


def refilled(state: State, migrations: Sequence[Migration]) -> dict[Migration, str]:
    """Of these moves of one revision, those whose source has got other VMs since."""
    if not (some := [one for one in migrations if one.move.staying_mb is not None]):
        return {}
    together = state.index.migrations_of[some[0].plan].values()
    moving = {one.move.instance for one in together if one.revision == some[0].revision}
    return {
        one: f"Other VMs have come to {one.move.source} since the plan was made."
        for one in some
        if one.move.source in state.hosts
        and staying_mb(state, one.move.source, moving) > (one.move.staying_mb or 0)
    }


def next_turn(state: State, plan: MigrationPlan, now: float, busy: Collection[str]) -> Turn:
    """What a controller should do. `busy` has the migrations whose VMs Nova is working on."""
    refused: dict[Migration, str] = {}
    if plan.phase != PlanPhase.RUNNING:
        return Turn(None, refused)
    is_waiting = bool(busy)
    for one in islice((m for m in within_limits(state, plan) if m.name not in busy), _MAX_CHECKED):
        if (verdict := recheck(state, one, now)[1]).host:
            return Turn(one, refused)
        # A VM that holds room is on its way somewhere. Where it ends up decides what comes next.
        is_waiting |= bool(state.index.holds_of[one.move.instance])
        refused[one] = verdict.explanation
    own = migrations_of(state, plan.name)
    pending = [one for one in own if one.phase == MovePhase.PENDING]
    if is_waiting or any(one.phase.is_active for one in own) or (pending and not refused):
        return Turn(None, refused)
    recent = [*setbacks(state, plan), *(pending if plan.revision else ())]
    has_rested = all(now - one.since > _RETRY_SECONDS for one in recent)
    return Turn(None, refused, has_rested and _is_settled(state, plan, now))


def _is_settled(state: State, plan: MigrationPlan, now: float) -> bool:
    """Whether the inventory shows what the plan's migrations have done, or has had its time."""
    if not any(source.live and source.inventory for source in state.sources.values()):
        return True
    ended = migrations_of(state, plan.name, MovePhase.SUCCEEDED, MovePhase.FAILED)
    return all(
        ({last.move.source, last.move.destination} - {last.host}).isdisjoint(
            state.hosts_running(instance)
        )
        or now - last.since > _SETTLING_SECONDS
        for instance, last in {one.move.instance: one for one in ended}.items()
    )


def setbacks(state: State, plan: MigrationPlan) -> list[Migration]:
    """The migrations that failed or were skipped since the plan last started."""
    found = migrations_of(state, plan.name, MovePhase.FAILED, MovePhase.SKIPPED)
    return [one for one in found if one.since >= plan.resumed_at]


def given_up(state: State, plan: MigrationPlan) -> dict[str, Migration]:
    """The VMs that the plan does not try again, each with its last attempt."""
    found = setbacks(state, plan)
    attempts = Counter(one.move.instance for one in found)
    return {one.move.instance: one for one in found if attempts[one.move.instance] >= _MAX_ATTEMPTS}
