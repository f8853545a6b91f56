"""Recent failures of builds and moves, by host. They are kept as a Knowledge object."""

from typing import NamedTuple

HOST_FAILURES = "host-failures"
_HALF_LIFE_SECONDS = 600
_FADED = 0.02  # A single failure is forgotten after about an hour.


class Failures(NamedTuple):
    weight: float  # One for the last failure, plus what was left of the earlier ones.
    at: float

    def left_at(self, now: float) -> float:
        left: float = self.weight * 0.5 ** (max(now - self.at, 0) / _HALF_LIFE_SECONDS)
        return left if left > _FADED else 0.0
