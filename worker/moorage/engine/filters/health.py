"""Hosts that take no VMs at all."""

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import HEALTHY
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Filter
from moorage.model.reason import NOT_IN_INVENTORY, Reason


class StatusConditions(Filter):
    name = "filter_status_conditions"
    topic = "health"
    reads = ()

    def keep(self, run: SchedulingContext) -> Mask:
        return run.candidates.tagged(HEALTHY)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known = run.world.hosts.get(host)
        return known.faults if known else [NOT_IN_INVENTORY]

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is ready and enabled."
