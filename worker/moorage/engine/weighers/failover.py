"""Weighers that prefer hosts with failover reservations."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Defaults, Weigher
from moorage.engine.weighers.arithmetic import either
from moorage.model.errors import InvalidInputError
from moorage.model.request import Intent


class FailoverEvacuation(Weigher):
    name = "kvm_failover_evacuation"
    defaults: ClassVar[Defaults] = {"failoverHostWeight": 1.0, "defaultHostWeight": 0.1}

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        if run.request.intent != Intent.EVACUATE:
            return None
        own = run.world.index.failovers_of_vm[run.request.instance].values()
        hosts = [failover.host for failover in own if failover.ready and failover.group is not None]
        favoured = run.candidates.named(hosts)[survivors]
        return either(favoured, self.params["failoverHostWeight"], self.params["defaultHostWeight"])


class FailoverConsolidation(Weigher):
    name = "kvm_failover_reservation_consolidation"
    defaults: ClassVar[Defaults] = {"totalCountWeight": 1.0, "sameSpecPenalty": 0.1}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._weight, self._penalty = params["totalCountWeight"], params["sameSpecPenalty"]
        if not (0 <= self._penalty < self._weight or self._penalty == self._weight == 0):
            raise InvalidInputError(
                "must be at least 0 and below totalCountWeight", "sameSpecPenalty"
            )

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        if run.request.intent != Intent.RESERVE_FOR_FAILOVER:
            return None
        counts = run.world.index.failover_counts
        total = counts.total()
        if total == 0:
            return None
        group = run.request.resource_group
        in_group = run.world.index.placed_failovers[group].values() if group else ()
        same = run.candidates.spread(Counter(failover.host for failover in in_group))[survivors]
        here = run.candidates.spread(counts)[survivors]
        activations: Vector = self._weight / total * here - self._penalty / total * same
        return activations
