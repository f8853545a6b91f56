"""Telemetry that weighers read."""

from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class Knowledge:
    kind: ClassVar[str] = "Knowledge"

    name: str
    # Left as it came: records that cannot be parsed cost one weigher, not the whole fleet.
    features: Any = None
    length: int = 0
    ready: str = ""
    observed_at: float | None = None
    max_age: float | None = None  # Seconds after `observed_at` from which it is stale.
