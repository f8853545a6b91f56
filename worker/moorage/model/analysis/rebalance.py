"""The answer to a question with one of the goals of `moorage rebalance`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from moorage.model.analysis.moves import Move, Question
from moorage.model.inventory.host import Host
from moorage.model.resources import Resources


class HostChange(NamedTuple):
    host: Host
    before: Resources
    after: Resources


class Rebalancing(NamedTuple):
    """`before`, `after` and `bound` are in the goal's own measure."""

    question: Question
    moves: list[Move]
    before: float
    after: float
    bound: float  # No plan within the limit of moves does better.
    fewest_moves: int  # No plan reaches `after` with fewer.
    met: bool  # False if a count is not reached, or something is left to repair.
    changes: list[HostChange]
    unmovable: list[Move]
    unrepaired: list[str]
    warnings: list[str]
    names: Mapping[str, str] = MappingProxyType({})  # Of its VMs and projects, by id.
