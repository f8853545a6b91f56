"""State, a message and the time go in; an answer and changes come out."""

from collections.abc import Sequence

from moorage.core.consequences import follow_changes
from moorage.core.events import apply_event, resync
from moorage.core.hold_policy import HOLD_POLICIES
from moorage.core.sync import apply_update
from moorage.engine.answers import error, rejection
from moorage.engine.inventory import inventory_fault
from moorage.engine.placement.comparison import compared
from moorage.engine.placement.evaluate import PlacementResult, evaluate
from moorage.engine.state import State
from moorage.model.decision import Answer, Decision, DeclinedError, Outcome, Receipt
from moorage.model.errors import InvalidInputError
from moorage.model.message import Entry, ExpiryCheck, FailedMessage, Message, Unreadable
from moorage.model.observation import Resync, SourceUpdate
from moorage.model.request import Request
from moorage.model.text import duration_text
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


def preview(state: State, request: Request, now: float, message_id: str = "") -> PlacementResult:
    """What `step` would decide, without changing anything."""
    held_hosts = HOLD_POLICIES[request.domain].held_hosts(state, request, now)
    return evaluate(state, request, now, held_hosts=held_hosts, seed=message_id or request.instance)


def ask(state: State, message: Message, now: float) -> Decision:
    """Answer a request read-only."""
    body = message.body
    if isinstance(body, Unreadable):
        return rejection(body.error, None, body.instance)._replace(domain=body.domain)
    if isinstance(body, FailedMessage):
        instance = body.request.instance if body.request else ""
        text = f"Could not decide: {body.reason}."
        return Decision(Outcome.FAILED, text, body.request, instance, cause="internal")
    if not isinstance(body, Request):
        return rejection(InvalidInputError("this is an event, not a request", "type"), None)
    if message.deadline is not None and message.deadline < now:
        late = duration_text(now - message.deadline)
        text = f"Nothing was decided or held: the deadline had passed {late} before."
        return error(body, Outcome.EXPIRED, text, "deadline")
    return compared(preview(state, body, now, message.id))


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
        return HOLD_POLICIES[body.domain].record(tx, body, ask(tx.state, message, tx.now))
    if isinstance(body, (Unreadable, FailedMessage)):
        return ask(tx.state, message, tx.now) if body.kind == "request" else _refused(body)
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
