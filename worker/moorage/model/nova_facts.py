"""What nova-scheduler saw before it asked: Placement's figures, and hosts that it ruled out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from moorage.model.resources import MIB, Resources


class Stage(StrEnum):
    """Where in nova-scheduler a request ran out of hosts."""

    REQUEST = "request"  # Before Placement was asked.
    PLACEMENT = "placement"
    FILTERS = "filters"
    CLAIM = "claim"
    BATCH = "batch"  # Another server of the batch got no host.


class Removal(NamedTuple):
    step: str  # "placement", or the name of one of Nova's filters.
    message: str  # A clause about one host: "it has no room for 900 DISK_GB".
    hosts: tuple[str, ...]


class NovaRefusal(NamedTuple):
    stage: Stage
    message: str = ""
    removals: tuple[Removal, ...] = ()


@dataclass(frozen=True, slots=True)
class NovaFacts:
    checked_at: float | None = None  # Just before Nova asked Placement.
    free: Mapping[str, Sequence[int]] = field(default_factory=dict)  # vCPUs and MiB, by host.
    limit_reached: int = 0  # `max_placement_results`, if it cut Placement's answer short.
    refusal: NovaRefusal | None = None  # Set if Nova found no host. The request is only a record.

    def free_on(self, host: str) -> Resources | None:
        pair = self.free.get(host)
        return Resources(pair[0], pair[1] * MIB) if pair else None


NO_FACTS = NovaFacts()
