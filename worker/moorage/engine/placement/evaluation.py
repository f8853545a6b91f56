"""Running a pipeline's filters and weighers, and recording what each step did."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.pipeline import Pipeline
from moorage.engine.placement.filtering import run_filters
from moorage.engine.step import Filter, LinearWeigher, Weigher, error_text
from moorage.model.errors import StepError


class Weighed(NamedTuple):
    weigher: Weigher
    multiplier: float
    activations: Vector | None  # Per survivor; None when it was inactive.
    contributions: Vector | None  # What it added to each survivor's score.


class Evaluation:
    """`scores`, `base` and the activations have one entry per survivor."""

    def __init__(self, run: SchedulingContext, pipeline: Pipeline) -> None:
        self.run = run
        self.pipeline = pipeline
        self.filtered, self.funnel, alive, _ = run_filters(run, pipeline.filters)
        self.weighed: list[Weighed] = []
        self.survivors: Positions = alive.nonzero()[0]
        weights = run.candidates.weights
        base = np.zeros(len(self.survivors)) if weights is None else weights[self.survivors]
        self.base: Vector = np.tanh(base) if pipeline.weighers and weights is not None else base
        self.scores = self._score()

    def removals(self) -> Iterator[tuple[Filter, Mask]]:
        """Each filter that removed hosts, and those that it was the first to remove."""
        alive = self.run.candidates.all()
        for step, keeps, removed in self.filtered:
            if keeps is not None and removed:
                yield step, alive & ~keeps
                alive &= keeps

    def main_lead(self, better: int, worse: int) -> Weigher | None:
        """The weigher that adds most to one survivor's lead over another; None for the weights."""
        leads: dict[Weigher | None, float] = {
            weigher: values.item(better) - values.item(worse)
            for weigher, _, _, values in self.weighed
            if values is not None
        }
        leads[None] = self.base.item(better) - self.base.item(worse)
        return max(leads, key=leads.__getitem__)

    def _score(self) -> Vector:
        scores = self.base
        for step, multiplier in self.pipeline.weighers if len(scores) else ():
            try:
                activations = pull = step.weigh(self.run, self.survivors)
                if activations is not None:
                    activations = _checked_vector(activations, len(scores))
                    pull = self._contributions(step, multiplier, activations)
            except Exception as error:  # noqa: BLE001 - A broken weigher must not fail a boot.
                self.run.warn(f"{step.name} was left out: {error_text(error)}.")
                continue
            self.weighed.append(Weighed(step, multiplier, activations, pull))
            if pull is not None:
                scores = pull + scores
        return scores

    def _contributions(self, step: Weigher, multiplier: float, activations: Vector) -> Vector:
        if isinstance(step, LinearWeigher):
            return step.multipliers(self.run, self.survivors, multiplier) * activations
        pull = np.tanh(activations)
        if multiplier != 1:
            pull *= multiplier
        return pull


def _checked_vector(activations: Vector, size: int) -> Vector:
    activations = np.asarray(activations, dtype=np.float64)
    if activations.shape != (size,):
        raise StepError(f"it gave {activations.size} activations for {size} hosts")
    extremes = activations.item(activations.argmin()), activations.item(activations.argmax())
    if not math.isfinite(sum(extremes)):
        raise StepError("it gave an activation that is not a finite number")
    return activations
