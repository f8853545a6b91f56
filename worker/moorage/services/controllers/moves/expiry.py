"""Ends the plans that no executor took up, and deletes old ones. It needs no Nova."""

from collections.abc import Callable

from moorage.engine.state import State
from moorage.model.migration import MigrationPlan, PlanPhase
from moorage.model.proposals import ChangePlan, Proposal
from moorage.services.controllers.base import Controller

_OVERDUE = "No controller that can reach Nova took it up within ten minutes."


class PlanExpiryController(Controller):
    name = "plans"

    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__((MigrationPlan.kind,), 30, 30)
        self._now = now

    def has_work(self, state: State) -> bool:
        return bool(self.propose(state, self._now()))

    def propose(self, state: State, now: float) -> list[Proposal]:
        plans = state.plans.values()
        return [
            *(
                ChangePlan(one.name, PlanPhase.FAILED, _OVERDUE)
                for one in plans
                if one.overdue(now)
            ),
            *(ChangePlan(one.name, None) for one in plans if one.expired(now)),
        ]
