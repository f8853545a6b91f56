"""Answers: a decision for each request, a receipt for each event."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from moorage.model.analysis.comparison import Comparison
from moorage.model.domain import NOVA
from moorage.model.errors import MoorageError
from moorage.model.events import Event
from moorage.model.request import Request

LIMIT_STEP = "limit_to_request"
OVERBOOKING = "overbooking"
# The causes of decisions that running the pipeline again would not reproduce.
UNREPEATABLE_CAUSES = frozenset({"deadline", "internal", OVERBOOKING})


class Outcome(StrEnum):
    PLACED = "placed"
    NO_HOST = "no_host"
    PASSED = "passed"
    REJECTED = "rejected"
    FAILED = "failed"
    EXPIRED = "expired"


class Check(StrEnum):
    """A guarantee about holds, which some filter checks."""

    CAPACITY = "capacity"
    AFFINITY = "affinity"
    ANTI_AFFINITY = "anti-affinity"


class Ordering(StrEnum):
    """What put the first host first."""

    SCORE = "score"
    FORCED = "forced"
    NOVA = "nova"
    LIMIT = "limit"
    HOLD = "hold"
    SHUFFLE = "shuffle"


class Cause(StrEnum):
    """Why a valid event was rejected, or was applied and changed nothing."""

    NO_ROOM = "no_room"
    UNDECIDED = "undecided"  # We could not tell, so asking again may help.
    DEADLINE = "deadline"
    OUTDATED = "outdated"  # The state has moved on since the sender looked.
    VM_DELETED = "vm_deleted"
    NOT_FOUND = "not_found"
    UNCHANGED = "unchanged"
    IRRELEVANT = "irrelevant"
    DRY_RUN = "dry_run"


class Effect(NamedTuple):
    """What an event did, in words. `cause` is reported only if it changed nothing."""

    explanation: str
    cause: Cause = Cause.UNCHANGED


class DeclinedError(MoorageError):
    """A valid event that is not applied."""

    def __init__(self, cause: Cause, explanation: str) -> None:
        super().__init__(explanation)
        self.cause = cause


class UndecidedError(DeclinedError):
    """We could not decide. That is never the same as finding no host."""

    def __init__(self, text: str) -> None:
        super().__init__(Cause.UNDECIDED, text)


class FunnelStep(NamedTuple):
    step: str
    removed: int


class Detail(NamedTuple):
    scores: Mapping[str, float]
    removed_by: Mapping[str, str]
    activations: Mapping[str, Mapping[str, float]]


class Decision(NamedTuple):
    outcome: Outcome
    explanation: str
    request: Request | None = None  # None when it could not be read.
    instance: str = ""
    pipeline: str = ""
    hosts: Sequence[str] = ()
    candidates: int = 0
    funnel: tuple[FunnelStep, ...] = ()
    warnings: tuple[str, ...] = ()
    # For grouping refusals and errors: a step's name, or a word such as "deadline".
    cause: str = ""
    field: str = ""
    ordered_by: Ordering | None = None
    held: tuple[str, ...] = ()
    exempt: tuple[Check, ...] = ()
    detail: Detail | None = None
    cr_slot: str = ""  # For a grouped flavor: what part the project's commitments played.
    comparison: Comparison | None = None  # Only for a shadow request.
    domain: str = NOVA.name  # Our best guess, when the request could not be read.
    # For the worker, and not published. Newer figures for `doubted` hosts might bring them back.
    doubted: tuple[str, ...] = ()
    disputed: bool = False  # The inventory and Nova disagree about a host.
    by: str = ""

    @property
    def host(self) -> str | None:
        return self.hosts[0] if self.hosts else None


class Receipt(NamedTuple):
    applied: bool
    explanation: str
    event: Event | None = None  # None when it could not be read.
    field: str = ""
    cause: Cause | None = None  # Why a valid event changed nothing.
    seconds_ahead: float = 0  # How far the event's time lay in the future, if a clock is wrong.
    by: str = ""


Answer = Decision | Receipt
