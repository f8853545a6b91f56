"""Computes the findings. Every claim about what would happen comes from a real pipeline run."""

from itertools import pairwise

import numpy as np

from moorage.core.explain.findings import (
    Alternative,
    Findings,
    Hosts,
    Impact,
    InputOutcome,
    Pair,
    Stage,
    Winner,
)
from moorage.core.explain.trial import Trial
from moorage.core.explain.why_not import verdict_on
from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.filters.capacity import HasEnoughCapacity, missing_share
from moorage.engine.placement.explanation import NOTICEABLE, narrowing
from moorage.model.decision import LIMIT_STEP, Ordering

_MAX_NAMED = 10
_BEST_SHOWN = 8
_HOSTS_SHOWN = 18
_Step = tuple[str, str, Mask | None]  # Its name, its topic, and the hosts that it keeps.


def analyse(trial: Trial) -> Findings:
    weighers = list(trial.contributions)
    without_filter = [
        Alternative(step.name, trial.winner_without(step))
        for step, keeps in trial.verdicts
        if not keeps.all()
    ]
    without_weigher = [Alternative(name, trial.winner_at({name: 0.0})) for name in weighers]
    critical = [one for one in without_filter + without_weigher if one.winner != trial.winner]
    pipeline = trial.evaluation.pipeline
    every = len(critical) == len(pipeline.filters) + len(pipeline.weighers)
    top = list(pairwise(trial.order[:3]))
    indirect = [
        step.name
        for step, keeps in trial.verdicts
        for one in critical
        if one.step == step.name and one.winner and keeps[trial.run.candidates.position[one.winner]]
    ]
    impacts = _impacts(trial) if trial.winner else []
    credited = [one.step for one in critical] + [one.step for one in impacts if one.lifted]
    reordered = trial.winner is not None and trial.ordered_by != Ordering.SCORE
    return Findings(
        candidates=trial.run.candidates.size,
        funnel=_stages(trial, _pipeline_order(trial)),
        narrowing=_stages(trial, _refusal_order(trial)),
        survivors=Hosts(len(trial.order), sorted(trial.ranks)[:_MAX_NAMED]),
        winner=_winner(trial),
        reordered_by=trial.ordered_by.value if reordered else None,
        input=_input_outcome(trial),
        critical=critical,
        indirect=indirect,
        critical_share="none" if not critical else "all" if every else "some",
        counterfactual=next((one for one in without_weigher if one in critical), None),
        impacts=impacts,
        pairs=[_pair(trial, ahead, behind) for ahead, behind in top],
        negligible=_negligible(trial, top, credited),
        hosts=[verdict_on(trial, host) for host in _hosts_to_show(trial)],
    )


def _objection_counts(trial: Trial) -> Positions:
    counts = (~trial.offered).astype(np.intp)
    for _, keeps in trial.verdicts:
        counts += ~keeps
    return counts


def _pipeline_order(trial: Trial) -> list[_Step]:
    steps = [(step.name, step.topic, keeps) for step, keeps, _ in trial.evaluation.filtered]
    return [*steps, *_limit(trial)]


def _refusal_order(trial: Trial) -> list[_Step]:
    if trial.winner or trial.run.request.nova.refusal or not trial.run.candidates.size:
        return []
    removals = narrowing(trial.evaluation, trial.offered) if trial.offered.any() else []
    return [*_limit(trial), *((step.name, step.topic, ~removed) for step, removed in removals)]


def _limit(trial: Trial) -> list[_Step]:
    return [(LIMIT_STEP, "offered hosts", trial.offered)] if trial.run.request.limited else []


def _stages(trial: Trial, steps: list[_Step]) -> list[Stage]:
    candidates, rejected_once = trial.run.candidates, _objection_counts(trial) == 1
    stages, alive = [], candidates.all()
    for name, topic, keeps in steps:
        removed = candidates.none() if keeps is None else alive & ~keeps
        alive = alive & ~removed
        hosts = Hosts(int(removed.sum()), candidates.names_of(np.flatnonzero(removed)[:_MAX_NAMED]))
        left, alone = int(alive.sum()), int((removed & rejected_once).sum())
        stages.append(Stage(name, topic or step_topic(name), keeps is not None, hosts, left, alone))
    return stages


def step_topic(name: str) -> str:
    return name.removeprefix("filter_").replace("_", " ")


def _winner(trial: Trial) -> Winner | None:
    if trial.winner is None:
        return None
    score, *others = trial.evaluation.scores[trial.order[:2]].tolist()
    evaluated = trial.run.candidates.size
    if not others:
        return Winner(trial.winner, score, evaluated, None, None, "perfect")
    gap = score - others[0]
    certainty = "high" if gap >= 0.5 else "medium" if gap >= 0.2 else "low"
    return Winner(trial.winner, score, evaluated, trial.names[trial.order[1]], gap, certainty)


