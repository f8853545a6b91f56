"""Messages that have been applied to the state, and are not yet committed."""

from collections.abc import Callable
from typing import NamedTuple

from moorage.core.step import deletions, step, undo
from moorage.engine.state import State
from moorage.model.decision import Decision
from moorage.model.events import Deleted, Landed
from moorage.model.ledger.vm import Vm
from moorage.model.message import Entry, FailedMessage, Message
from moorage.model.objects import Change
from moorage.model.observation import Resync, SourceUpdate
from moorage.model.request import Request
from moorage.services.worker.faults import failed_message
from moorage.store.journal import LookedUp
from moorage.wire.journal.records import Record, check_readable, encode
from moorage.wire.journal.reused_ids import rejection_if_reused, subject_of_answer

# An entry that cannot be read back would stop every replica for good, so we read each one back.
# These messages are too frequent for that. Their fields are as strict as their objects' fields.
# So are a source's VMs, which it has read with the same model.
_NOT_READ_BACK = (Request, Landed, Deleted)


class Answered(NamedTuple):
    record: Record
    reply: bytes
    repeated: bool = False  # It comes from the journal, or from earlier in the batch.


# Given a doubted decision and its message's place in the batch: whether to take it back.
Postpones = Callable[[Decision, int], bool]


class PostponedError(Exception):
    """The message was not added, and the batch ends before it."""


class Batch:
    def __init__(
        self, state: State, epoch: int, looked_up: LookedUp, postpones: Postpones | None = None
    ) -> None:
        self._postpones = postpones
        self._state = state
        self._epoch = epoch
        self.now = looked_up.now
        self._answered = dict(looked_up.answers)
        self._deleted = dict(looked_up.tombstones)
        self.entries: list[Entry] = []
        self.records: list[Record] = []
        self.answers: list[Answered | None] = []  # One for each message that was added.

    def add(self, message: Message) -> Answered | None:
        first = self._answered.get(message.id)
        if first is None:
            answer = self._apply(message)
            if answer and message.id:
                self._answered[message.id] = answer.record
        elif rejection := rejection_if_reused(message, subject_of_answer(first)):
            answer = self._apply(rejection, owns_id=False)
        else:
            answer = Answered(first, first.reply(), repeated=True)
        self.answers.append(answer)
        return answer

    def undo(self) -> None:
        undo(self._state, self.entries)

    def _apply(self, message: Message, *, owns_id: bool = True) -> Answered | None:
        entries, encoded = self._step(message)
        first = entries[0].content if entries else None
        doubted = first if isinstance(first, Decision) and first.doubted else None
        if doubted and self._postpones and self._postpones(doubted, len(self.answers)):
            undo(self._state, entries)
            raise PostponedError
        if not owns_id:  # A look-up of the id must still find the first message's answer.
            encoded = [(record._replace(message_id=None), reply) for record, reply in encoded]
        self.entries += entries
        self.records += [record for record, _ in encoded]
        self._deleted.update(deletions(entries))
        return Answered(*encoded[0]) if encoded and encoded[0][0].is_answer else None

    def _step(self, message: Message) -> tuple[list[Entry], list[tuple[Record, bytes]]]:
        state, body = self._state, message.body
        entries: list[Entry] = []
        try:
            entries = step(state, message, self.now, self._deleted)
            encoded = [encode(entry, state.scope, self._epoch) for entry in entries]
            if not isinstance(body, _NOT_READ_BACK):
                for entry, (record, _) in zip(entries, encoded, strict=True):
                    if not (isinstance(body, SourceUpdate) and _is_about_vm(entry)):
                        check_readable(record)
        except Exception as error:
            undo(state, entries)
            if isinstance(body, FailedMessage):
                raise
            is_request = isinstance(body, Request) or getattr(body, "kind", "") == "request"
            failed = failed_message("request" if is_request else "event", message.id, error)
            failed = failed._replace(by=message.by)
            # Nobody waits for an answer to a resync, and the next one tries again.
            return ([], []) if isinstance(body, SourceUpdate | Resync) else self._step(failed)
        return entries, encoded


def _is_about_vm(entry: Entry) -> bool:
    return isinstance(entry.content, Change) and isinstance(entry.content.after, Vm)
