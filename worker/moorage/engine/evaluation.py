"""Running a pipeline: filters, weighers and scores, with what each step did kept."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.pipeline import Pipeline
from moorage.engine.run import Run
from moorage.engine.step import Filter, Step, Weigher
from moorage.model.errors import MoorageError, StepError


class FilterFailedError(MoorageError):
    def __init__(self, step: Step, error: Exception) -> None:
        super().__init__(f"{step.name} failed: {error_text(error)}")
        self.step = step.name


class Filtered(NamedTuple):
    filter: Filter
    keeps: Mask | None  # Its verdict on every candidate; None when it did not apply.
    removed: int  # How many of those still there it removed.


class Weighed(NamedTuple):
    weigher: Weigher
    multiplier: float
    activations: Vector | None  # Per survivor; None when it was inactive.


class Evaluation:
    """`scores`, `base` and the activations have one entry per survivor."""

    def __init__(self, run: Run, pipeline: Pipeline) -> None:
        self.run = run
        self.pipeline = pipeline
        self.filtered: list[Filtered] = []
        self.weighed: list[Weighed] = []
        self.survivors: Positions = self._filter().nonzero()[0]
        weights = run.candidates.weights
        base = np.zeros(len(self.survivors)) if weights is None else weights[self.survivors]
        self.base: Vector = np.tanh(base) if pipeline.weighers and weights is not None else base
        self.scores = self._score()

    def removals(self) -> Iterator[tuple[Filter, Mask]]:
        """Each filter that removed hosts, and those that it was the first to remove."""
        alive = ~self.run.candidates.none()
        for step, keeps, removed in self.filtered:
            if keeps is not None and removed:
                yield step, alive & ~keeps
                alive &= keeps

    def main_lead(self, better: int, worse: int) -> Weigher | None:
        """The weigher that adds most to one survivor's lead over another; None for the weights."""
        leads: dict[Weigher | None, float] = {
            weigher: multiplier * (math.tanh(values[better]) - math.tanh(values[worse]))
            for weigher, multiplier, values in self.weighed
            if values is not None
        }
        leads[None] = self.base[better] - self.base[worse]
        return max(leads, key=leads.__getitem__)

    def _filter(self) -> Mask:
        left = self.run.candidates.size
        alive = ~self.run.candidates.none()
        for step, skipped in zip(
            self.pipeline.filters, _skipped(self.pipeline.filters), strict=True
        ):
            try:
                keeps = step.keep(self.run)
                if keeps is None:
                    self.filtered.append(skipped)
                    continue
                _check_mask(keeps, alive)
            except Exception as error:
                raise FilterFailedError(step, error) from error
            alive &= keeps
            before, left = left, int(np.count_nonzero(alive))
            self.filtered.append(Filtered(step, keeps, before - left))
        return alive

    def _score(self) -> Vector:
        scores = self.base
        for step, multiplier in self.pipeline.weighers if len(scores) else ():
            try:
                activations = _checked_vector(step.weigh(self.run, self.survivors), len(scores))
            except Exception as error:  # noqa: BLE001 - A preference must never cost a boot.
                self.run.warn(f"{step.name} was left out: {error_text(error)}.")
                continue
            self.weighed.append(Weighed(step, multiplier, activations))
            if activations is not None:
                pull = np.tanh(activations)
                scores = scores + (pull if multiplier == 1 else multiplier * pull)
        return scores


@lru_cache(maxsize=64)
def _skipped(filters: tuple[Filter, ...]) -> list[Filtered]:
    return [Filtered(step, None, 0) for step in filters]


def _check_mask(mask: Mask, like: Mask) -> None:
    if not (isinstance(mask, np.ndarray) and mask.dtype == like.dtype and mask.shape == like.shape):
        raise StepError("it did not give one true or false for each candidate")


def _checked_vector(activations: Vector | None, size: int) -> Vector | None:
    if activations is None:
        return None
    activations = np.asarray(activations, dtype=np.float64)
    if activations.shape != (size,):
        raise StepError(f"it gave {activations.size} activations for {size} hosts")
    if not math.isfinite(np.add.reduce(activations)):
        raise StepError("it gave an activation that is not a finite number")
    return activations


def error_text(error: Exception) -> str:
    return str(error) if isinstance(error, StepError) else f"{type(error).__name__}: {error}"
