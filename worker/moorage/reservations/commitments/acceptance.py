"""Accepts or rejects a commitment when its terms change, and repairs its slots after that."""

from dataclasses import replace

from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.decision import UndecidedError
from moorage.model.errors import Problem
from moorage.model.ledger.commitment import (
    ACCEPTED,
    ACTIVE_STATES,
    FINAL_STATES,
    REJECTED,
    RESERVING,
    STATES,
    Commitment,
    Terms,
)
from moorage.model.ledger.reservation import Condition
from moorage.model.resources import NOTHING
from moorage.model.text import count_text, cpu_text, memory_text, unknown_text
from moorage.reservations.capacity.records import total_cores
from moorage.reservations.commitments.slots import (
    Shortfall,
    SlotPlanner,
    belongs,
    has_host,
    slots_of,
)
from moorage.reservations.transaction import Transaction

_FIRST_RETRY_SECONDS = 60
_MAX_RETRY_SECONDS = 1_800
_MAX_FAILURES_COUNTED = 10**6


def flaw_of(terms: Terms) -> Problem | None:
    if terms.state not in STATES:
        return Problem(("state",), unknown_text("state", terms.state, STATES))
    if terms.resource_type not in {"memory", "cores"}:
        return Problem(("resourceType",), "must be memory or cores")
    if not terms.uuid.isprintable():
        return Problem(("commitmentUUID",), "has characters that are not allowed")
    needed = {"projectID": terms.project, "flavorGroupName": terms.group}
    return next((Problem((key,), "is required") for key in needed if not needed[key]), None)


def amount_text(terms: Terms) -> str:
    return cpu_text(terms.amount) if terms.resource_type == "cores" else memory_text(terms.amount)


def settle(
    tx: Transaction, commitment: Commitment, planner: SlotPlanner, *, must_decide: bool = False
) -> Commitment:
    """Reconcile the commitment's slots with its terms, and store the outcome.

    Raises UndecidedError if `must_decide` is set, the terms may be rejected, and a pipeline run
    fails.
    """
    settled = _settled(tx, commitment, planner, must_decide=must_decide)
    before = tx.state.commitments.get(commitment.name)
    if settled.condition:
        condition = settled.condition.after(before.condition if before else None, tx.now)
        settled = replace(settled, condition=condition)
    tx.put(settled, settled.reason.lower())
    return settled


def needs_settling(state: State, commitment: Commitment, now: float) -> bool:
    terms, slots = commitment.goal, state.index.slots_of_commitment[commitment.uuid].values()
    if commitment.due_at is not None and commitment.due_at < now:
        return True
    if flaw_of(terms):
        return False
    if commitment.void or not terms.reserves(now):
        return bool(slots)
    if commitment.retry_at is not None:
        return commitment.retry_at <= now
    if commitment.reason not in {ACCEPTED, REJECTED} or not _same_terms(terms, commitment.accepted):
        return True
    return terms.resource_type == "memory" and not (
        sum(slot.size.memory for slot in slots) == terms.amount
        and all(slot.ready and belongs(slot, terms) and has_host(state, slot) for slot in slots)
    )


def _settled(
    tx: Transaction, commitment: Commitment, planner: SlotPlanner, *, must_decide: bool
) -> Commitment:
    terms = commitment.goal
    if flaw := flaw_of(terms):
        return replace(commitment, condition=Condition("False", "InvalidSpec", f"{flaw}"))
    if not terms.reserves(tx.now):
        return _released(tx, commitment, planner)
    if commitment.void:
        planner.release(commitment.uuid, "rejected")
        return commitment
    rejectable = terms.allow_rejection and not _same_terms(terms, commitment.accepted)
    mark = len(tx.changes)
    try:
        shortfall = _reserve(tx, commitment, planner, rejectable=rejectable)
    except UndecidedError as failure:
        if must_decide and rejectable:
            raise
        tx.roll_back(mark)
        return _waiting(commitment, Shortfall(str(failure)), tx.now)
    if shortfall is None:
        return _accepted(tx, commitment)
    if not rejectable:
        return _waiting(commitment, shortfall, tx.now)
    tx.roll_back(mark)
    if commitment.accepted is None or terms.state == "pending":
        planner.release(commitment.uuid, "rejected")
        commitment = _without_claim(commitment, None)
    return replace(commitment, condition=Condition("False", REJECTED, shortfall.explanation))


