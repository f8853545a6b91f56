"""The answer to the question whether hosts can be emptied or lost."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from moorage.model.analysis.moves import Move, Question
from moorage.model.analysis.rebalance import HostChange

__all__ = ["Plan", "Question"]


class Plan(NamedTuple):
    hosts: list[str]
    lost: bool
    vms: list[Move]
    slots: list[Move]
    failovers: list[Move]
    warnings: list[str]
    exists: bool | None = None  # Whether any plan does. None if that is not known.
    extra_moves: int = 0  # How many moves of other VMs were allowed.
    names: Mapping[str, str] = MappingProxyType({})  # Of its VMs and projects, by id.
    changes: Sequence[HostChange] = ()

    @property
    def moves(self) -> list[Move]:
        return [move for move in self.vms if move.destination]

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
