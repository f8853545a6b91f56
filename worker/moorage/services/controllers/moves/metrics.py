"""The metrics of plans. They exist without Nova too, since the chart's alerts name one."""

from moorage.model.migration import PlanPhase
from moorage.services.process import Process


class PlanMetrics:
    def __init__(self, process: Process) -> None:
        metrics, replica = process.metrics, process.replica
        self.ended = metrics.counter(
            "migrations", "Migrations of plans that have ended.", "outcome"
        )
        metrics.gauge("plans_stopped", "Plans that wait for an operator.").set_function(
            lambda: sum(plan.phase == PlanPhase.STOPPED for plan in replica.state.plans.values())
        )
