"""Running a pipeline's filters, with a cache for the first ones.

Most requests differ only in their VM and project. The first filters of a pipeline read the zone,
the flavor and the hosts' tags, which seldom change. So their result is cached for each combination
of the attributes that they read, which is called a shape.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from moorage.engine.arrays import Mask
from moorage.engine.columns.table import keep
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Filter, NovaAwareFilter, Step, error_text
from moorage.model.decision import FunnelStep
from moorage.model.errors import MoorageError, StepError

# Together, these bound the memory: an entry has a few masks, and its key.
_MAX_SHAPES = 512
_MAX_CELLS = 4_000_000
_MAX_SHAPE_LENGTH = 2_000


class FilterFailedError(MoorageError):
    def __init__(self, step: Step, error: Exception) -> None:
        super().__init__(f"{step.name} failed: {error_text(error)}")
        self.step = step.name


class Filtered(NamedTuple):
    filter: Filter
    keeps: Mask | None  # Its result for every candidate; None when it did not apply.
    removed: int  # How many of the remaining candidates it removed.


class FilterResults(NamedTuple):
    filtered: tuple[Filtered, ...]
    funnel: tuple[FunnelStep, ...]
    alive: Mask
    left: int


class _Idle(NamedTuple):
    """A filter, and what it gives when it does not apply."""

    filter: Filter
    filtered: Filtered
    stage: FunnelStep


class _Plan:
    def __init__(self, filters: tuple[Filter, ...]) -> None:
        idle = [_Idle(step, Filtered(step, None, 0), FunnelStep(step.name, 0)) for step in filters]
        # A subclass may look at more than its parent does, so `reads` is not inherited.
        self.cacheable = list(takewhile(lambda one: "reads" in vars(type(one.filter)), idle))
        self.rest = idle[len(self.cacheable) :]
        reads = {name for one in self.cacheable for name in one.filter.reads}
        self.shape_of = attrgetter("domain", *sorted(reads))


_plan = lru_cache(maxsize=64)(_Plan)


def run_filters(run: SchedulingContext, filters: tuple[Filter, ...]) -> FilterResults:
    # The steps of a refusal by Nova serve only once, so they would just clog the cache.
    plan = _Plan(filters) if run.request.nova.refusal else _plan(filters)
    vetted = run.request.vetted
    prefix = _cached_prefix(run, plan)
    # The cache has the inventory's view. It serves a vetted request only if Nova agrees with it.
    if vetted and (run.offered & ~prefix.alive).any():
        prefix = _apply(run, plan.cacheable, _unfiltered(run), vetted=True)
    return _apply(run, plan.rest, prefix, vetted=vetted)


def _spared(run: SchedulingContext, step: Filter) -> Mask | None:
    return step.vetted_by_nova(run) if isinstance(step, NovaAwareFilter) else None


def _unfiltered(run: SchedulingContext) -> FilterResults:
    return FilterResults((), (), run.candidates.all(), run.candidates.size)


def _cached_prefix(run: SchedulingContext, plan: _Plan) -> FilterResults:
    candidates = run.candidates
    known, shape = candidates.table.by_tags, plan.shape_of(run.request)
    key: Hashable = plan, shape
    is_whole_table = candidates.weights is None
    if is_whole_table and key in known:
        results: FilterResults = known[key][0]
        for warning in known[key][1]:
            run.warn(warning)
        return results
    earlier, run.warnings = run.warnings, []
    results = _apply(run, plan.cacheable, _unfiltered(run))
    if is_whole_table and len(repr(shape)) <= _MAX_SHAPE_LENGTH:
        most = min(_MAX_SHAPES, _MAX_CELLS // (candidates.size + 1) + 1)
        keep(known, key, (results, run.warnings), most)
    run.warnings = list(dict.fromkeys((*earlier, *run.warnings)))
    return results


def _apply(
    run: SchedulingContext, steps: Sequence[_Idle], so_far: FilterResults, *, vetted: bool = False
) -> FilterResults:
    filtered, funnel, alive, left = [*so_far.filtered], [*so_far.funnel], so_far.alive, so_far.left
    for step, result, stage in steps:
        try:
            keeps = step.keep(run)
            if keeps is not None:
                _check_mask(keeps, alive)
                if vetted and (spared := _spared(run, step)) is not None:
                    run.disputes.append((spared & ~keeps, partial(step.verdict, run)))
                    keeps = keeps | spared
        except Exception as error:
            raise FilterFailedError(step, error) from error
        if keeps is None:
            filtered.append(result)
            funnel.append(stage)
        else:
            alive = alive & keeps
            before, left = left, int(np.count_nonzero(alive))
            filtered.append(Filtered(step, keeps, before - left))
            funnel.append(FunnelStep(step.name, before - left) if before > left else stage)
    return FilterResults(tuple(filtered), tuple(funnel), alive, left)


def _check_mask(mask: Mask, like: Mask) -> None:
    if not (isinstance(mask, np.ndarray) and mask.dtype == like.dtype and mask.shape == like.shape):
        raise StepError("it did not give one true or false for each candidate")
