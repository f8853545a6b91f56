"""Why one host was or was not chosen."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from moorage.core.explain.trial import Trial
from moorage.engine.arrays import Vector
from moorage.engine.filters.capacity import HasEnoughCapacity
from moorage.engine.placement.explanation import main_reason, reordering
from moorage.engine.placement.vetoes import tiers, veto_text
from moorage.engine.step import Filter, LinearWeigher
from moorage.model.decision import Ordering
from moorage.model.inventory.host_names import HostNames
from moorage.model.resources import whole_mib

# Past this, "it would win" is true but no setting that anyone would use.
_LARGEST_MULTIPLIER = 1e6


class Standing(StrEnum):
    CHOSEN = "chosen"
    OUTRANKED = "outranked"
    REMOVED = "removed"
    NOT_OFFERED = "not_offered"
    NOT_CONSIDERED = "not_considered"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Objection:
    step: str
    text: str
    codes: list[str]
    # For lack of room, rounded up.
    short_vcpus: float | None = None
    short_memory_mb: int | None = None


@dataclass(frozen=True)
class Contribution:
    weigher: str
    multiplier: float
    value: float
    winners_value: float
    # A multiplier close to the nearest at which the host wins, all else being equal.
    wins_at: float | None = None


@dataclass(frozen=True)
class HostVerdict:
    host: str
    standing: Standing
    text: str
    objections: list[Objection] = field(default_factory=list)
    rank: int | None = None
    score: float | None = None
    base: float | None = None
    contributions: list[Contribution] = field(default_factory=list)


def why_not(trial: Trial, host: str) -> HostVerdict:
    verdict = verdict_on(trial, host)
    if verdict.standing != Standing.OUTRANKED:
        return verdict
    contributions = [
        replace(one, wins_at=_winning_multiplier(trial, host, one)) for one in verdict.contributions
    ]
    levers = [
        f"{one.weigher} at {one.wins_at:.12g} instead of {one.multiplier:.12g}"
        for one in contributions
        if one.wins_at is not None
    ]
    advice = " No single multiplier would make it win."
    if levers:
        advice = f" It would win with the multiplier of {', or of '.join(levers)}."
    return replace(verdict, text=verdict.text + advice, contributions=contributions)


def verdict_on(trial: Trial, host: str) -> HostVerdict:
    """Like `why_not`, without the search for multipliers."""
    run = trial.run
    position = run.candidates.position.get(host)
    if position is None:
        return _no_candidate(trial, host)
    objections = [
        _objection(trial, step, host) for step, keeps in trial.verdicts if not keeps[position]
    ]
    if objections:
        first, *rest = objections
        text = f"{host} was removed by {first.step}: {first.text}."
        text += "".join(f" {one.step} would remove it too: {one.text}." for one in rest)
        if not trial.offered[position]:
            text += " Nor does the request offer it."
        return HostVerdict(host, Standing.REMOVED, text, objections)
    if host not in trial.ranks:
        text = f"{host} passes every filter, but is not among the hosts that the request offers."
        return HostVerdict(host, Standing.NOT_OFFERED, text)
    return _ranked(trial, host)


def _no_candidate(trial: Trial, host: str) -> HostVerdict:
    candidates = trial.run.candidates
    if host in candidates.table.members:
        pipeline = trial.evaluation.pipeline.spec.name
        text = f"{host} is not listed in the request, and {pipeline} only ranked listed hosts."
        return HostVerdict(host, Standing.NOT_CONSIDERED, text)
    names = HostNames(candidates.position)
    alike = names.matches(host) or list(filter(None, [names.nearest(host)]))
    advice = f" Did you mean {' or '.join(sorted(alike)[:5])}?" if alike else ""
    where = "inventory had" if candidates.weights is None else "request listed"
    text = f"The {where} no {trial.run.request.words.place} {host}.{advice}"
    return HostVerdict(host, Standing.UNKNOWN, text)


def _objection(trial: Trial, step: Filter, host: str) -> Objection:
    reasons = step.reasons(trial.run, host)
    objection = Objection(step.name, step.verdict(trial.run, host), [one.code for one in reasons])
    if not isinstance(step, HasEnoughCapacity) or not (short := reasons[0].values.get("short")):
        return objection
    vcpus = math.ceil(short.cpu * 1000) / 1000
    return replace(objection, short_vcpus=vcpus, short_memory_mb=whole_mib(short.memory))


def _ranked(trial: Trial, host: str) -> HostVerdict:
    evaluation, own, best = trial.evaluation, trial.index[host], trial.order[0]
    multipliers = {weigher.name: multiplier for weigher, multiplier, *_ in evaluation.weighed}
    contributions = [
        Contribution(name, multipliers[name], float(values[own]), float(values[best]))
        for name, values in trial.contributions.items()
    ]
    score, place = float(evaluation.scores[own]), trial.ranks[host]
    if place == 1:
        text = f"{host} was chosen, with a score of {score:.3f}."
    else:
        text = f"{host} could take it, and came {_ordinal(place)} of {len(trial.order):,}"
        text += _behind(trial, own)
    standing = Standing.CHOSEN if place == 1 else Standing.OUTRANKED
    base = float(evaluation.base[own])
    return HostVerdict(host, standing, text, [], place, score, base, contributions)


def _behind(trial: Trial, own: int) -> str:
    evaluation, best = trial.evaluation, trial.order[0]
    gap = evaluation.scores[best] - evaluation.scores[own]
    if _is_in_later_tier(trial, own):
        return f". {veto_text(trial.run, trial.names[own], trial.names[best])}"
    if trial.ordered_by in {Ordering.HOLD, Ordering.SHUFFLE}:
        why = reordering(trial.ordered_by, trial.run.request.words)
        return f". Scores did not put {trial.winner} first. {why}"
    if gap == 0:
        return f": it ties with {trial.winner}, which comes first by name."
    return f", {gap:.3g} behind {trial.winner}, {main_reason(evaluation, best, own)}"


def _is_in_later_tier(trial: Trial, own: int) -> bool:
    tier, survivors = tiers(trial.run), trial.evaluation.survivors
    return tier is not None and bool(tier[survivors[own]] > tier[survivors[trial.order[0]]])


def _winning_multiplier(trial: Trial, host: str, lever: Contribution) -> float | None:
    """Scores are linear in a multiplier, so each rival bounds it from one side."""
    evaluation, own = trial.evaluation, trial.index[host]
    pulls: Vector = next(
        values if isinstance(weigher, LinearWeigher) else np.tanh(values)
        for weigher, _, values, _ in evaluation.weighed
        if weigher.name == lever.weigher and values is not None
    )
    rest = evaluation.scores - lever.multiplier * pulls
    slopes, deficits = pulls[own] - pulls[trial.order], rest[trial.order] - rest[own]
    with np.errstate(over="ignore"):
        low = (deficits[slopes > 0] / slopes[slopes > 0]).max(initial=-math.inf)
        high = (deficits[slopes < 0] / slopes[slopes < 0]).min(initial=math.inf)
    bound, direction = (float(low), 1) if lever.multiplier <= low else (float(high), -1)
    if not low < high or abs(bound) > _LARGEST_MULTIPLIER:
        return None
    for digits in range(2, 7):
        # The first round figure that is clear of the bound, even after rounding errors.
        figure = direction * (math.floor(direction * bound * 10**digits + 1e-6) + 1) / 10**digits
        if low < figure < high:
            return figure if trial.winner_at({lever.weigher: figure}) == host else None
    return None


def _ordinal(number: int) -> str:
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{suffix}"
