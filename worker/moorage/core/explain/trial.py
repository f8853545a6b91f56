"""Repeats a decision, so that it can be inspected and varied."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from moorage.core.decide import evaluate
from moorage.core.hold_policy import HOLD_POLICIES
from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.pipeline import Pipeline, Weighted
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.placement.ranking import rank
from moorage.engine.state import State
from moorage.engine.step import Filter
from moorage.model.decision import Decision
from moorage.model.request import Request


class Trial:
    """A repeated decision, valid until the state changes. Indexes refer to its survivors."""

    def __init__(self, evaluation: Evaluation, held_hosts: tuple[str, ...], seed: str) -> None:
        self.evaluation = evaluation
        self.run = evaluation.run
        self._held_hosts = held_hosts
        self._seed = seed
        ranking = rank(evaluation, held_hosts, seed)
        self.order: Positions = ranking.order
        self.ordered_by = ranking.ordered_by
        self.names = self.run.candidates.names_of(evaluation.survivors)
        self.winner = self.names[self.order[0]] if len(self.order) else None

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def ranks(self) -> dict[str, int]:
        """The rank of each host that the answer could name, counting from 1."""
        return {self.names[index]: place for place, index in enumerate(self.order, start=1)}

    @cached_property
    def offered(self) -> Mask:
        """The candidates that the answer was allowed to name."""
        request, candidates = self.run.request, self.run.candidates
        return candidates.named(request.hosts) if request.limited else candidates.all()

    @cached_property
    def contributions(self) -> dict[str, Vector]:
        """What each active weigher added to each survivor's score, in pipeline order."""
        return {
            # Adding 0.0 turns a negative zero into zero.
            weigher.name: values + 0.0
            for weigher, _, _, values in self.evaluation.weighed
            if values is not None
        }

    @cached_property
    def verdicts(self) -> list[tuple[Filter, Mask]]:
        """Each filter that applied, and the candidates that it would keep."""
        return [(step, keeps) for step, keeps, _ in self.evaluation.filtered if keeps is not None]

    def winner_without(self, unwanted: Filter) -> str | None:
        pipeline = self.evaluation.pipeline
        filters = tuple(step for step in pipeline.filters if step is not unwanted)
        return self._winner_of(replace(pipeline, filters=filters))

    def winner_at(self, multipliers: Mapping[str, float]) -> str | None:
        pipeline = self.evaluation.pipeline
        weighers = tuple(
            Weighted(weigher, multipliers.get(weigher.name, multiplier))
            for weigher, multiplier in pipeline.weighers
        )
        return self._winner_of(replace(pipeline, weighers=weighers))

    def _winner_of(self, pipeline: Pipeline) -> str | None:
        return Trial(Evaluation(self.run, pipeline), self._held_hosts, self._seed).winner


def retry(
    state: State, request: Request, now: float, message_id: str = ""
) -> tuple[Decision, Trial | None]:
    """Decide again. If a pipeline ran, also return a trial that ignores `max_candidates`."""
    decision = evaluate(state, request, now, message_id).decision
    uncut = replace(request, options=replace(request.options, max_candidates=0, detail=False))
    evaluation = evaluate(state, uncut, now, message_id).evaluation
    if evaluation is None:
        return decision, None
    held_hosts = HOLD_POLICIES[request.domain].held_hosts(state, request, now)
    return decision, Trial(evaluation, held_hosts, message_id or request.instance)
