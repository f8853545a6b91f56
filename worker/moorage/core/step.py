"""State, a message and the time go in; an answer and changes come out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from moorage.core.consequences import follow_changes
from moorage.core.decide import decide
from moorage.core.events import EVENT_HANDLERS, resync
from moorage.core.hold_policy import HOLD_POLICIES
from moorage.core.sync import apply_update
from moorage.core.typed_hosts import event_with_known_host
from moorage.engine.answers import error
from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.clocks import is_ahead
from moorage.model.decision import OVERBOOKING, Answer, Decision, DeclinedError, Outcome, Receipt
from moorage.model.errors import InvalidInputError
from moorage.model.events import Deleted, ObjectApplied
from moorage.model.inventory.topology import Topology
from moorage.model.message import Entry, ExpiryCheck, FailedMessage, Message, Unreadable
from moorage.model.observation import Resync, SourceUpdate
from moorage.model.request import Request
from moorage.model.text import duration_text
from moorage.reservations.absences import overdue_hosts
from moorage.reservations.commitments.changes import review_commitments
from moorage.reservations.lifecycle.pod_holds import expired_pod_holds
from moorage.reservations.overbooking import OverbookingError
from moorage.reservations.transaction import NO_DELETIONS, Transaction

_COMMITMENTS_PER_STEP = 100


def step(
    state: State, message: Message, now: float, deleted: Mapping[str, float] = NO_DELETIONS
) -> list[Entry]:
    """Apply one message to the state, and return the journal entries that say what happened.

    The same inputs give the same entries. If it raises, the state is as it was.

    `deleted` says when the VMs that the message is about were deleted, if they were. The state
    does not keep that, because it would grow with traffic. Callers learn it from `deletions`.
    """
    tx = Transaction(state, round(now, 3), deleted)
    try:
        answer = _HANDLERS[type(message.body)](tx, message.body, message)
        follow_changes(tx)
    except BaseException:
        tx.roll_back()
        raise
    if answer and message.by:
        answer = answer._replace(by=message.by)
    contents = [answer, *tx.changes] if answer else tx.changes
    first = state.seq + 1
    state.seq += len(contents)
    return [
        Entry(seq, tx.now, message.id, content) for seq, content in enumerate(contents, start=first)
    ]


def deletions(entries: Sequence[Entry]) -> Iterator[tuple[str, float]]:
    """The VMs that these entries delete, and when."""
    for _, at, _, content in entries:
        if isinstance(content, Receipt) and content.applied and isinstance(content.event, Deleted):
            yield content.event.instance, at


def undo(state: State, entries: Sequence[Entry]) -> None:
    """Take back the newest entries, for example because their commit failed."""
    if entries:
        state.undo([e.content for e in entries if not isinstance(e.content, Decision | Receipt)])
        state.seq = entries[0].seq - 1


def due(state: State, now: float, most: int | None = None) -> Message | None:
    """The message that deletes expired holds and reviews new or ended commitments, if any."""
    instances = dict.fromkeys(hold.instance for hold in state.index.expiries.due(now))
    instances |= dict.fromkeys(hold.instance for hold in expired_pod_holds(state, now))
    if (commitments := state.index.commitments_due.due(now)) and not inventory_fault(state, now):
        uuids = tuple(commitment.uuid for commitment in commitments[:_COMMITMENTS_PER_STEP])
        return Message(ExpiryCheck(tuple(instances)[:most], uuids))
    is_due = instances or overdue_hosts(state, now)
    return Message(Resync(tuple(instances)[:most])) if is_due else None


def _place(tx: Transaction, request: Request, message: Message) -> Decision:
    policy = HOLD_POLICIES[request.domain]
    held_hosts = policy.held_hosts(tx.state, request, tx.now)
    decision = decide(tx.state, message, tx.now, held_hosts)
    try:
        return policy.record(tx, decision.request or request, decision, held_hosts)
    except OverbookingError as refused:
        tx.roll_back()
        return error(request, Outcome.FAILED, str(refused), OVERBOOKING, decision.pipeline)


def _apply_event(tx: Transaction, event: Any, _: Message) -> Receipt:
    event = event_with_known_host(tx.state, event)
    try:
        explanation, cause = EVENT_HANDLERS[type(event)](tx, event)
    except InvalidInputError as invalid:
        tx.roll_back()
        return _invalid_event(invalid)._replace(event=event)
    except DeclinedError as declined:
        tx.roll_back()
        return Receipt(applied=False, explanation=str(declined), event=event, cause=declined.cause)
    if ahead := _seconds_ahead(event, tx.now):
        explanation += (
            f" Its time lies {duration_text(ahead)} in the future; check the sender's clock."
        )
    return Receipt(
        applied=True,
        explanation=explanation,
        event=event,
        cause=None if tx.changes else cause,
        seconds_ahead=ahead,
    )


def _seconds_ahead(event: Any, now: float) -> float:
    at = getattr(event, "at", None)
    if isinstance(event, ObjectApplied) and isinstance(event.obj, Topology):
        at = event.obj.observed_at
    return at - now if at and is_ahead(at, now) else 0


def _refuse(tx: Transaction, body: Unreadable | FailedMessage, message: Message) -> Answer:
    if body.kind == "request":
        return decide(tx.state, message, tx.now)
    if isinstance(body, Unreadable):
        return _invalid_event(body.error)
    return Receipt(applied=False, explanation=f"Could not apply the event: {body.reason}.")


def _invalid_event(invalid: InvalidInputError) -> Receipt:
    text = f"The event is invalid: {invalid}"
    return Receipt(applied=False, explanation=text, field=invalid.problems[0].field)


def _check_expiries(tx: Transaction, check: ExpiryCheck, _: Message) -> None:
    resync(tx, check.instances)
    review_commitments(tx, check.commitments)


_HANDLERS: Mapping[type, Callable[[Transaction, Any, Message], Answer | None]] = {
    Request: _place,
    Unreadable: _refuse,
    FailedMessage: _refuse,
    SourceUpdate: lambda tx, update, _: apply_update(tx, update),
    Resync: lambda tx, body, _: resync(tx, body.instances),
    ExpiryCheck: _check_expiries,
    **dict.fromkeys(EVENT_HANDLERS, _apply_event),
}
