"""What each proposal does to the state."""

from moorage.model.decision import Cause, DeclinedError
from moorage.model.errors import InvalidInputError
from moorage.model.proposals import Proposal, ReportCapacity
from moorage.model.text import duration_text
from moorage.reservations.capacity.records import store_report
from moorage.reservations.transaction import Transaction


def apply_proposal(tx: Transaction, proposal: Proposal) -> str:
    """Returns what was done, in words. Raises DeclinedError if nothing is to be."""
    if proposal.deadline is not None and proposal.deadline < tx.now:
        late = duration_text(tx.now - proposal.deadline)
        text = f"Nothing was changed: the deadline had passed {late} before."
        raise DeclinedError(Cause.DEADLINE, text)
    match proposal:
        case ReportCapacity():
            return store_report(tx, proposal)
    raise InvalidInputError("is not supported", "type")
