"""Starting and ending one migration. The limits are checked here, for any number of controllers."""

from dataclasses import replace

from moorage.core.hold_policy import HOLD_POLICIES
from moorage.core.plans.plans import counted, find_plan, set_phase
from moorage.core.plans.progress import recheck, setbacks, within_limits
from moorage.model.decision import Cause, Decision, DeclinedError, Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.events import Arrival, Landed, Released
from moorage.model.migration import Migration, MigrationPlan, MovePhase, PlanPhase
from moorage.model.proposals import ChangeMigration
from moorage.model.text import count_text
from moorage.reservations.lifecycle.vm_events import on_landed, on_released
from moorage.reservations.transaction import Transaction

PENDING, STARTING, MIGRATING, SUCCEEDED, FAILED, SKIPPED = MovePhase
# No phase leads back to STARTING, and only the controller that causes that phase asks Nova.
_NEXT_PHASES = {
    PENDING: {STARTING, FAILED, SKIPPED},
    STARTING: {MIGRATING, SUCCEEDED, FAILED, SKIPPED},
    MIGRATING: {SUCCEEDED, FAILED, SKIPPED},
}


def change_migration(tx: Transaction, proposal: ChangeMigration) -> str:
    plan, phase = find_plan(tx, proposal.plan), proposal.phase
    migration = tx.state.migrations.get(Migration.name_of(plan.name, proposal.number))
    if migration is None or (migration.move.instance, migration.phase) != (
        proposal.instance,
        proposal.seen,
    ):
        raise DeclinedError(Cause.OUTDATED, f"The move of {proposal.instance} has changed.")
    if phase not in _NEXT_PHASES.get(migration.phase, ()):
        raise InvalidInputError(f"cannot follow {migration.phase}", "phase")
    message = _start(tx, plan, migration) if phase == STARTING else proposal.message
    if migration.phase.is_active and not phase.is_active:
        _end(tx, migration, proposal)
    # The deadline runs from the start.
    since = migration.since if phase == MIGRATING else tx.now
    changed = replace(migration, phase=phase, since=since, message=message, host=proposal.host)
    tx.put(changed, phase.lower())
    tx.put(counted(tx, plan), "progress")
    failures = sum(one.phase == FAILED for one in setbacks(tx.state, plan))
    if phase == FAILED and plan.phase == PlanPhase.RUNNING and failures >= plan.limits.max_failures:
        text = f"{count_text(failures, 'migration')} failed. The last was of {proposal.instance}."
        set_phase(tx, plan, PlanPhase.STOPPED, f"{text} {message}")
    return f"The move of {proposal.instance} in plan {plan.name} is now {phase.lower()}."


def _start(tx: Transaction, plan: MigrationPlan, migration: Migration) -> str:
    if plan.phase != PlanPhase.RUNNING or migration not in within_limits(tx.state, plan):
        raise DeclinedError(Cause.OUTDATED, f"It is not the turn of {migration.move.instance}.")
    request, verdict = recheck(tx.state, migration, tx.now)
    if not (request and verdict.host and verdict.evaluation):
        raise DeclinedError(Cause.NO_ROOM, verdict.explanation)
    pipeline = verdict.evaluation.pipeline.spec.name
    decision = Decision(Outcome.PLACED, "", request, request.instance, pipeline, (verdict.host,))
    HOLD_POLICIES[request.domain].record(tx, request, decision, ())
    return " ".join([verdict.explanation, *verdict.unchecked])


def _end(tx: Transaction, migration: Migration, proposal: ChangeMigration) -> None:
    """Without a host Nova may still be at it, and the hold is left to end as any other does."""
    instance = migration.move.instance
    if proposal.phase == SUCCEEDED and proposal.host:
        on_landed(tx, Landed(instance, proposal.host, Arrival.RUNNING))
    elif proposal.host or proposal.phase == SKIPPED:
        on_released(tx, Released(instance))
