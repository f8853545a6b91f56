"""What each proposal does to the state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from moorage.core.consequences import follow_instances
from moorage.core.plans.migrations import change_migration
from moorage.core.plans.plans import change_plan, revise, submit
from moorage.model.decision import Cause, DeclinedError, Effect
from moorage.model.proposals import (
    AcknowledgeFailover,
    ChangeCommitments,
    ChangeMigration,
    ChangePlan,
    Deschedule,
    EvictSlot,
    JoinFailover,
    Proposal,
    RelocateReservations,
    ReplaceQuota,
    ReportCapacity,
    Review,
    RevisePlan,
    SubmitPlan,
)
from moorage.model.text import count_text, duration_text
from moorage.reservations.capacity.records import store_report
from moorage.reservations.commitments.changes import change_commitments, review_commitments
from moorage.reservations.commitments.eviction import evict, place_again
from moorage.reservations.descheduling import deschedule
from moorage.reservations.failover.membership import acknowledge, join, prune
from moorage.reservations.failover.sharing import Sharing
from moorage.reservations.relocation import relocate
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import recount, replace_quota


def _apply(rule: Callable[[Transaction, Any], str], tx: Transaction, proposal: Proposal) -> Effect:
    if proposal.deadline is not None and proposal.deadline < tx.now:
        late = duration_text(tx.now - proposal.deadline)
        text = f"Nothing was changed: the deadline had passed {late} before."
        raise DeclinedError(Cause.DEADLINE, text)
    is_dry_run = isinstance(proposal, ChangeCommitments) and proposal.dry_run
    return Effect(rule(tx, proposal), Cause.DRY_RUN if is_dry_run else Cause.UNCHANGED)


def _join(tx: Transaction, proposal: JoinFailover) -> str:
    return join(tx, proposal, Sharing(tx.state))


def _review(tx: Transaction, review: Review) -> str:
    follow_instances(tx, review.instances)
    review_commitments(tx, review.commitments)
    place_again(tx, review.slots)
    prune(tx, review.failovers, Sharing(tx.state))
    for project in review.projects:
        recount(tx, project)
    return f"The review led to {count_text(len(tx.changes), 'change')}."


_RULES: Mapping[type, Callable[[Transaction, Any], str]] = {
    ChangeCommitments: change_commitments,
    ReplaceQuota: replace_quota,
    ReportCapacity: store_report,
    Review: _review,
    EvictSlot: evict,
    JoinFailover: _join,
    AcknowledgeFailover: acknowledge,
    Deschedule: deschedule,
    SubmitPlan: submit,
    ChangePlan: change_plan,
    RevisePlan: revise,
    ChangeMigration: change_migration,
    RelocateReservations: relocate,
}
PROPOSAL_HANDLERS = {kind: partial(_apply, rule) for kind, rule in _RULES.items()}