def _reserve(
    tx: Transaction, commitment: Commitment, planner: SlotPlanner, *, rejectable: bool
) -> Shortfall | None:
    if fault := inventory_fault(tx.state, tx.now):
        raise UndecidedError(fault)
    if commitment.goal.resource_type == "memory":
        return planner.fit(commitment.uuid, commitment.goal, all_or_none=rejectable)
    planner.release(commitment.uuid, "terms_changed")
    return _cores_shortfall(tx, commitment)


def _cores_shortfall(tx: Transaction, commitment: Commitment) -> Shortfall | None:
    state, terms = tx.state, commitment.goal

    def promised(one: Commitment) -> int:
        given = one.accepted
        if given is None or given.state not in ACTIVE_STATES or given.over(tx.now):
            return 0
        alike = (given.resource_type, given.group, given.zone) == ("cores", terms.group, terms.zone)
        return int(given.amount) if alike else 0

    if _same_terms(terms, commitment.accepted) or terms.amount <= promised(commitment):
        return None
    group = state.flavor_group(terms.group)
    if group is None:
        raise UndecidedError(f"There is no capacity data for flavor group {terms.group}.")
    if terms.zone and terms.zone not in state.fleet.facets.values("zone"):
        raise UndecidedError(f"There is no capacity data for zone {terms.zone}.")
    total = total_cores(state, group, terms.zone, tx.now)
    others = sum(promised(one) for one in state.commitments.values() if one.name != commitment.name)
    if terms.amount <= total - others:
        return None
    return Shortfall(
        f"Flavor group {terms.group} has {cpu_text(total)} in {terms.zone or 'all'}, of which "
        f"{others:,} are committed, so {max(total - others, 0):,} are left."
    )


def _same_terms(terms: Terms, accepted: Terms | None) -> bool:
    """Compare terms without `allow_rejection`, which is part of a request and not of a promise."""
    return accepted == replace(terms, allow_rejection=bool(accepted and accepted.allow_rejection))


def _accepted(tx: Transaction, commitment: Commitment) -> Commitment:
    commitment = replace(commitment, failures=0, retry_at=None)
    if commitment.reason == REJECTED:
        return commitment  # The change stays rejected. Only the earlier terms were repaired.
    slots = slots_of(tx.state, commitment.uuid)
    hosts = count_text(len({slot.host for slot in slots}), "host")
    text = f"It has {count_text(len(slots), 'slot')} on {hosts}." if slots else ""
    if not _same_terms(commitment.requested, commitment.accepted):
        commitment = replace(commitment, accepted=commitment.requested, accepted_at=tx.now)
    return replace(commitment, condition=Condition("True", ACCEPTED, text))


def _waiting(commitment: Commitment, shortfall: Shortfall, now: float) -> Commitment:
    failures = min(commitment.failures + 1, _MAX_FAILURES_COUNTED) if shortfall.stuck else 0
    pause = min(_FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 10), _MAX_RETRY_SECONDS)
    retry_at = round(now + pause, 3) if failures else now
    commitment = replace(commitment, failures=failures, retry_at=retry_at)
    if commitment.reason == REJECTED:
        return commitment
    return replace(commitment, condition=Condition("False", RESERVING, shortfall.explanation))


def _released(tx: Transaction, commitment: Commitment, planner: SlotPlanner) -> Commitment:
    terms = commitment.goal
    if terms.over(tx.now):
        reason = terms.state if terms.state in FINAL_STATES else "expired"
        condition = Condition("False", reason, "Its slots are released. VMs keep running.")
    else:
        condition = Condition("False", "Planned", "Nothing is reserved yet.")
    planner.release(commitment.uuid, condition.reason.lower())
    # If a change was rejected, keep the earlier terms. Otherwise the rejected terms would count.
    accepted = None if terms == commitment.requested else commitment.accepted
    return replace(_without_claim(commitment, accepted), condition=condition)


def _without_claim(commitment: Commitment, accepted: Terms | None) -> Commitment:
    return replace(
        commitment,
        accepted=accepted,
        accepted_at=commitment.accepted_at if accepted else None,
        assigned_instances=(),
        used=NOTHING,
        failures=0,
        retry_at=None,
    )
