"""What each proposal does to the state."""

from moorage.core.consequences import follow_instances
from moorage.model.decision import Cause, DeclinedError
from moorage.model.proposals import (
    AcknowledgeFailover,
    ChangeCommitments,
    Deschedule,
    EvictSlot,
    JoinFailover,
    Proposal,
    ReplaceQuota,
    ReportCapacity,
    Review,
)
from moorage.model.text import count_text, duration_text
from moorage.reservations.capacity.records import store_report
from moorage.reservations.commitments.changes import change_commitments, review_commitments
from moorage.reservations.commitments.eviction import evict, place_again
from moorage.reservations.descheduling import deschedule
from moorage.reservations.failover.membership import acknowledge, join, prune
from moorage.reservations.failover.sharing import Sharing
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import recount, replace_quota


def apply_proposal(tx: Transaction, proposal: Proposal) -> str:
    """Returns what was done, in words. Raises DeclinedError if nothing is to be."""
    if proposal.deadline is not None and proposal.deadline < tx.now:
        late = duration_text(tx.now - proposal.deadline)
        text = f"Nothing was changed: the deadline had passed {late} before."
        raise DeclinedError(Cause.DEADLINE, text)
    match proposal:
        case ChangeCommitments():
            return change_commitments(tx, proposal)
        case ReplaceQuota():
            return replace_quota(tx, proposal)
        case ReportCapacity():
            return store_report(tx, proposal)
        case Review():
            return _review(tx, proposal)
        case EvictSlot():
            return evict(tx, proposal)
        case JoinFailover():
            return join(tx, proposal, Sharing(tx.state))
        case AcknowledgeFailover():
            return acknowledge(tx, proposal)
        case Deschedule():
            return deschedule(tx, proposal)
    raise TypeError(f"there is no rule for {type(proposal).__name__}")


def _review(tx: Transaction, review: Review) -> str:
    follow_instances(tx, review.instances)
    review_commitments(tx, review.commitments)
    place_again(tx, review.slots)
    prune(tx, review.failovers, Sharing(tx.state))
    for project in review.projects:
        recount(tx, project)
    return f"The review led to {count_text(len(tx.changes), 'change')}."
