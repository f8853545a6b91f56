"""What the search needs to know of a goal."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator

from moorage.core.moves.flows import Flows
from moorage.core.moves.problem import Draft, Item, Problem, Step
from moorage.core.moves.program import Terms
from moorage.engine.arrays import Vector


class Objective(ABC):
    adds_up = False  # Whether the value is a sum over hosts, and `next_gain` finds something.

    def __init__(self, problem: Problem, max_moves: int) -> None:
        self.problem = problem
        self.max_moves = max_moves
        self.free_hosts: frozenset[int] = frozenset()  # Moves off these do not count.
        self.groups: Collection[str] = ()  # Those that its constraints name.
        self.warnings: list[str] = []
        # Whether the program allows all that the pipeline does. A VM may use its project's slots.
        self.is_relaxed = not problem.state.index.ready_slots.buckets

    @abstractmethod
    def value(self, draft: Draft) -> int:
        """By the problem's figures. `confirm` compares them with the state."""

    @abstractmethod
    def bound(self) -> int:
        """A value that no plan within `max_moves` exceeds."""

    @abstractmethod
    def sources(self) -> list[int]:
        """The hosts to take VMs from, most promising first."""

    @abstractmethod
    def constrain(self, flows: Flows) -> tuple[Terms, int]:
        """Add to the program. Returns the value, as terms and a constant."""

    @abstractmethod
    def reasons(self, final: Draft) -> Iterator[str]:
        """What each step does for the goal. Empty if it only makes room for another."""

    def figure(self, value: int, draft: Draft) -> float:  # noqa: ARG002
        """A value that this draft has, or does not exceed, as people read it."""
        return abs(value)

    def fewest_moves(self, value: int) -> int:  # noqa: ARG002
        """No plan reaches the value with fewer."""
        return 0

    def tag(self, item: Item) -> Hashable:  # noqa: ARG002
        """Tells apart items of one size that the goal treats differently."""
        return None

    def spare(self, draft: Draft) -> Vector:
        """The room that each host can give away without harm to the goal."""
        return draft.room

    def pressing(self, draft: Draft) -> Collection[int]:  # noqa: ARG002
        """Hosts that must be in the next round for it to gain anything."""
        return ()

    def first_steps(self) -> list[Step]:
        """A quick plan for the solver to start from."""
        return []

    def next_gain(self, draft: Draft, host: int, movable: list[Item]) -> list[Item]:  # noqa: ARG002
        """Few of these items, whose leaving gains something."""
        return []

    def confirm(self, draft: Draft) -> bool:  # noqa: ARG002
        """False if the moves, made on the state, gain less than the program counted on."""
        return True
