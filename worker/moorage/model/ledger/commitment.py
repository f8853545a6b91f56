"""What a project has bought, and what it may use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from moorage.model.ledger.reservation import Condition
from moorage.model.resources import NOTHING, Amount, Resources

COMMITMENT_ID = "[A-Za-z0-9-]{6,40}"
ACTIVE_STATES = frozenset({"guaranteed", "confirmed"})
FINAL_STATES = frozenset({"superseded", "expired"})
STATES = ACTIVE_STATES | FINAL_STATES | {"planned", "pending"}
ACCEPTED, RESERVING, REJECTED = "Accepted", "Reserving", "Rejected"


@dataclass(frozen=True, slots=True)
class Terms:
    uuid: str = ""
    project: str = ""
    domain: str = ""
    zone: str = ""
    group: str = ""
    resource_type: str = ""
    amount: Amount = 0
    state: str = ""
    start: float | None = None
    end: float | None = None
    confirmed_at: float | None = None
    allow_rejection: bool = False
    domain_name: str = ""

    def over(self, now: float) -> bool:
        return self.state in FINAL_STATES or (self.end is not None and self.end < now)

    def reserves(self, now: float) -> bool:
        """Whether it takes capacity, which it does even before its start."""
        return (self.state in ACTIVE_STATES or self.state == "pending") and not self.over(now)

    def active(self, now: float) -> bool:
        return (
            self.state in ACTIVE_STATES
            and (self.start is None or self.start <= now)
            and (self.end is None or now <= self.end)
        )


@dataclass(frozen=True, slots=True)
class Commitment:
    kind: ClassVar[str] = "CommittedResource"

    name: str
    requested: Terms
    accepted: Terms | None = None
    accepted_at: float | None = None
    assigned_instances: tuple[str, ...] = ()
    used: Resources = NOTHING
    condition: Condition | None = None
    counted_at: float | None = None  # When the assigned VMs last changed.
    failures: int = 0  # Attempts in a row that left slots unplaced.
    retry_at: float | None = None

    @property
    def uuid(self) -> str:
        """The id by which its slots refer to it."""
        return self.requested.uuid or self.name.removeprefix("commitment-") or self.name

    @property
    def reason(self) -> str:
        return self.condition.reason if self.condition else ""

    @property
    def void(self) -> bool:
        """Rejected, with no earlier terms to fall back on."""
        return self.reason == REJECTED and self.accepted is None

    @property
    def goal(self) -> Terms:
        """The terms that its slots must meet."""
        return self.terms if self.reason in {REJECTED, "expired"} else self.requested

    @property
    def due_at(self) -> float | None:
        """When the leader must next evaluate it: at once if it is new, and then at its end."""
        if self.condition is None:
            return 0.0
        return self.goal.end if self.reason in {ACCEPTED, RESERVING, REJECTED, "Planned"} else None

    @property
    def terms(self) -> Terms:
        return self.accepted or self.requested


@dataclass(frozen=True, slots=True)
class Quota:
    kind: ClassVar[str] = "ProjectQuota"

    name: str
    project: str = ""
    project_name: str = ""
    domain: str = ""
    domain_name: str = ""
    zone: str = ""
    limits: Mapping[str, int] = field(default_factory=dict)
    total_usage: Mapping[str, int] = field(default_factory=dict)
    payg_usage: Mapping[str, int] = field(default_factory=dict)
    counted_at: float | None = None  # When the usage last changed.


def is_commitment_id(text: str) -> bool:
    return re.fullmatch(COMMITMENT_ID, text) is not None


def commitment_name(uuid: str) -> str:
    return f"commitment-{uuid}"


def quota_name(project: str, zone: str) -> str:
    return f"quota-{project}-{zone}"
