"""The report on shadow mode: how often Moorage and Nova differ, and why."""

import math
from collections import Counter, deque

import orjson
from cachetools import TTLCache

from moorage.model.analysis.comparison import Verdict
from moorage.model.decision import Outcome
from moorage.model.text import rfc3339
from moorage.store.history import shadow_decisions
from moorage.store.store import Store
from moorage.wire.fields import Json

PASSED, UNDECIDED = "passed", "undecided"
# The most serious verdict comes first.
VERDICTS = (
    Verdict.REFUSED,
    Verdict.REMOVED,
    UNDECIDED,
    Verdict.OUTRANKED,
    Verdict.TIED,
    PASSED,
    Verdict.SAME,
)
_REPEAT_SECONDS = 60


async def shadow_report(store: Store, since: float, until: float, examples: int) -> Json:
    tally = Tally(examples)
    async for at, body in shadow_decisions(store, since):
        tally.add(at, orjson.loads(body))
    period = {"scope": store.scope, "since": rfc3339(max(since, 0)), "until": rfc3339(until)}
    return period | tally.report()


class Tally:
    def __init__(self, examples: int) -> None:
        self._max_examples = examples
        self._counts: Counter[tuple[str, str | None]] = Counter()
        self._examples: dict[tuple[str, str | None], deque[Json]] = {}
        self._now = 0.0  # The time of the decision that is being read.
        self._recent = TTLCache[object, bool](math.inf, _REPEAT_SECONDS, lambda: self._now)
        self._repeats = 0

    def add(self, at: float, decision: Json) -> None:
        """Count a decision. Decisions must be added oldest first."""
        if self._is_repeat(at, decision["request"]):
            self._repeats += 1
            return
        comparison = decision.get("comparison") or _without_comparison(decision)
        key = comparison["verdict"], comparison["cause"]
        self._counts[key] += 1
        self._examples.setdefault(key, deque(maxlen=self._max_examples)).appendleft(
            {
                "id": decision["id"],
                "at": decision["at"],
                "instance": decision["request"]["instance"],
                "host": decision["host"],
                "nova_host": comparison.get("nova_host"),
                "rank": comparison.get("rank"),
                "reason": comparison["reason"],
            }
        )

    def report(self) -> Json:
        verdicts = dict.fromkeys(map(str, VERDICTS), 0)
        for (verdict, _), count in self._counts.items():
            verdicts[verdict] += count
        compared = sum(verdicts[verdict] for verdict in Verdict)
        worst_first = sorted(
            self._counts.items(), key=lambda item: (VERDICTS.index(item[0][0]), -item[1])
        )
        return {
            "requests": self._counts.total(),
            "repeats": self._repeats,
            "compared": compared,
            "agreement": verdicts[Verdict.SAME] / compared if compared else None,
            "verdicts": verdicts,
            "differences": [
                {
                    "verdict": verdict,
                    "cause": cause,
                    "count": count,
                    "examples": list(self._examples[verdict, cause]),
                }
                for (verdict, cause), count in worst_first
                if verdict != Verdict.SAME
            ],
        }

    def _is_repeat(self, at: float, request: Json) -> bool:
        """Whether Nova is asking again for alternates, in which case it uses no first choice."""
        self._now = at
        key = tuple(map(request.get, ("instance", "request_id", "intent", "vcpus", "memory_mb")))
        known = key in self._recent
        self._recent.setdefault(key, True)
        return known


def _without_comparison(decision: Json) -> Json:
    if decision["outcome"] == Outcome.PASSED:
        return {"verdict": PASSED, "cause": None, "reason": decision["explanation"]}
    if decision["outcome"] in {Outcome.PLACED, Outcome.NO_HOST}:
        reason = "The request offers no hosts, so there is nothing to compare with."
        return {"verdict": UNDECIDED, "cause": "no_offer", "reason": reason}
    return {"verdict": UNDECIDED, "cause": decision["cause"], "reason": decision["explanation"]}
