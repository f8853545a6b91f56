"""Changes commitments, either in an atomic batch or one object at a time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from moorage.engine.state import State
from moorage.model.decision import Cause, DeclinedError
from moorage.model.errors import InvalidInputError
from moorage.model.ledger.commitment import REJECTED, Commitment, Terms, commitment_name
from moorage.model.proposals import ChangeCommitments
from moorage.model.text import count_text
from moorage.reservations.commitments.acceptance import amount_text, flaw_of, settle
from moorage.reservations.commitments.slots import SlotPlanner
from moorage.reservations.transaction import Transaction
from moorage.reservations.usage import recount

_MAX_NAMED = 5
_CHANGES_PER_REVIEW = 500


def find(state: State, uuid: str) -> Commitment | None:
    found = state.index.commitments_by_uuid[uuid]
    return found[min(found)] if found else None


def change_commitments(tx: Transaction, batch: ChangeCommitments) -> str:
    """Apply a batch and describe what was done. Raises DeclinedError if a change is rejected."""
    _check(batch)
    state, planner = tx.state, SlotPlanner(tx)
    touched = {terms.uuid for terms in batch.applied}.union(batch.deleted)
    projects = {old.terms.project for uuid in touched if (old := find(state, uuid))}
    sentences = []
    for uuid in batch.deleted:
        if old := find(state, uuid):
            delete_commitment(tx, old)
        sentences.append(
            f"Deleted commitment {uuid}." if old else f"There is no commitment {uuid}."
        )
    for terms in sorted(batch.applied, key=lambda terms: _grows(state, terms, tx.now)):
        old = find(state, terms.uuid) or Commitment(commitment_name(terms.uuid), terms)
        settled = settle(tx, _with_terms(old, terms), planner, must_decide=True)
        if settled.reason == REJECTED:
            others = " Nothing in the batch was changed." if len(touched) > 1 else ""
            raise DeclinedError(Cause.NO_ROOM, _summary(settled) + others)
        sentences.append(_summary(settled))
    if more := sentences[_MAX_NAMED:]:
        sentences[_MAX_NAMED:] = [f"The batch has {count_text(len(more), 'more change')}."]
    if batch.dry_run:
        tx.roll_back()
        return " ".join(["Dry run, so nothing was changed.", *sentences])
    for project in sorted(projects | {terms.project for terms in batch.applied}):
        recount(tx, project)
    return " ".join(sentences) or "The batch is empty."


def apply_commitment(tx: Transaction, given: Commitment) -> str:
    """Apply one object. A rejection goes into its status and does not fail the event."""
    if flaw := flaw_of(given.requested):
        raise InvalidInputError.of([flaw]).under("object", "spec")
    old = tx.state.commitments.get(given.name)
    duplicate = find(tx.state, given.uuid)
    if (duplicate and duplicate.name != given.name) or (old and old.uuid != given.uuid):
        text = f"belongs to {duplicate.name}" if duplicate else "cannot be changed"
        raise InvalidInputError(text, "object", "spec", "commitmentUUID")
    if old:  # Moorage owns the status. Only a new object, such as an imported one, brings its own.
        given = old if old.requested == given.requested else _with_terms(old, given.requested)
    settled = settle(tx, given, SlotPlanner(tx))
    for project in sorted({settled.terms.project, (old or settled).terms.project}):
        recount(tx, project)
    return _summary(settled)


def delete_commitment(tx: Transaction, commitment: Commitment) -> None:
    SlotPlanner(tx).release(commitment.uuid, "commitment_deleted")
    tx.delete(commitment, "event")


def review_commitments(tx: Transaction, uuids: Iterable[str]) -> None:
    """Settle each commitment again. Those beyond one message's limit stay due for the next."""
    projects, change_limit = set(), len(tx.changes) + _CHANGES_PER_REVIEW
    for uuid in takewhile(lambda _: len(tx.changes) < change_limit, uuids):
        planner, same_uuid = (
            SlotPlanner(tx),
            sorted(tx.state.index.commitments_by_uuid[uuid].items()),
        )
        if not same_uuid:
            planner.release(uuid, "commitment_gone")
            continue
        for _, duplicate in same_uuid[1:]:
            tx.delete(duplicate, "duplicate")
        commitment = same_uuid[0][1]
        projects |= {commitment.terms.project, settle(tx, commitment, planner).terms.project}
    for project in sorted(projects):
        recount(tx, project)


def _check(batch: ChangeCommitments) -> None:
    uses = Counter(terms.uuid for terms in batch.applied)
    for number, terms in enumerate(batch.applied):
        if flaw := flaw_of(terms):
            raise InvalidInputError.of([flaw]).under("applied", number)
        if uses[terms.uuid] > 1:
            raise InvalidInputError("is in the batch twice", "applied", number, "commitmentUUID")


def _with_terms(old: Commitment, terms: Terms) -> Commitment:
    return replace(old, requested=terms, condition=None, failures=0, retry_at=None)


def _grows(state: State, terms: Terms, now: float) -> bool:
    """Whether the commitment grows. Growth is applied last, to use the room that others free."""
    old = find(state, terms.uuid)
    had = old.accepted.amount if old and old.accepted else 0
    return terms.reserves(now) and terms.amount > had


def _summary(commitment: Commitment) -> str:
    terms, condition = commitment.requested, commitment.condition
    where = f" in {terms.zone}" if terms.zone else ""
    return (
        f"Commitment {commitment.uuid} ({amount_text(terms)} of {terms.group}{where} for project "
        f"{terms.project}) is {commitment.reason.lower()}. {condition.message if condition else ''}"
    ).strip()
