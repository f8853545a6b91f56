"""What a worker needs from a source of objects."""

from abc import ABC, abstractmethod

from moorage.model.objects import SourceStatus
from moorage.model.observation import Observation


class Source(ABC):
    identity: SourceStatus
    interval: float  # Seconds between polls.

    @abstractmethod
    async def poll(self, now: float) -> Observation | None:
        """All its objects, or None for "as before". `now` is the database's time.

        Raises InvalidInputError or UnavailableError if it cannot be read. Long work belongs in a
        thread, as this shares the event loop with the lease and the heartbeat.
        """

    async def close(self) -> None:  # noqa: B027
        """Let go of connections."""
