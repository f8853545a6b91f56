"""What an operator may ask of the planner, and the moves that it answers with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.resources import Resources

MAX_MOVES = 10_000
MAX_TIME_LIMIT = 600
DEFAULT_TIME_LIMIT = 12.0
DEFAULT_MAX_MOVES = 50
DEFAULT_EXTRA_MOVES = 10
UNNAMED_LOAD = "load of "  # And a host. It stands in for VMs that the inventory does not name.


class Goal(StrEnum):
    DRAIN = "drain"
    UNDRAIN = "undrain"
    ROOM_FOR = "room-for"
    EMPTY_HOSTS = "empty-hosts"
    EVEN = "even"
    REPAIR = "repair"
    DESCHEDULE = "deschedule"


REBALANCING = (Goal.ROOM_FOR, Goal.EMPTY_HOSTS, Goal.EVEN, Goal.REPAIR)


class Method(StrEnum):
    LIVE = "live"
    COLD = "cold"
    FORCED = "forced"  # A live migration that bypasses Nova's scheduler.


class NeverMove(NamedTuple):
    vms: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    flavors: tuple[str, ...] = ()  # Globs.

    def plus(self, other: "NeverMove") -> "NeverMove":
        return NeverMove(*(tuple(dict.fromkeys(a + b)) for a, b in zip(self, other, strict=True)))

    def mark_on(self, instance: str, project: str, flavor: str, names: Mapping[str, str]) -> str:
        """Which of the three lists names the VM, if any does. `names` is by id."""
        for mark, key, listed in (
            ("vms", instance, self.vms),
            ("projects", project, self.projects),
        ):
            name = names.get(key, "").casefold()
            if key in listed or (name and name in map(str.casefold, listed)):
                return mark
        return "flavors" if any(fnmatchcase(flavor, glob) for glob in self.flavors) else ""


@dataclass(frozen=True, slots=True)
class Question:
    """Selects the named hosts, plus the hosts that are in the zone and have every label."""

    hosts: tuple[str, ...] = ()
    zone: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    lost: bool = False  # The hosts fail, so their VMs are evacuated and not migrated.
    any_zone: bool = False
    pipeline: str = ""
    goal: Goal = Goal.DRAIN
    flavor: str = ""  # To make room for.
    count: int = 0  # How many of it must fit. 0 means as many as possible.
    by_telemetry: bool = False
    # For a drain, this counts only the moves that make room on other hosts.
    max_moves: int = DEFAULT_EXTRA_MOVES
    cold: bool = False
    never_move: NeverMove = NeverMove()  # noqa: RUF009 - It is a tuple.
    time_limit: float = DEFAULT_TIME_LIMIT
    avoid: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Hosts, by VM.
    # A drain will make its forced moves. An undrain enables hosts whoever disabled them.
    force: bool = False
    deleted: frozenset[str] = frozenset()  # VMs that are gone, though their hosts still list them.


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
    method: Method = Method.LIVE
    reason: str = ""  # What it is good for.
    # The memory of the source's VMs that the plan leaves there. With more, the move may be futile.
    staying_mb: int | None = None


def check_goal(question: Question) -> None:
    is_room = question.goal == Goal.ROOM_FOR
    if question.goal not in REBALANCING:
        raise InvalidInputError(f"must be one of {', '.join(REBALANCING)}", "goal")
    if is_room != bool(question.flavor) or (question.count and not is_room):
        raise InvalidInputError("room-for needs a flavor, and no other goal takes one or a count")
    if question.by_telemetry and question.goal != Goal.EVEN:
        raise InvalidInputError("only the goal even can go by telemetry")


def read_labels(pairs: Iterable[str]) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in split):
        raise InvalidInputError("must be key=value", "label")
    return {key.strip(): value.strip() for key, _, value in split}
