"""The weigher that scores a Kubernetes node by how full it is."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.columns.nodes import REPORTING
from moorage.engine.context import SchedulingContext
from moorage.engine.filters.nodes import room_for
from moorage.engine.step import Defaults, Weigher
from moorage.engine.weighers.arithmetic import Term, utilisation, weighted_mean
from moorage.model.domain import PODS
from moorage.model.errors import InvalidInputError


class NodeBinpack(Weigher):
    name = "binpack"
    domains = (PODS.name,)
    defaults: ClassVar[Defaults] = {"resourceWeights": {}}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        for resource, weight in params["resourceWeights"].items():
            if weight < 0:
                text = f"the weight of {resource} must be at least 0"
                raise InvalidInputError(text, "resourceWeights")

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        mean = weighted_mean(self._terms(run, survivors))
        if mean is None:
            return None
        return np.where(run.candidates.tagged(REPORTING)[survivors], np.minimum(mean, 1), 0.0)

    def contrast(
        self, run: SchedulingContext, survivors: Positions, better: int, worse: int
    ) -> str:
        pair = survivors[[better, worse]]
        (one, other), fill = run.candidates.names_of(pair), self.weigh(run, pair)
        if fill is None:
            return ""
        return f"With it, {one} would be {fill[0]:.0%} full and {other} {fill[1]:.0%}."

    def _terms(self, run: SchedulingContext, survivors: Positions) -> Iterator[Term]:
        for resource, amount in sorted(run.request.needs.requests.items()):
            free, capacity = room_for(run, resource)[:, survivors].astype(np.float64)
            weight = self.params["resourceWeights"].get(resource, 1.0)
            yield utilisation(weight, capacity - free + amount, capacity)
