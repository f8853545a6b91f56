"""What a worker needs from a source of objects."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from moorage.model.objects import SourceStatus
from moorage.model.observation import Observation, Reread


class Source(ABC):
    identity: SourceStatus
    interval: float  # Seconds between polls.
    on_demand = False  # Whether an early poll, and `reread`, can learn anything new.
    expects_change = False  # Set this to be polled early.

    @abstractmethod
    async def poll(self, now: float) -> Observation | None:
        """Return all objects, or None if nothing changed. `now` is the database's time.

        Raises InvalidInputError or UnavailableError if the source cannot be read. Do long work in a
        thread, because the lease and the heartbeat run on the same event loop.
        """

    async def reread(self, hosts: Collection[str], now: float) -> Reread | None:
        """Read these hosts now, and renew them in the observation that `poll` last returned."""
        del hosts, now
        return None

    async def close(self) -> None:  # noqa: B027
        """Close the source's connections."""
