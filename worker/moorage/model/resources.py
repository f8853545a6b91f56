"""Exact amounts of CPU and memory."""

from fractions import Fraction
from typing import NamedTuple

MIB = 2**20
GIB = 2**30

# Whole amounts stay ints, which are fast. Only "31.5" or "500m" becomes a Fraction.
Amount = int | Fraction


class Resources(NamedTuple):
    """Cores and bytes."""

    cpu: Amount = 0
    memory: Amount = 0

    def plus(self, other: "Resources") -> "Resources":
        return Resources(self.cpu + other.cpu, self.memory + other.memory)

    def minus(self, other: "Resources") -> "Resources":
        return Resources(self.cpu - other.cpu, self.memory - other.memory)

    def at_least(self, other: "Resources") -> "Resources":
        return Resources(max(self.cpu, other.cpu), max(self.memory, other.memory))

    def beyond(self, other: "Resources") -> "Resources":
        """How far each resource exceeds `other`; zero where it does not."""
        return Resources(max(self.cpu - other.cpu, 0), max(self.memory - other.memory, 0))

    def short_of(self, room: "Resources") -> "Resources":
        """What `room` lacks for this. Nothing is lacking of a resource that is not asked for."""
        cpu, memory = self.beyond(room)
        return Resources(cpu if self.cpu else 0, memory if self.memory else 0)

    def covers(self, other: "Resources") -> bool:
        return self.cpu >= other.cpu and self.memory >= other.memory


NOTHING = Resources()


class Capacity(NamedTuple):
    """Like Resources, but None where the host does not report the resource."""

    cpu: Amount | None = None
    memory: Amount | None = None

    @property
    def or_zero(self) -> Resources:
        return Resources(self.cpu or 0, self.memory or 0)


def whole_mib(size: Amount) -> int:
    """Bytes as MiB, rounded up."""
    return int(-(-size // MIB))


def whole_gib(size: Amount) -> int:
    """Bytes as GiB, rounded up."""
    return int(-(-size // GIB))
