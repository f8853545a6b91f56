"""A VM that should leave its host, and the progress of its move."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, NamedTuple

from moorage.model.policy import DAY


class Detection(NamedTuple):
    instance: str
    host: str
    reason: str


class Phase(StrEnum):
    PENDING = "Pending"
    MIGRATING = "Migrating"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


# The phases that may follow each. None is "no record".
NEXT_PHASES: dict[Phase | None, set[Phase | None]] = {
    None: {Phase.PENDING},
    Phase.PENDING: {Phase.PENDING, Phase.MIGRATING, Phase.FAILED, None},
    Phase.MIGRATING: {Phase.SUCCEEDED, Phase.FAILED, None},
    Phase.SUCCEEDED: {None},
    Phase.FAILED: {None},
}


@dataclass(frozen=True, slots=True)
class Descheduling:
    kind: ClassVar[str] = "Descheduling"

    name: str  # The VM's id.
    host: str
    reason: str
    created: float
    phase: Phase = Phase.PENDING
    since: float = 0.0  # When it entered the phase.
    code: str = ""  # The status in one word, such as DryRun or VMNotActive.
    message: str = ""
    new_host: str = ""

    def expired(self, now: float) -> bool:
        """The record stays for a day after its last change, so the VM is not moved again."""
        return self.phase != Phase.MIGRATING and now - self.since > DAY
