"""A mixed-integer program, and the solver that the caller supplies, as it needs a clock."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

Terms = list[tuple[int, float]]  # Variables, each with its coefficient.


class Program:
    """All variables are integers, and their total cost is minimised."""

    def __init__(self) -> None:
        self.lower: list[float] = []
        self.upper: list[float] = []
        self.cost: list[float] = []
        self.rows: list[tuple[Terms, float, float]] = []
        self.start: dict[int, float] = {}  # Some values of a solution that is known.

    def variable(self, upper: float, lower: float = 0, cost: float = 0) -> int:
        self.lower.append(lower)
        self.upper.append(upper)
        self.cost.append(cost)
        return len(self.cost) - 1

    def at_most(self, terms: Iterable[tuple[int, float]], limit: float) -> None:
        if (used := [term for term in terms if term[1]]) and limit < math.inf:
            self.rows.append((used, -math.inf, limit))

    def equal(self, terms: Terms, value: float) -> None:
        self.rows.append((terms, value, value))


class Solution(NamedTuple):
    values: list[int] | None
    least_cost: float  # No solution costs less.
    optimal: bool


class Solver(Protocol):
    def solve(self, program: Program, nodes: int, gap: float, *, brief: bool) -> Solution:
        """Stops after so many branches, within `gap` of the least cost, or when time is up.

        A `brief` run leaves most of the time for others.
        """

    @property
    def is_out_of_time(self) -> bool: ...
