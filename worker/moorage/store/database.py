"""What the store needs from a database. Its SQL is written once, with $1 for a parameter."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from moorage.model.errors import UnavailableError
from moorage.wire.journal.records import Mark, Record

Row = Sequence[Any]
SECONDS = 10.0
CLOCK_TOLERANCE = 0.25


# For the lease's row: epoch $2 is current, and the journal ends at entry $4. If $5 is given, that
# entry has this time.
EXTENDS_HISTORY = """
    scope = $1 AND epoch = $2 AND seq = $4 AND (CAST($5 AS float8) IS NULL OR EXISTS (
        SELECT 1 FROM moorage_journal WHERE scope = $1 AND seq = $4 AND at = $5
    ))
"""


class UnstorableError(UnavailableError):
    """The database is well, but refuses the values of this statement."""


class Database(ABC):
    """Every method raises UnavailableError for the database's faults."""

    name: str  # The URL without its secrets, for messages.
    now: str  # SQL for the database's clock, in seconds since the epoch.
    remote = False  # Whether each statement costs a network round trip.

    @abstractmethod
    def among(self, parameter: str) -> str:
        """SQL that follows a column, to test it against a parameter that is a list of texts."""

    @abstractmethod
    def each(self, parameter: str) -> str:
        """SQL for a table that has such a list in its column `value`."""

    @abstractmethod
    async def fetch(self, sql: str, *args: Any, seconds: float = SECONDS) -> Sequence[Row]:
        """Run one statement in a transaction of its own."""

    @abstractmethod
    async def append(
        self,
        scope: str,
        epoch: int,
        records: Sequence[Record],
        after: Mark | None,
        undeleted: list[str] | None = None,
    ) -> bool:
        """Add all the records if `epoch` is the lease's and they follow `after`, or else none.

        With `undeleted`, which only a remote database takes, none are added either if one of
        those VMs was deleted, a message id is known, or the records' time is off by more than
        CLOCK_TOLERANCE.
        """

    @abstractmethod
    async def upgrade(self) -> None:
        """Run the schema migrations. Safe when several processes start together."""

    @abstractmethod
    async def has_table(self, table: str) -> bool: ...

    @abstractmethod
    async def close(self) -> None: ...

    @asynccontextmanager
    async def for_lease(self) -> AsyncIterator["Database"]:
        """The same database, for the thread that renews the lease."""
        yield self

    def require_writes(self) -> None:  # noqa: B027
        """Use only a server that takes writes."""

    async def evict(self, holder: str) -> None:  # noqa: B027
        """End the sessions of a former leader, in case one keeps the lease's row locked."""

    def sole_writer(self) -> str | None:
        """Claim a single-worker database and return the holder's name. Others return None."""
        return None
