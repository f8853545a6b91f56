"""MigrationPlan and Migration objects."""

import math
from dataclasses import replace
from typing import Annotated

from pydantic import Field
from pydantic.alias_generators import to_camel

from moorage.model import migration as model
from moorage.model.analysis import moves
from moorage.model.analysis.moves import Goal, Method, NeverMove, Question
from moorage.model.migration import Limits, MovePhase, Owner, PlannedMove, PlanPhase
from moorage.model.resources import MIB, Resources, whole_mib
from moorage.wire import limits
from moorage.wire.fields import Count, Json, Label, Many, Name, Text, Time, without_empty
from moorage.wire.objects.common import MOORAGE, Document, Part, document, dump_time

PlanName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
_DEFAULT = Limits()


class MigrationPlanSpec(Part):
    goal: Goal
    hosts: Many[Name] = Field([], description="Those that a drain or an undrain is about.")
    zone: Label = ""
    labels: Annotated[
        dict[Label, Label], Field(max_length=limits.SHORT_LIST_LENGTH, fail_fast=True)
    ] = Field({})
    any_zone: bool = False
    pipeline: Label = ""
    flavor: Label = ""
    count: Count = 0
    by_telemetry: bool = False
    max_moves: int = Field(0, ge=0, le=moves.MAX_MOVES)
    cold: bool = False
    force: bool = False
    never_move_vms: Many[Name] = Field([])
    never_move_projects: Many[Name] = Field([])
    never_move_flavors: Many[Name] = Field([])
    time_limit: float = Field(moves.DEFAULT_TIME_LIMIT, gt=0, le=moves.MAX_TIME_LIMIT)
    parallel: int = Field(_DEFAULT.parallel, ge=1, le=model.MAX_PARALLEL)
    per_host: int = Field(_DEFAULT.per_host, ge=1, le=model.MAX_PARALLEL)
    move_deadline: float = Field(_DEFAULT.deadline, gt=0, le=10**9, description="In seconds.")
    max_failures: int = Field(_DEFAULT.max_failures, ge=1, le=moves.MAX_MOVES)
    owner: Owner = Owner.OPERATOR
    description: Label = Field("", description="Why. A drain gives this reason to Nova.")

    def plan(self, name: str) -> model.MigrationPlan:
        marks = self.never_move_vms, self.never_move_projects, self.never_move_flavors
        question = Question(
            hosts=tuple(self.hosts),
            never_move=NeverMove(*map(tuple, marks)),
            **{key: getattr(self, key) for key in _OF_QUESTION},
        )
        given = Limits(self.parallel, self.per_host, self.move_deadline, self.max_failures)
        return model.MigrationPlan(name, question, given, self.owner, self.description)


_OF_QUESTION = (
    *("goal", "zone", "labels", "any_zone", "pipeline", "flavor", "count", "by_telemetry"),
    *("max_moves", "cold", "force", "time_limit"),
)


class MigrationPlanStatus(Part):
    phase: PlanPhase
    created_at: Time
    since: Time
    resumed_at: Time = 0.0
    message: str = ""
    revision: int = Field(0, description="How often the rest was planned again.")
    total: int = Field(0, description="Its migrations, without the skipped ones.")
    succeeded: int = 0
    failed: int = 0


class MigrationPlan(Document):
    spec: MigrationPlanSpec
    status: MigrationPlanStatus

    def value(self) -> model.MigrationPlan:
        status = self.status.model_dump()
        return replace(
            self.spec.plan(self.metadata.name), created=status.pop("created_at"), **status
        )


def dump_plan_spec(plan: model.MigrationPlan) -> Json:
    question = plan.question
    fields = {key: getattr(question, key) for key in _OF_QUESTION}
    fields |= {
        f"never_move_{key}": list(names) for key, names in question.never_move._asdict().items()
    }
    parallel, per_host, deadline, max_failures = plan.limits
    return without_empty(
        **{to_camel(key): value for key, value in fields.items()},
        hosts=list(question.hosts),
        parallel=parallel,
        perHost=per_host,
        moveDeadline=deadline,
        maxFailures=max_failures,
        owner=plan.owner.value,
        description=plan.reason,
    )


def dump_plan(plan: model.MigrationPlan) -> Json:
    status = {
        "phase": plan.phase.value,
        "createdAt": dump_time(plan.created),
        "since": dump_time(plan.since),
        "total": plan.total,
        "succeeded": plan.succeeded,
        "failed": plan.failed,
    } | without_empty(
        resumedAt=plan.resumed_at and dump_time(plan.resumed_at),
        message=plan.message,
        revision=plan.revision,
    )
    return document(MOORAGE, plan, dump_plan_spec(plan), status)


class MoveSpec(Part):
    instance: Name
    source_host: Name
    destination_host: Name
    vcpus: int = Field(ge=0, le=limits.VCPUS)
    memory_mb: int = Field(ge=0, le=limits.MEMORY_MB)
    method: Method = Method.LIVE
    description: Text = Field("", description="What the move is good for.")
    staying_mb: int | None = Field(
        None,
        ge=0,
        le=2**53,
        description="The move is not made if the source's VMs outside the plan have more memory.",
    )

    def move(self) -> PlannedMove:
        hosts = self.source_host, self.destination_host
        size = Resources(self.vcpus, self.memory_mb * MIB)
        return PlannedMove(
            self.instance, *hosts, size, self.method, self.description, self.staying_mb
        )


class MigrationSpec(MoveSpec):
    plan: PlanName
    number: int = Field(description="Its place in the plan's order.")
    revision: int = 0


class MigrationStatus(Part):
    phase: MovePhase
    since: Time
    message: str = ""
    host: str = Field("", description="Where Nova had the VM at the end.")


class Migration(Document):
    spec: MigrationSpec
    status: MigrationStatus

    def value(self) -> model.Migration:
        spec = self.spec
        return model.Migration(
            spec.plan, spec.number, spec.move(), spec.revision, **self.status.model_dump()
        )


def dump_move(move: PlannedMove) -> Json:
    staying = {} if move.staying_mb is None else {"stayingMB": move.staying_mb}
    return {
        "instance": move.instance,
        "sourceHost": move.source,
        "destinationHost": move.destination,
        "vcpus": math.ceil(move.size.cpu),
        "memoryMB": whole_mib(move.size.memory),
        "method": move.method.value,
        "description": move.reason[: limits.TEXT_LENGTH],
        **staying,
    }


def dump_migration(one: model.Migration) -> Json:
    spec = dump_move(one.move) | {"plan": one.plan, "number": one.number, "revision": one.revision}
    status = without_empty(
        phase=one.phase.value, since=dump_time(one.since), message=one.message, host=one.host
    )
    return document(MOORAGE, one, spec, status)
