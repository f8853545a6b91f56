"""One replay: the core on a virtual clock."""

from dataclasses import replace
from typing import NamedTuple

from moorage.core.hold_policy import HOLD_POLICIES
from moorage.core.step import deletions, due, step
from moorage.engine.state import State
from moorage.model.analysis.traffic import (
    BadLine,
    Item,
    Opening,
    Recorded,
    Sent,
    Tombstone,
    Written,
)
from moorage.model.decision import UNREPEATABLE_CAUSES, Decision, Outcome, Receipt
from moorage.model.domain import NOVA
from moorage.model.events import Event, Noted, ObjectApplied
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.message import Entry, Message, Unreadable
from moorage.model.objects import Change, Object, SourceChange
from moorage.model.observation import Resync
from moorage.model.request import Request
from moorage.reservations.lifecycle.resync import tracked_instances
from moorage.services.inventory.offline import offline_state
from moorage.services.replay.diverged_vms import DivergedVms
from moorage.services.replay.measures import Measures
from moorage.services.replay.recent import Recent
from moorage.services.replay.variant import Overlay, Variant, check_pipeline
from moorage.sources.pipeline_files import load_registry
from moorage.wire.journal.records import PUBLISHED_HOSTS
from moorage.wire.journal.reused_ids import Subject, rejection_if_reused, subject_of_message

_RESYNC_SECONDS = 6 * 3_600


class Decided(NamedTuple):
    line: int
    entry: Entry
    decision: Decision
    recorded: Recorded | None

    @property
    def differs(self) -> bool:
        """Whether it is not what the capture recorded."""
        recorded, decision = self.recorded, self.decision
        return recorded is not None and (
            decision.outcome != recorded.outcome
            or list(decision.hosts[:PUBLISHED_HOSTS]) != recorded.hosts
        )


