"""What a worker needs from a source of objects."""

from abc import ABC, abstractmethod

from moorage.model.objects import SourceStatus
from moorage.model.observation import Observation


class Source(ABC):
    identity: SourceStatus
    interval: float  # Seconds between polls.

    @abstractmethod
    async def poll(self, now: float) -> Observation | None:
        """Return all objects, or None if nothing changed. `now` is the database's time.

        Raises InvalidInputError or UnavailableError if the source cannot be read. Do long work in a
        thread, because the lease and the heartbeat run on the same event loop.
        """

    async def close(self) -> None:  # noqa: B027
        """Close the source's connections."""
