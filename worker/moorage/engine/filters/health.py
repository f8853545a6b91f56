"""Hosts that take no VMs at all."""

from moorage.engine.arrays import Mask
from moorage.engine.facets import HEALTHY
from moorage.engine.run import Run
from moorage.engine.step import NOT_IN_INVENTORY, Filter


class StatusConditions(Filter):
    name = "filter_status_conditions"
    topic = "health"
    reads = ()

    def keep(self, run: Run) -> Mask:
        return run.candidates.tagged(HEALTHY)

    def verdict(self, run: Run, host: str) -> str:
        known = run.world.hosts.get(host)
        return " and ".join(known.faults) if known else NOT_IN_INVENTORY

    def headline(self, run: Run) -> str:
        return "No suitable host is ready and enabled."
