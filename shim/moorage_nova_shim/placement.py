"""What Nova asked Placement during one call, and what it got."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl


@dataclass
class PlacementAnswer:
    query: str
    asked_at: float
    summaries: dict[str, Any] = field(default_factory=dict)  # By provider.
    candidates: int = 0
    failed: bool = False

    def add(self, result: Any) -> None:
        """Take a result of `get_allocation_candidates`. For pinned CPUs, Nova asks twice."""
        candidates, summaries, _ = result or (None, None, None)
        self.failed |= candidates is None
        self.candidates = max(self.candidates, len(candidates or ()))
        self.summaries.update(summaries or {})

    @property
    def limit_reached(self) -> int:
        limit = int(dict(parse_qsl(self.query)).get("limit", 0))
        return limit if self.candidates >= limit else 0

    def facts(self, hosts: Iterable[Any]) -> dict[str, Any]:
        """The field `nova` of a request that offers these host states."""
        free = {}
        for state in hosts:
            resources = self.summaries.get(state.uuid, {}).get("resources", {})
            left = {name: one["capacity"] - one["used"] for name, one in resources.items()}
            if "MEMORY_MB" in left and ("VCPU" in left or "PCPU" in left):
                free[state.host] = [left.get("VCPU", 0) + left.get("PCPU", 0), left["MEMORY_MB"]]
        return {"checked_at": self.asked_at, "free": free, "limit_reached": self.limit_reached}
