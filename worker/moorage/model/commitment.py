"""What a project has bought, and what it may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from moorage.model.reservation import Condition
from moorage.model.resources import NOTHING, Amount, Resources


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

    def active(self, now: float) -> bool:
        return (
            self.state in {"confirmed", "guaranteed"}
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


def quota_name(project: str, zone: str) -> str:
    return f"quota-{project}-{zone}"
