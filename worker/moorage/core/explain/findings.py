"""The findings about a whole decision. Every field is published as JSON under its own name."""

from dataclasses import dataclass

from moorage.core.explain.why_not import HostVerdict


@dataclass(frozen=True)
class Hosts:
    count: int
    names: list[str]  # The first ten by name.


@dataclass(frozen=True)
class Stage:
    step: str
    topic: str
    applied: bool
    removed: Hosts
    left: int
    # How many hosts only this step rejects.
    alone: int


@dataclass(frozen=True)
class Winner:
    host: str
    score: float
    evaluated: int
    runner_up: str | None
    gap: float | None
    certainty: str  # perfect, high, medium or low.


@dataclass(frozen=True)
class InputOutcome:
    """What happened to the host with the caller's best weight."""

    favourite: str
    fate: str  # confirmed, filtered or demoted.
    rank: int | None
    winners_input_rank: int | None


@dataclass(frozen=True)
class Alternative:
    """The host that would win without a step."""

    step: str
    winner: str | None


@dataclass(frozen=True)
class Impact:
    step: str
    score_change: float
    competitors_removed: int
    lifted: bool


@dataclass(frozen=True)
class Pair:
    ahead: str
    behind: str
    gap: float
    reason: str  # A weigher's name, "base" or "narrow".
    margin: float | None
    opposed: str | None
    opposed_margin: float | None


@dataclass(frozen=True)
class Findings:
    candidates: int
    funnel: list[Stage]
    # For a refusal: the steps as its explanation counts them, which ends with the cause.
    narrowing: list[Stage]
    survivors: Hosts
    winner: Winner | None
    reordered_by: str | None
    input: InputOutcome | None
    critical: list[Alternative]
    indirect: list[str]  # The critical filters that do not remove the host which would win.
    critical_share: str  # none, some or all.
    counterfactual: Alternative | None
    impacts: list[Impact]
    pairs: list[Pair]
    negligible: list[str]
    # The best hosts, and then the nearest misses.
    hosts: list[HostVerdict]
