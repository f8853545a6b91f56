"""Submitting a plan, changing its phase, and replacing the rest of its moves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from moorage.core.plans.progress import draining_plan, migrations_of
from moorage.model.analysis.moves import Goal, Method
from moorage.model.decision import Cause, DeclinedError
from moorage.model.errors import InvalidInputError
from moorage.model.migration import (
    Migration,
    MigrationPlan,
    MovePhase,
    Owner,
    PlannedMove,
    PlanPhase,
)
from moorage.model.proposals import ChangePlan, RevisePlan, SubmitPlan
from moorage.model.text import count_text, unknown_text
from moorage.reservations.transaction import Transaction

PENDING, RUNNING, PAUSED, STOPPED, SUCCEEDED, FAILED, CANCELLED = PlanPhase
# None is "deleted". A plan that is resumed is pending, so that its hosts are disabled again.
_NEXT_PHASES: dict[PlanPhase, set[PlanPhase | None]] = {
    PENDING: {RUNNING, PAUSED, FAILED, CANCELLED},
    RUNNING: {PAUSED, STOPPED, SUCCEEDED, FAILED, CANCELLED},
    PAUSED: {PENDING, CANCELLED},
    STOPPED: {PENDING, CANCELLED},
    **{phase: {None} for phase in (SUCCEEDED, FAILED, CANCELLED)},
}
_MAX_DEADLINE_SECONDS = 600
_REVISIONS_BEFORE_STOP = 20


def submit(tx: Transaction, proposal: SubmitPlan) -> str:
    state, plan = tx.state, proposal.plan
    # A capture that is played against a running system must not move anything.
    if proposal.deadline is None or proposal.deadline > tx.now + _MAX_DEADLINE_SECONDS:
        raise InvalidInputError("is required, and must be within ten minutes", "deadline")
    if state.policy.format_version < 2:
        text = "Plans need format version 2. Remove the workers' setting format_version."
        raise DeclinedError(Cause.UNDECIDED, text)
    if plan.name in state.plans:
        raise DeclinedError(Cause.OUTDATED, f"There is a plan {plan.name} already.")
    for host in plan.question.hosts:
        if host not in state.hosts:
            raise InvalidInputError(unknown_text("host", host, state.hosts), "hosts")
        if other := draining_plan(state, host):
            text = f"Plan {other} is draining {host}. Wait for it, or cancel it."
            raise DeclinedError(Cause.OUTDATED, text)
    if plan.owner == Owner.SCHEDULE and not all(p.phase.is_final for p in state.plans.values()):
        raise DeclinedError(Cause.OUTDATED, "Another plan is under way.")
    plan = replace(plan, created=tx.now, since=tx.now, total=len(proposal.moves))
    tx.put(plan, "submitted")
    _add_moves(tx, plan, proposal.moves)
    return f"Plan {plan.name} is accepted, with {count_text(plan.total, 'move')}."


def change_plan(tx: Transaction, proposal: ChangePlan) -> str:
    plan, phase = find_plan(tx, proposal.plan), proposal.phase
    if phase == plan.phase or (phase, plan.phase) == (PENDING, RUNNING):
        return f"Plan {plan.name} {plan.phase.text} already."
    if phase not in _NEXT_PHASES[plan.phase]:
        raise DeclinedError(Cause.OUTDATED, f"Plan {plan.name} {plan.phase.text}.")
    if phase in {SUCCEEDED, FAILED, None} and plan.phase != PENDING:
        _check_at_rest(tx, plan, proposal.steps)
    if phase is None:
        for migration in migrations_of(tx.state, plan.name):
            tx.delete(migration, "expired")
        tx.delete(plan, "expired")
        return f"Plan {plan.name} is deleted."
    for one in migrations_of(tx.state, plan.name, MovePhase.PENDING) if phase.is_final else ():
        message = "The plan ended before its turn."
        tx.put(replace(one, phase=MovePhase.SKIPPED, since=tx.now, message=message), "skipped")
    resumed_at = tx.now if phase == PENDING else plan.resumed_at
    set_phase(tx, replace(plan, resumed_at=resumed_at), phase, proposal.message)
    return f"Plan {plan.name} {'is resumed' if phase == PENDING else phase.text}."


def revise(tx: Transaction, proposal: RevisePlan) -> str:
    plan = find_plan(tx, proposal.plan)
    if plan.phase != RUNNING:
        raise DeclinedError(Cause.OUTDATED, f"Plan {plan.name} {plan.phase.text}.")
    _check_at_rest(tx, plan, proposal.steps)
    plan = replace(plan, revision=plan.revision + 1, message=proposal.message)
    replaced = migrations_of(tx.state, plan.name, MovePhase.PENDING)
    _add_moves(tx, plan, proposal.moves)
    for migration in replaced:
        tx.delete(migration, "replanned")
    tx.put(counted(tx, plan), "replanned")
    if plan.revision % _REVISIONS_BEFORE_STOP == 0:
        text = f"The rest has been planned again {plan.revision} times. {proposal.message}"
        set_phase(tx, plan, STOPPED, text)
    return f"Plan {plan.name} goes on with {count_text(len(proposal.moves), 'move')}."


def find_plan(tx: Transaction, name: str) -> MigrationPlan:
    if name not in tx.state.plans:
        raise InvalidInputError(unknown_text("plan", name, tx.state.plans), "plan")
    return tx.state.plans[name]


def set_phase(tx: Transaction, plan: MigrationPlan, phase: PlanPhase, message: str) -> None:
    tx.put(counted(tx, replace(plan, phase=phase, since=tx.now, message=message)), phase.lower())


def counted(tx: Transaction, plan: MigrationPlan) -> MigrationPlan:
    phases = Counter(one.phase for one in tx.state.index.migrations_of[plan.name].values())
    return replace(
        plan,
        total=phases.total() - phases[MovePhase.SKIPPED],
        succeeded=phases[MovePhase.SUCCEEDED],
        failed=phases[MovePhase.FAILED],
    )


def _check_at_rest(tx: Transaction, plan: MigrationPlan, steps: int | None) -> None:
    """Another controller may have gone on since the sender looked."""
    is_busy = any(one.phase.is_active for one in migrations_of(tx.state, plan.name))
    if is_busy or steps not in {None, plan.steps}:
        raise DeclinedError(Cause.OUTDATED, f"Plan {plan.name} has moved on.")


def _add_moves(tx: Transaction, plan: MigrationPlan, moves: Sequence[PlannedMove]) -> None:
    methods = {move.method for move in moves}
    if Method.FORCED in methods and not plan.question.force:
        raise InvalidInputError("has a forced move, and the plan does not allow those", "moves")
    if Method.COLD in methods and not plan.question.cold:
        raise InvalidInputError("has a cold migration, and the plan does not allow those", "moves")
    if moves and plan.question.goal == Goal.UNDRAIN:
        raise InvalidInputError("must be empty for this goal", "moves")
    last = max((one.number for one in migrations_of(tx.state, plan.name)), default=0)
    for number, move in enumerate(moves, start=last + 1):
        tx.put(Migration(plan.name, number, move, plan.revision, since=tx.now), "planned")