class Replay:
    """Feed it every item in order, then call `finish`."""

    def __init__(self, variant: Variant, opening: Opening | None = None) -> None:
        self.variant = variant
        self.overlay: Overlay | None = None
        if opening:
            self.state = State(opening.scope, load_registry())
            self.overlay = Overlay(variant, self.state)
        else:
            self.state = offline_state(variant.scheduler_settings, variant.scope, variant.warn)
            check_pipeline(self.state, variant.pipeline)
        self.now = 0.0
        self.measures = Measures(self.state)
        self._diverged = DivergedVms(self.state)
        self._deletions = Recent[float]()
        self._message_ids = Recent[Subject]()
        self._landing: Event | None = None
        self._started = False
        self._next_resync = 0.0

    def feed(self, item: Item) -> Decided | BadLine | None:
        """A placed VM lands with the next item, so the caller can inspect its decision first."""
        self._land()
        if isinstance(item, Sent):
            return self._receive(item)
        if isinstance(item, Written):
            self._write(item)
        elif isinstance(item, SourceChange):
            self.state.apply(item)
        elif isinstance(item, Tombstone):
            instance, at = item
            self._deletions.note(instance, at, at)
        else:
            self.measures.counts["bad_lines"] += 1
            return item
        return None

    def finish(self) -> None:
        self._land()
        self._start()

    def _start(self) -> None:
        if self.overlay and not self._started:
            self.overlay.add_hosts()
        self._started = True

    def _receive(self, sent: Sent) -> Decided | BadLine | None:
        self._start()
        self._advance(sent.at)
        message, counts = sent.message, self.measures.counts
        if message.id and not self.overlay:
            first = self._message_ids.get(message.id, self.now)
            if first is None:
                self._message_ids.note(message.id, self.now, subject_of_message(message))
            elif rejection := rejection_if_reused(message, first):
                sent = sent._replace(message=rejection)
            else:
                counts["repeated"] += 1
                return None
        entry = self._carried_over(sent) or self._step(self._adapted(sent))
        answer = entry.content
        if isinstance(answer, Decision):
            return self._decided(Decided(sent.line, entry, answer, sent.recorded))
        counts["events"] += 1
        # If a worker read the event and rejected it too, the capture is not at fault.
        excused = self.overlay and not isinstance(message.body, Unreadable)
        if isinstance(answer, Receipt) and not answer.applied and not excused:
            counts["bad_lines"] += 1
            return BadLine(sent.line, answer.explanation)
        return None

    def _decided(self, decided: Decided) -> Decided:
        decision, counts = decided.decision, self.measures.counts
        self.measures.note(decision, self.now)
        if decided.recorded:
            self._diverged.note(decision, decided.recorded)
            counts["recorded"] += 1
            counts["different"] += decided.differs
        elif decision.outcome == Outcome.REJECTED:
            counts["bad_lines"] += 1
        request, host = decision.request, decision.host
        if self.variant.land and request and host and host in decision.held:
            self._landing = HOLD_POLICIES[request.domain].arrival(request, host)
        return decided

    def _advance(self, at: float | None) -> None:
        if self.overlay:
            # A capture has the leader's own times, and says when it expired each hold.
            self.now = self.now if at is None else at
            for event in self._diverged.expired(self.now):
                self._step(Message(event))
            return
        self.now = max(self.now, at or 0)
        if self.now >= self._next_resync:
            self._next_resync = self.now + _RESYNC_SECONDS
            self._resync(Message(Resync(tuple(tracked_instances(self.state)))))
        if expiry := due(self.state, self.now):
            self._resync(expiry)

    def _adapted(self, sent: Sent) -> Message:
        message, body = sent.message, sent.message.body
        if isinstance(body, Request):
            if self.variant.pipeline:
                check_pipeline(self.state, self.variant.pipeline)
                if self.state.pipelines[self.variant.pipeline].domain == body.domain:
                    body = replace(body, pipeline=self.variant.pipeline)
            passed = sent.recorded and sent.recorded.outcome == Outcome.PASSED
            if self.overlay and body.domain == NOVA.name and not passed:
                body = self.overlay.offer_added(self._diverged.request(body))
        elif self.overlay and isinstance(body, ObjectApplied):
            obj = self._as_replayed(body.obj)
            body = ObjectApplied(obj) if obj else Noted("A change to a host that is left out")
        elif self.overlay and isinstance(body, Event):
            body = self._diverged.event(body)
        return Message(body, message.id, message.deadline)

    def _carried_over(self, sent: Sent) -> Entry | None:
        """The recorded answer to a request that was late, unreadable or lost to a fault."""
        recorded, body = sent.recorded, sent.message.body
        if recorded is None:
            return None
        unreadable = isinstance(body, Unreadable) and recorded.outcome == Outcome.REJECTED
        if not unreadable and recorded.cause not in UNREPEATABLE_CAUSES:
            return None
        request = body if isinstance(body, Request) else None
        instance = request.instance if request else ""
        decision = Decision(
            recorded.outcome, recorded.explanation, request, instance, cause=recorded.cause
        )
        self.state.seq += 1
        return Entry(self.state.seq, self.now, sent.message.id, decision)

    def _write(self, written: Written) -> None:
        at, obj, deleted = written
        self.now = self.now if at is None else at
        if self._diverged.covers(obj) or (deleted and self.overlay and self.overlay.keeps(obj)):
            return
        after = None if deleted else self._as_replayed(obj)
        before = self.state.get(obj.kind, obj.name)
        if before or after:
            self.state.apply(Change(before, after))

    def _as_replayed(self, obj: Object) -> Object | None:
        if isinstance(obj, Host):
            obj, events = self._diverged.relist(obj)
            for event in events:
                self._step(Message(event))
        elif isinstance(obj, Provider):
            obj = self._diverged.recount(obj)
        return self.overlay.changed(obj) if self.overlay else obj

    def _land(self) -> None:
        if self._landing:
            self._step(Message(self._landing))
            self._landing = None

    def _step(self, message: Message) -> Entry:
        """Like the worker, this shows the core only the deletion that the message is about."""
        instance = getattr(message.body, "instance", "")
        entries = step(self.state, message, self.now, self._deleted(instance))
        for name, at in deletions(entries):
            self._deletions.note(name, at, at)
        return entries[0]

    def _resync(self, message: Message) -> None:
        instances = message.body.instances if isinstance(message.body, Resync) else ()
        step(self.state, message, self.now, self._deleted(*instances))

    def _deleted(self, *instances: str) -> dict[str, float]:
        when = self._deletions.get
        return {one: at for one in instances if (at := when(one, self.now)) is not None}
