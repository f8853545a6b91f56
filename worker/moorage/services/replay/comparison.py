"""Runs several replays of one input in lockstep, and compares each decision with the baseline's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from moorage.core.decide import evaluate
from moorage.engine.placement.comparison import compare_with
from moorage.model.analysis.traffic import BadLine, Item
from moorage.model.decision import Decision, Outcome
from moorage.services.replay.run import Decided, Replay
from moorage.wire.fields import Json


class Kind(StrEnum):
    REFUSED = "newly_refused"
    PLACED = "newly_placed"
    MOVED = "other_host"
    OTHER = "other_outcome"


class Difference(NamedTuple):
    variant: str
    kind: Kind
    line: int
    before: Decision
    after: Decision
    reason: str

    def dump(self) -> Json:
        def side(decision: Decision) -> Json:
            outcome, host = decision.outcome, decision.host
            return {"outcome": outcome, "host": host, "explanation": decision.explanation}

        return {
            "variant": self.variant,
            "kind": self.kind,
            "line": self.line,
            "instance": self.after.instance,
            "baseline": side(self.before),
            "decision": side(self.after),
            "reason": self.reason,
        }


class Comparison:
    """Compares replays. The first one is the baseline."""

    def __init__(self, replays: Sequence[Replay], max_explained: int | None) -> None:
        """Count every change, and explain up to `max_explained` per kind and variant."""
        self.replays = replays
        self._max_explained = max_explained
        self._changes = [Counter[Kind]() for _ in replays]

    def feed(self, item: Item) -> Iterator[Difference | BadLine]:
        baseline, *others = (replay.feed(item) for replay in self.replays)
        if isinstance(baseline, BadLine):
            yield baseline
        if not isinstance(baseline, Decided):
            return
        before = baseline.decision
        if before.outcome == Outcome.REJECTED and not baseline.recorded:
            yield BadLine(baseline.line, before.explanation)
        for number, other in enumerate(others, start=1):
            if isinstance(other, Decided) and (kind := _kind(before, other.decision)):
                self._changes[number][kind] += 1
                if (
                    self._max_explained is None
                    or self._changes[number][kind] <= self._max_explained
                ):
                    reason = self._reason(self.replays[number], baseline, other)
                    name = self.replays[number].variant.name
                    yield Difference(name, kind, other.line, before, other.decision, reason)

    def summaries(self) -> list[Json]:
        return [
            {
                "name": replay.variant.name,
                **replay.measures.summary(),
                "changed": changes.total(),
                "changes": {kind.value: changes[kind] for kind in Kind},
            }
            for replay, changes in zip(self.replays, self._changes, strict=True)
        ]

    def _reason(self, replay: Replay, baseline: Decided, other: Decided) -> str:
        before, after = baseline.decision, other.decision
        if before.host and after.outcome in {Outcome.PLACED, Outcome.NO_HOST}:
            why_not = _why_not(replay, other, before.host, "The baseline")
            return why_not if after.host else f"{after.explanation} {why_not}"
        if after.host and before.outcome == Outcome.NO_HOST:
            why_not = _why_not(self.replays[0], baseline, after.host, "This variant")
            return f"In the baseline: {before.explanation} {why_not}"
        return after.explanation


def _kind(before: Decision, after: Decision) -> Kind | None:
    if before.outcome == after.outcome:
        return None if before.host == after.host else Kind.MOVED
    if before.outcome == Outcome.PLACED:
        return Kind.REFUSED
    return Kind.PLACED if after.outcome == Outcome.PLACED else Kind.OTHER


def _why_not(replay: Replay, decided: Decided, host: str, chooser: str) -> str:
    """Explain why this replay did not choose `host`.

    Evaluating again gives the same verdicts, because the VM has not landed yet and its own hold
    does not count against it.
    """
    request = decided.decision.request
    if request is None:
        return ""
    result = evaluate(replay.state, request, replay.now, decided.entry.message_id)
    if request.limited and host not in request.hosts:
        return f"{chooser} chose {host}, but the request does not offer it."
    return compare_with(result._replace(decision=decided.decision), host, chooser).reason
