"""Telemetry that weighers read."""

from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class Knowledge:
    kind: ClassVar[str] = "Knowledge"

    name: str
    # Stored unparsed, so that a bad record fails one weigher and not the whole fleet.
    features: Any = None
    length: int = 0
    ready: str = ""
    observed_at: float | None = None
    max_age: float | None = None  # The records are stale this many seconds after `observed_at`.

    @property
    def records(self) -> list[dict[str, Any]]:
        """Leaves out what is no record. Use it only where a missing record does no harm."""
        listed = self.features if isinstance(self.features, list) else ()
        return [one for one in listed if isinstance(one, dict)]
