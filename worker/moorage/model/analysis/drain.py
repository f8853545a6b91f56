"""The question whether hosts can be emptied or lost, and the plan that answers it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.resources import Resources


@dataclass(frozen=True, slots=True)
class Question:
    """Selects the named hosts, plus the hosts that are in the zone and have every label."""

    hosts: tuple[str, ...] = ()
    zone: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    lost: bool = False  # The hosts fail, so their VMs are evacuated and not migrated.
    any_zone: bool = False
    pipeline: str = ""


class Move(NamedTuple):
    """The move of a VM or a reservation. A move without a destination is a blocker."""

    name: str
    source: str
    destination: str | None
    size: Resources
    project: str
    explanation: str
    assumptions: tuple[str, ...] = ()
    commitment: str = ""


class Plan(NamedTuple):
    hosts: list[str]
    lost: bool
    vms: list[Move]
    slots: list[Move]
    failovers: list[Move]
    warnings: list[str]

    @property
    def blockers(self) -> list[Move]:
        return [move for move in self.vms if move.destination is None]

    @property
    def broken_commitments(self) -> dict[str, list[Move]]:
        """The commitments that would break, each with its slots that fit nowhere else."""
        broken: dict[str, list[Move]] = {}
        for slot in self.slots:
            if slot.destination is None:
                broken.setdefault(slot.commitment or slot.name, []).append(slot)
        return broken

    @property
    def fits(self) -> bool:
        return not self.blockers and not self.broken_commitments


def read_labels(pairs: Iterable[str]) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in split):
        raise InvalidInputError("must be key=value", "label")
    return {key.strip(): value.strip() for key, _, value in split}
