"""The explanation that every decision carries."""

from collections.abc import Callable

from moorage.engine.arrays import Mask
from moorage.engine.context import SchedulingContext
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.placement.ranking import Ranking
from moorage.engine.placement.vetoes import veto_text
from moorage.engine.step import Filter, RefusalOrder, Weigher
from moorage.model.decision import LIMIT_STEP, Ordering
from moorage.model.domain import NOVA, Domain
from moorage.model.text import count_text

NOTICEABLE = 0.01
_DEFAULT_PLACEMENT_LIMIT = 1_000
_REORDERED = {
    Ordering.LIMIT: "It is the best of those offered; a host that was not offered scores higher.",
    Ordering.HOLD: "It goes first because the {subject} already holds room there.",
    Ordering.SHUFFLE: "It was drawn by lot from the best, to spread evacuations.",
    Ordering.NOVA: "Nova weighs down the hosts that score higher, or our inventory doubts them.",
}


def reordering(ordered_by: Ordering, words: Domain) -> str:
    return _REORDERED[ordered_by].format(subject=words.subject)


def placement(evaluation: Evaluation, ranking: Ranking, described: str, hosts: list[str]) -> str:
    run, best = evaluation.run, ranking.order[:2].tolist()
    words = run.request.words
    fit = f"{ranking.offered:,} of {count_text(run.candidates.size, words.place)} could take it"
    text = f"Placed {described} on {hosts[0]}; {fit}."
    if ranking.vetoed is not None:
        vetoed = run.candidates.names[evaluation.survivors[ranking.vetoed]]
        text += f" {veto_text(run, vetoed, hosts[0])}"
    elif ranking.ordered_by != Ordering.SCORE:
        text += f" {reordering(ranking.ordered_by, words)}"
    elif len(hosts) > 1:
        text += f" {_lead(evaluation, best[0], best[1], hosts[1])}"
    for weigher, _, activations, _ in evaluation.weighed:
        if activations is not None and type(weigher).remark is not Weigher.remark:
            remark = _worded(weigher.remark, run, evaluation.survivors, activations)
            text += "" if remark in text else remark
    return text


def _worded(wording: Callable[..., str], *arguments: object) -> str:
    """A weigher's sentence with a leading space, or nothing if it has none."""
    try:
        return f" {wording(*arguments)}".rstrip()
    except Exception:  # noqa: BLE001 - A plugin's broken wording must not fail a boot.
        return ""


def _lead(evaluation: Evaluation, winner: int, second: int, runner_up: str) -> str:
    gap = evaluation.scores.item(winner) - evaluation.scores.item(second)
    if gap == 0:
        return f"It ties with {runner_up} and comes first by name."
    narrowly = "" if gap > NOTICEABLE else "narrowly "
    return f"It {narrowly}leads {runner_up} by {gap:.3g}, {main_reason(evaluation, winner, second)}"


def main_reason(evaluation: Evaluation, better: int, worse: int) -> str:
    """The end of a sentence on why one survivor scores higher than another."""
    reason = evaluation.main_lead(better, worse)
    if reason is None:
        return f"mostly through {evaluation.run.request.words.caller}'s own weights."
    text = f"mostly through {reason.name}."
    # Under a negative multiplier, the weigher's own preference is the opposite one.
    if any(one.weigher is reason and one.multiplier > 0 for one in evaluation.weighed):
        text += _worded(reason.contrast, evaluation.run, evaluation.survivors, better, worse)
    return text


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
    # Leave out the hosts that Nova did not offer. They could never have been chosen.
    relevant = run.candidates.all()
    if run.request.limited:
        relevant = run.offered
    if not relevant.any():
        return LIMIT_STEP, "None of the hosts that the request offers is in the inventory."
    *others, (step, removed) = narrowing(evaluation, relevant)
    text = step.refusal(run, removed)
    if others:
        counts = [f"{int(mask.sum()):,} by {other.topic or other.name}" for other, mask in others]
        text += f" Other {run.request.words.place}s were ruled out: {', '.join(counts)}."
    if survivors := len(evaluation.survivors):
        text += f" {count_text(survivors, 'host')} that the request does not offer would fit."
        text += _cut_short(run)
    return step.name, text


def _cut_short(run: SchedulingContext) -> str:
    """Placement cannot see reservations, so its first answers may all be reserved hosts."""
    request, advice = run.request, "raise [scheduler] max_placement_results in nova.conf"
    if request.nova.limit_reached:
        return f" Placement stopped at {request.nova.limit_reached:,} candidates: {advice}."
    # Only the shim knows for sure.
    unsure = request.domain == NOVA.name and not request.nova.checked_at
    if unsure and len(request.hosts) <= _DEFAULT_PLACEMENT_LIMIT < run.candidates.size:
        return f" If Placement stopped at its limit of candidates, {advice}."
    return ""


def narrowing(evaluation: Evaluation, left: Mask) -> list[tuple[Filter, Mask]]:
    """The filters that rule hosts out, and those hosts. The last is the one real cause.

    The pipeline's own order would mislead. If the only host with room belongs to another
    project, the refusal should blame capacity, and not the tenancy filter.
    """
    applied = [(step, keeps) for step, keeps, _ in evaluation.filtered if keeps is not None]
    applied.sort(key=lambda pair: pair[0].refusal_order)
    for step, keeps in applied:
        if step.refusal_order != RefusalOrder.ROOM and not (keeps & left).any():
            return [(step, left)]  # It leaves no host, whatever the others do.
    removals = []
    for step, keeps in applied:
        if (removed := left & ~keeps).any():
            removals.append((step, removed))
            left = left & keeps
    return removals
