"""Comparing a shadow decision with Nova's choice, using what each step of the pipeline did."""

import numpy as np

from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.placement.schedule import PlacementResult
from moorage.engine.wording import worded
from moorage.model.analysis.comparison import Comparison, Verdict
from moorage.model.decision import Decision, Ordering, Outcome
from moorage.model.reason import NOT_IN_INVENTORY

_NOVA_WEIGHTS = "nova_weights"


def compared(result: PlacementResult) -> Decision:
    """The decision, with its comparison if the request is a shadow one that offers hosts."""
    decision, request = result.decision, result.decision.request
    if request is None or not request.options.shadow or not request.hosts:
        return decision
    if decision.outcome not in {Outcome.PLACED, Outcome.NO_HOST}:
        return decision
    comparison = compare_with(result, request.hosts[0], request.words.caller)
    explanation = f"{decision.explanation} {comparison.reason}"
    return decision._replace(comparison=comparison, explanation=explanation)


def compare_with(result: PlacementResult, theirs: str, chooser: str) -> Comparison:
    """`chooser` names whoever picked the host `theirs`. The decision is `placed` or `no_host`."""
    decision, evaluation, _ = result
    if decision.host == theirs:
        return Comparison(theirs, Verdict.SAME, 1, None, f"{chooser} chose the same host.")
    if evaluation is None:
        cause, why = "forced_destination", "the request does not force it"
    elif removal := _removal(evaluation, theirs):
        cause, why = removal
    else:
        return _ranked(evaluation, decision, theirs, chooser)
    verdict = Verdict.REMOVED if decision.hosts else Verdict.REFUSED
    return Comparison(theirs, verdict, None, cause, f"{chooser} chose {theirs}, but {why}.")


def _removal(evaluation: Evaluation, host: str) -> tuple[str, str] | None:
    """The cause and the clause, unless the host survived."""
    position = evaluation.run.candidates.position.get(host)
    if position is None:
        return "inventory", worded([NOT_IN_INVENTORY])
    for step, removed in evaluation.removals():
        if removed[position]:
            return step.name, step.verdict(evaluation.run, host)
    return None


def _ranked(evaluation: Evaluation, decision: Decision, theirs: str, chooser: str) -> Comparison:
    ours, position = decision.hosts[0], evaluation.run.candidates.position
    rank = decision.hosts.index(theirs) + 1 if theirs in decision.hosts else None
    winner, loser = np.searchsorted(evaluation.survivors, [position[ours], position[theirs]])
    gap = evaluation.scores[winner] - evaluation.scores[loser]
    if decision.ordered_by in {Ordering.HOLD, Ordering.SHUFFLE, Ordering.NOVA}:
        cause = "inventory" if decision.ordered_by == Ordering.NOVA else decision.ordered_by.value
        reason = f"{chooser} chose {theirs}, which is acceptable; the {cause} put {ours} first."
        return Comparison(theirs, Verdict.OUTRANKED, rank, cause, reason)
    if gap == 0:
        reason = f"{chooser} chose {theirs}, which scores the same as {ours}."
        return Comparison(theirs, Verdict.TIED, rank, None, reason)
    weigher = evaluation.main_lead(winner, loser)
    cause = weigher.name if weigher else _NOVA_WEIGHTS
    reason = f"{chooser} chose {theirs}, which trails {ours} by {gap:.3g}, mostly through {cause}."
    return Comparison(theirs, Verdict.OUTRANKED, rank, cause, reason)
