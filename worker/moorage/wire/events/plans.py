"""The events by which plans are submitted, steered and carried out."""

from typing import Annotated

from pydantic import Field

from moorage.model import proposals as model
from moorage.model.analysis.moves import MAX_MOVES
from moorage.model.migration import MovePhase, PlanPhase
from moorage.wire.events.base import Event, Proposal
from moorage.wire.fields import Count, Few, Json, Label, Name, Text
from moorage.wire.objects.migration import (
    MigrationPlanSpec,
    MoveSpec,
    PlanName,
    dump_move,
    dump_plan_spec,
)

Moves = Annotated[list[MoveSpec], Field(max_length=MAX_MOVES, fail_fast=True)]
_PlanPhase = Annotated[PlanPhase, Field(strict=False)]
_MovePhase = Annotated[MovePhase, Field(strict=False)]
_STEPS = "Rejected unless this is the plan's `revision` plus `succeeded` plus `failed`."


class PlanSubmitted(Proposal):
    """Have the controllers carry out a plan. It needs a `deadline` within ten minutes."""

    plan: PlanName
    terms: MigrationPlanSpec = Field(description="The spec of the MigrationPlan.")
    moves: Moves = Field([])

    def value(self) -> model.SubmitPlan:
        moves = tuple(one.move() for one in self.moves)
        return model.SubmitPlan(self.terms.plan(self.plan), moves, deadline=self.deadline)


class PlanChanged(Proposal):
    """Paused pauses a plan, Pending resumes it, and Cancelled cancels it."""

    plan: Name
    phase: _PlanPhase | None = Field(None, description="Absent to delete a plan that has ended.")
    message: Text = ""
    steps: Count | None = Field(None, description=_STEPS)

    def value(self) -> model.ChangePlan:
        changes = self.phase, self.message, self.steps
        return model.ChangePlan(self.plan, *changes, deadline=self.deadline)


class PlanRevised(Proposal):
    """Replace the moves that have not started."""

    plan: Name
    moves: Moves = Field([])
    message: Text = ""
    steps: Count | None = Field(None, description=_STEPS)

    def value(self) -> model.RevisePlan:
        changes = tuple(one.move() for one in self.moves), self.message, self.steps
        return model.RevisePlan(self.plan, *changes, deadline=self.deadline)


class MigrationChanged(Proposal):
    """Record how far a move has come. For Starting, the leader checks it and holds its room."""

    plan: Name
    number: Count
    instance: Name
    seen: _MovePhase = Field(description="Rejected if it has another phase by now.")
    phase: _MovePhase
    message: Text = ""
    host: Label = Field("", description="Where Nova has the VM, if it is at rest.")

    def value(self) -> model.ChangeMigration:
        return model.ChangeMigration(**self.model_dump(exclude={"type"}))


class ReservationsRelocated(Proposal):
    """Move slots and failover reservations off these hosts, if they take no VMs."""

    hosts: Few[Name]

    def value(self) -> model.RelocateReservations:
        return model.RelocateReservations(tuple(self.hosts), deadline=self.deadline)


PLAN_EVENTS: dict[str, type[Event]] = {
    "plan.submitted": PlanSubmitted,
    "plan.changed": PlanChanged,
    "plan.revised": PlanRevised,
    "migration.changed": MigrationChanged,
    "reservations.relocated": ReservationsRelocated,
}


def plan_event_fields(proposal: model.Proposal) -> Json:
    given: Json
    match proposal:
        case model.SubmitPlan(plan, moves):
            given = {"terms": dump_plan_spec(plan), "moves": list(map(dump_move, moves))}
            return {"type": "plan.submitted", "plan": plan.name, **given}
        case model.ChangePlan(name, phase, message, steps):
            given = {"phase": phase, "message": message, "steps": steps}
            return {"type": "plan.changed", "plan": name, **given}
        case model.RevisePlan(name, moves, message, steps):
            given = {"moves": list(map(dump_move, moves)), "message": message, "steps": steps}
            return {"type": "plan.revised", "plan": name, **given}
        case model.ChangeMigration():
            names = sorted(MigrationChanged.model_fields.keys() - {"type", "deadline"})
            return {"type": "migration.changed"} | {name: getattr(proposal, name) for name in names}
        case model.RelocateReservations(hosts):
            return {"type": "reservations.relocated", "hosts": list(hosts)}
    raise TypeError(f"{type(proposal).__name__} has no wire format")
