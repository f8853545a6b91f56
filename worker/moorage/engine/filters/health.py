"""Hosts that take no VMs at all."""

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import HEALTHY, TERMINATING
from moorage.engine.context import SchedulingContext
from moorage.engine.step import NovaCheckedFilter
from moorage.model.reason import NOT_IN_INVENTORY, Reason


class StatusConditions(NovaCheckedFilter):
    name = "filter_status_conditions"
    topic = "health"
    reads = ()

    def keep(self, run: SchedulingContext) -> Mask:
        return run.candidates.tagged(HEALTHY)

    def vetted_by_nova(self, run: SchedulingContext) -> Mask | None:
        vetted = super().vetted_by_nova(run)
        # Only the Hypervisor object says that a host is being removed.
        return None if vetted is None else vetted & ~run.candidates.tagged(TERMINATING)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known = run.world.hosts.get(host)
        return known.faults if known else [NOT_IN_INVENTORY]

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is ready and enabled."
