"""The explanation that every decision carries."""

import math

from moorage.engine.evaluation import Evaluation
from moorage.engine.ranking import Ranking
from moorage.model.decision import LIMIT_STEP, Ordering
from moorage.model.text import count_text, size_text

_NOTICEABLE = 0.01
_REORDERED = {
    Ordering.LIMIT: "It is the best of those offered; a host that was not offered scores higher.",
    Ordering.HOLD: "It goes first because the VM already holds room there.",
    Ordering.SHUFFLE: "It was drawn by lot from the best, to spread evacuations.",
}


def placement(evaluation: Evaluation, ranking: Ranking) -> str:
    run = evaluation.run
    best = ranking.order[:2]
    hosts = run.candidates.names_of(evaluation.survivors[best])
    fit = f"{ranking.offered:,} of {count_text(run.candidates.size, 'host')} could take it"
    opening = f"Placed {run.request.instance} ({size_text(run.request.demand.size)}) on {hosts[0]}"
    if ranking.ordered_by != Ordering.SCORE:
        return f"{opening}; {fit}. {_REORDERED[ranking.ordered_by]}"
    if len(hosts) == 1:
        return f"{opening}; {fit}."
    return f"{opening}; {fit}. {_lead(evaluation, best[0], best[1], hosts[1])}"


def _lead(evaluation: Evaluation, winner: int, second: int, runner_up: str) -> str:
    gap = evaluation.scores[winner] - evaluation.scores[second]
    if gap == 0:
        return f"It ties with {runner_up} and comes first by name."
    leads = {
        weigher.name: multiplier * (math.tanh(values[winner]) - math.tanh(values[second]))
        for weigher, multiplier, values in evaluation.weighed
        if values is not None
    }
    leads["Nova's own weights"] = evaluation.base[winner] - evaluation.base[second]
    reason = max(leads, key=leads.__getitem__)
    narrowly = "" if gap > _NOTICEABLE else "narrowly "
    return f"It {narrowly}leads {runner_up} by {gap:.3g}, mostly through {reason}."


def refusal(evaluation: Evaluation) -> tuple[str, str]:
    """The step that caused it, and the explanation."""
    run = evaluation.run
    if run.candidates.size == 0:
        if run.candidates.weights is None:
            return "no_candidates", "The inventory has no hosts."
        return "no_candidates", (
            f"The request lists no hosts, and pipeline {evaluation.pipeline.spec.name} "
            "only ranks listed ones."
        )
    # Hosts that Nova did not offer were never an answer, so their fate explains nothing.
    relevant = run.candidates.named(run.request.hosts) if run.request.limited else True
    removals = [(step, removed & relevant) for step, removed in evaluation.removals()]
    removals = [(step, removed) for step, removed in removals if removed.any()]
    if not removals:
        return LIMIT_STEP, "None of the hosts that the request offers is in the inventory."
    step, removed = removals[-1]
    text = step.refusal(run, removed)
    if earlier := [f"{int(mask.sum()):,} by {other.name}" for other, mask in removals[:-1]]:
        text += f" Removed before that: {', '.join(earlier)}."
    if survivors := len(evaluation.survivors):
        text += f" {count_text(survivors, 'host')} that the request does not offer would fit."
    return step.name, text
