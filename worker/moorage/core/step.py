"""State, a message and the time go in; an answer and changes come out."""

from collections.abc import Sequence

from moorage.core.consequences import follow_changes
from moorage.core.decide import decide
from moorage.core.events import apply_event, resync
from moorage.core.hold_policy import HOLD_POLICIES
from moorage.core.sync import apply_update
from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.decision import Answer, Decision, DeclinedError, Receipt
from moorage.model.errors import InvalidInputError
from moorage.model.message import Entry, ExpiryCheck, FailedMessage, Message, Unreadable
from moorage.model.observation import Resync, SourceUpdate
from moorage.model.request import Request
from moorage.reservations.commitments.changes import review_commitments
from moorage.reservations.lifecycle.pod_holds import expired_pod_holds
from moorage.reservations.transaction import Transaction

_COMMITMENTS_PER_STEP = 100


def step(state: State, message: Message, now: float) -> list[Entry]:
    """Apply one message to the state, and return the journal entries that say what happened.

    The same inputs give the same entries. If it raises, the state is as it was.
    """
    tx = Transaction(state, round(now, 3))
    try:
        answer = _handle(tx, message)
    except BaseException:
        tx.roll_back()
        raise
    contents = [answer, *tx.changes] if answer else tx.changes
    first = state.seq + 1
    state.seq += len(contents)
    return [
        Entry(seq, tx.now, message.id, content) for seq, content in enumerate(contents, start=first)
    ]


def undo(state: State, entries: Sequence[Entry]) -> None:
    """Take back the newest entries, as when their commit failed."""
    if entries:
        state.undo([e.content for e in entries if not isinstance(e.content, Decision | Receipt)])
        state.seq = entries[0].seq - 1


def due(state: State, now: float, most: int | None = None) -> Message | None:
    """The message that deletes expired holds and judges new or ended commitments, if any."""
    instances = dict.fromkeys(hold.instance for hold in state.index.expiries.due(now))
    instances |= dict.fromkeys(hold.instance for hold in expired_pod_holds(state, now))
    if (commitments := state.index.commitments_due.due(now)) and not inventory_fault(state, now):
        uuids = tuple(commitment.uuid for commitment in commitments[:_COMMITMENTS_PER_STEP])
        return Message(ExpiryCheck(tuple(instances)[:most], uuids))
    return Message(Resync(tuple(instances)[:most])) if instances else None


def _handle(tx: Transaction, message: Message) -> Answer | None:
    body = message.body
    if isinstance(body, Request):
        return HOLD_POLICIES[body.domain].record(tx, body, decide(tx.state, message, tx.now))
    if isinstance(body, (Unreadable, FailedMessage)):
        return decide(tx.state, message, tx.now) if body.kind == "request" else _refused(body)
    if isinstance(body, SourceUpdate):
        apply_update(tx, body)
        follow_changes(tx)
        return None
    if isinstance(body, Resync):
        resync(tx, body.instances)
        if isinstance(body, ExpiryCheck):
            review_commitments(tx, body.commitments)
        return None
    try:
        return Receipt(applied=True, explanation=apply_event(tx, body), event=body)
    except InvalidInputError as invalid:
        tx.roll_back()
        return _refused(Unreadable("event", invalid))._replace(event=body)
    except DeclinedError as declined:
        tx.roll_back()
        return Receipt(applied=False, explanation=str(declined), event=body, cause=declined.cause)


def _refused(body: Unreadable | FailedMessage) -> Receipt:
    if isinstance(body, FailedMessage):
        return Receipt(applied=False, explanation=f"Could not apply the event: {body.reason}.")
    text = f"The event is invalid: {body.error}"
    return Receipt(applied=False, explanation=text, field=body.error.problems[0].field)
