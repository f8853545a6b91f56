"""Weighers that score a KVM host by how full and how large it is."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Defaults, Weigher
from moorage.engine.weighers.arithmetic import Term, resource_weights, utilisation, weighted_mean


class Binpack(Weigher):
    name = "kvm_binpack"
    defaults: ClassVar[Defaults] = {"resourceWeights": {}}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._weights = resource_weights(params, allow_zero=False)

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        load, capacity, size = run.load(), run.capacity(), run.request.demand.size
        return weighted_mean(
            utilisation(weight, load[row][survivors] + float(size[row]), capacity[row][survivors])
            for row, weight in self._weights.items()
        )


class LeastAllocated(Weigher):
    name = "kvm_least_allocated"

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        size = np.array(run.request.demand.size, dtype=np.float64)[:, None]
        load, capacity = run.load()[:, survivors] + size, run.capacity()[:, survivors]
        shares = np.divide(load, capacity, out=np.ones_like(load), where=capacity > 0)
        # The fuller resource counts. With a mean, idle memory would hide that the CPUs run out.
        left: Vector = 1 - shares.max(axis=0)
        return left


class PreferSmallerHosts(Weigher):
    name = "kvm_prefer_smaller_hosts"
    defaults: ClassVar[Defaults] = {"resourceWeights": {}}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._weights = resource_weights(params, allow_zero=True)

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        capacities, terms = run.capacity(), list[Term]()
        for row, weight in self._weights.items():
            capacity = capacities[row][survivors]
            least, most, known = (
                capacity.item(capacity.argmin()),
                capacity.item(capacity.argmax()),
                None,
            )
            if math.isnan(least):  # fmin and fmax skip NaN.
                least, most, known = (
                    np.fmin.reduce(capacity),
                    np.fmax.reduce(capacity),
                    ~np.isnan(capacity),
                )
            if least < most:
                terms.append((weight, 1 - (capacity - least) / (most - least), known))
        return weighted_mean(terms)