def _input_outcome(trial: Trial) -> InputOutcome | None:
    weights = trial.run.request.weights
    if not weights:
        return None
    # If several hosts share the best weight, treat the best-ranked one as the caller's favourite.
    order = sorted(weights, key=lambda h: (-weights[h], trial.ranks.get(h, np.inf), h))
    rank = trial.ranks.get(order[0])
    outcome = "filtered" if rank is None else "confirmed" if rank == 1 else "demoted"
    winners = order.index(trial.winner) + 1 if trial.winner and trial.winner in weights else None
    return InputOutcome(order[0], outcome, rank, winners)


def _impacts(trial: Trial) -> list[Impact]:
    evaluation, candidates, best = trial.evaluation, trial.run.candidates, trial.order[0]
    position = evaluation.survivors[best]
    scores = np.zeros(candidates.size) if candidates.weights is None else candidates.weights
    scores = np.tanh(scores) if evaluation.pipeline.weighers else scores.copy()

    def leads(scores: Vector, alive: Mask) -> bool:
        return int((scores[alive] >= scores[position]).sum()) == 1

    impacts, alive = [], trial.offered
    for step, keeps, removed in evaluation.filtered:
        before, alive = leads(scores, alive), alive if keeps is None else alive & keeps
        impacts.append(Impact(step.name, 0.0, removed, leads(scores, alive) and not before))
    for weigher, *_ in evaluation.weighed:
        before, change = leads(scores, alive), 0.0
        if (values := trial.contributions.get(weigher.name)) is not None:
            scores[evaluation.survivors] += values
            change = float(values[best])
        impacts.append(Impact(weigher.name, change, 0, leads(scores, alive) and not before))
    return sorted(impacts, key=lambda one: (-abs(one.score_change), not one.lifted, one.step))


def _pair(trial: Trial, ahead: int, behind: int) -> Pair:
    evaluation = trial.evaluation
    margins = {
        name: float(values[ahead] - values[behind]) for name, values in trial.contributions.items()
    }
    helper = max(margins, key=margins.__getitem__, default="")
    opponent = min(margins, key=margins.__getitem__, default="")
    base = float(evaluation.base[ahead] - evaluation.base[behind])
    reason, margin = ("base", base) if abs(base) > NOTICEABLE else ("narrow", None)
    if margins.get(helper, 0) > NOTICEABLE:
        reason, margin = helper, margins[helper]
    opposed = (opponent, margins[opponent]) if margins.get(opponent, 0) < -NOTICEABLE else None
    gap = float(evaluation.scores[ahead] - evaluation.scores[behind])
    names = trial.names[ahead], trial.names[behind]
    return Pair(*names, gap, reason, margin, *(opposed or (None, None)))


def _negligible(trial: Trial, pairs: list[tuple[int, int]], credited: list[str]) -> list[str]:
    """However little a weigher adds, it matters if it decides between hosts that are close."""
    evaluation = trial.evaluation
    leaders = (
        evaluation.main_lead(ahead, behind)
        for ahead, behind in pairs
        if evaluation.scores[ahead] > evaluation.scores[behind]
    )
    deciding = {*credited, *(weigher.name for weigher in leaders if weigher)}
    return [
        weigher.name
        for weigher, *_ in (evaluation.weighed if pairs else ())
        if weigher.name not in deciding
        if (values := trial.contributions.get(weigher.name)) is None
        or all(abs(values[ahead] - values[behind]) < NOTICEABLE for ahead, behind in pairs)
    ]


def _hosts_to_show(trial: Trial) -> list[str]:
    """The best hosts, then those with the fewest rejections, and each filter's nearest miss."""
    run, counts = trial.run, _objection_counts(trial)
    missing = np.zeros(run.candidates.size)
    for step, _ in trial.verdicts:
        if isinstance(step, HasEnoughCapacity):
            missing = missing_share(run, run.free(step.view(run))).sum(axis=0)
            if run.world.has_described_hosts:
                missing += step.resources(run).distances(run.candidates.all())
    order = np.lexsort((missing, counts))
    order = order[counts[order] > 0]
    best = [trial.names[index] for index in trial.order[:_BEST_SHOWN]]
    chosen = {int(at) for _, keeps in trial.verdicts for at in order[~keeps[order]][:2]}
    for at in order[:_HOSTS_SHOWN]:
        if len(chosen) + len(best) < _HOSTS_SHOWN:
            chosen.add(int(at))
    return best + run.candidates.names_of(order[np.isin(order, list(chosen))])
