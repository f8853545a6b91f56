"""A plan that the controllers carry out, and its migrations."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, NamedTuple

from moorage.model.analysis.moves import UNNAMED_LOAD, Goal, Method, Move, Question
from moorage.model.errors import InvalidInputError
from moorage.model.policy import DAY
from moorage.model.resources import Resources

MAX_PARALLEL = 1_000
_REASON_LENGTH = 200  # Nova keeps 255, and the plan's name is added.
_KEPT_SECONDS = 7 * DAY
_TAKE_UP_SECONDS = 600


class Owner(StrEnum):
    OPERATOR = "operator"
    SCHEDULE = "schedule"
    DESCHEDULER = "descheduler"


class PlanPhase(StrEnum):
    PENDING = "Pending"  # No controller has taken it yet.
    RUNNING = "Running"
    PAUSED = "Paused"
    STOPPED = "Stopped"  # It paused itself, because too much went wrong.
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"

    @property
    def text(self) -> str:
        """What follows a plan's name in a sentence."""
        is_event = self in {PlanPhase.SUCCEEDED, PlanPhase.FAILED, PlanPhase.STOPPED}
        return f"{'has' if is_event else 'is'} {self.lower()}"

    @property
    def wants_executor(self) -> bool:
        return self in {PlanPhase.PENDING, PlanPhase.RUNNING}

    @property
    def is_final(self) -> bool:
        return self in {PlanPhase.SUCCEEDED, PlanPhase.FAILED, PlanPhase.CANCELLED}


class MovePhase(StrEnum):
    PENDING = "Pending"
    STARTING = "Starting"  # It holds its room. Nova may or may not have been asked.
    MIGRATING = "Migrating"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    SKIPPED = "Skipped"

    @property
    def is_active(self) -> bool:
        return self in {MovePhase.STARTING, MovePhase.MIGRATING}


class Limits(NamedTuple):
    parallel: int = 4
    per_host: int = 1  # As source or destination.
    deadline: float = 3_600.0  # Seconds for one migration.
    max_failures: int = 3


class PlannedMove(NamedTuple):
    instance: str
    source: str
    destination: str
    size: Resources
    method: Method = Method.LIVE
    reason: str = ""
    staying_mb: int | None = None  # As in `Move`.


def planned_moves(moves: Iterable[Move]) -> tuple[PlannedMove, ...]:
    return tuple(
        PlannedMove(
            one.name, one.source, one.destination, one.size, one.method, one.reason, one.staying_mb
        )
        for one in moves
        if one.destination and not one.name.startswith(UNNAMED_LOAD)
    )


def check_reason(reason: str, field: str) -> None:
    if len(reason) > _REASON_LENGTH or not reason.isprintable():
        raise InvalidInputError(f"{field} must be one line of up to {_REASON_LENGTH} characters")


@dataclass(frozen=True, slots=True)
class MigrationPlan:
    kind: ClassVar[str] = "MigrationPlan"

    name: str
    question: Question  # The rest is planned again from this.
    limits: Limits
    owner: Owner = Owner.OPERATOR
    reason: str = ""
    created: float = 0.0
    phase: PlanPhase = PlanPhase.PENDING
    since: float = 0.0  # When it entered the phase.
    message: str = ""
    revision: int = 0  # How often the rest was planned again.
    resumed_at: float = 0.0  # Failures before this no longer count.
    total: int = 0  # Its migrations, without the skipped ones.
    succeeded: int = 0
    failed: int = 0

    @property
    def steps(self) -> int:
        """Rises whenever it comes further, so a controller can tell that its view is old."""
        return self.revision + self.succeeded + self.failed

    @property
    def draining(self) -> tuple[str, ...]:
        is_open = self.question.goal == Goal.DRAIN and not self.phase.is_final
        return self.question.hosts if is_open else ()

    def overdue(self, now: float) -> bool:
        """Nobody expects it to start any more."""
        return self.phase == PlanPhase.PENDING and now - self.since > _TAKE_UP_SECONDS

    def expired(self, now: float) -> bool:
        return self.phase.is_final and now - self.since > _KEPT_SECONDS


@dataclass(frozen=True, slots=True)
class Migration:
    """One move. It is an object of its own, so that a step of a long plan is a short entry."""

    kind: ClassVar[str] = "Migration"

    plan: str
    number: int
    move: PlannedMove
    revision: int = 0  # Of the plan, when this was added.
    phase: MovePhase = MovePhase.PENDING
    since: float = 0.0
    message: str = ""
    host: str = ""  # Where Nova had the VM at the end, if it was at rest.

    @property
    def name(self) -> str:
        return self.name_of(self.plan, self.number)

    @staticmethod
    def name_of(plan: str, number: int) -> str:
        return f"{plan}/{number}"

    @property
    def was_tried(self) -> bool:
        return self.phase not in {MovePhase.PENDING, MovePhase.SKIPPED}
