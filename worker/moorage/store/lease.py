"""The lock: a lease row with an epoch, timed by the database's clock."""

from typing import NamedTuple

from moorage.model.errors import MoorageError, UnavailableError
from moorage.store.database import SECONDS, Database
from moorage.wire.journal.records import Mark

_READ_SECONDS = 5  # Every process reads the lease often, and so notices a silent server.


class LockLostError(MoorageError):
    def __init__(self, epoch: int) -> None:
        super().__init__(
            f"epoch {epoch} is over: another worker took the lock, or the database was restored"
        )


class LeaseRow(NamedTuple):
    epoch: int
    holder: str
    expires_at: float
    seq: int  # The newest journal entry.
    published: int  # Every entry up to here has reached the results exchange.
    now: float

    @property
    def held(self) -> bool:
        return self.expires_at > self.now


class Lease:
    def __init__(self, database: Database, scope: str) -> None:
        self._database = database
        self._scope = scope
        self._row = f"epoch, holder, expires_at, seq, published, {database.now}"

    async def read(self) -> LeaseRow:
        sql = f"SELECT {self._row} FROM moorage_lease WHERE scope = $1"
        if rows := await self._database.fetch(sql, self._scope, seconds=_READ_SECONDS):
            return LeaseRow(*rows[0])
        now = (await self._database.fetch(f"SELECT {self._database.now}"))[0][0]
        return LeaseRow(0, "", 0, 0, 0, now)

    async def scopes(self) -> list[str]:
        """Every scope of the database that has had a leader."""
        return [scope for (scope,) in await self._database.fetch("SELECT scope FROM moorage_lease")]

    async def acquire(self, holder: str, seconds: float, seen: LeaseRow) -> LeaseRow | None:
        """Take the lock if it is free or already ours, and raise the epoch.

        After this returns, no commit of an earlier epoch can succeed, not even a slow one of ours.
        The new epoch is also above that of `seen`, which a restore may have taken back.
        """
        now = self._database.now
        sql = f"""
            INSERT INTO moorage_lease (scope, epoch, holder, expires_at)
            VALUES ($1, CAST($4 AS BIGINT) + 1, $2, {now} + $3)
            ON CONFLICT (scope) DO UPDATE SET holder = $2, expires_at = {now} + $3,
            epoch = 1 + CASE WHEN moorage_lease.epoch > $4 THEN moorage_lease.epoch ELSE $4 END
            WHERE moorage_lease.expires_at <= {now} OR moorage_lease.holder = $2
            RETURNING {self._row}
        """
        try:
            rows = await self._database.fetch(sql, self._scope, holder, seconds, seen.epoch)
        except UnavailableError:
            # A leader that froze half-way through sending a statement keeps the row locked.
            if seen.holder and not seen.held and (await self.read()).expires_at == seen.expires_at:
                await self._database.evict(seen.holder)
            raise
        return LeaseRow(*rows[0]) if rows else None

    async def renew(
        self,
        epoch: int,
        seconds: float,
        published: int,
        committed: Mark | None = None,
        within: float = SECONDS,
    ) -> float:
        """Extend the lease and return the database's time. With 0 seconds, release the lock.

        The lock is lost if the journal no longer has the entry `committed`.
        """
        now = self._database.now
        sql = f"""
            UPDATE moorage_lease SET expires_at = {now} + $3, published = $4
            WHERE scope = $1 AND epoch = $2 AND seq >= $4 AND (CAST($5 AS BIGINT) = 0 OR EXISTS (
                SELECT 1 FROM moorage_journal WHERE scope = $1 AND seq = $5 AND at = $6
            )) RETURNING {now}
        """
        values = self._scope, epoch, seconds, published, *(committed or Mark(0, 0))
        rows = await self._database.fetch(sql, *values, seconds=within)
        if not rows:
            raise LockLostError(epoch)
        return float(rows[0][0])

    async def count_attempt(self, epoch: int, suspect: str, *, first: bool) -> int:
        """Record that a message will be tried alone. Returns how many leaders in a row tried it.

        The count rises only for a leader's `first` message, because only that one can have crashed
        the previous leader.
        """
        sql = """
            UPDATE moorage_lease
            SET attempts = CASE WHEN suspect = $3 AND $4 THEN attempts + 1 ELSE 1 END, suspect = $3
            WHERE scope = $1 AND epoch = $2 RETURNING attempts
        """
        rows = await self._database.fetch(sql, self._scope, epoch, suspect, first)
        if not rows:
            raise LockLostError(epoch)
        return int(rows[0][0])

    async def clear_attempts(self, epoch: int) -> None:
        """The message did not stop us. Whatever fails from here on is not its fault."""
        sql = "UPDATE moorage_lease SET suspect = '', attempts = 0 WHERE scope = $1 AND epoch = $2"
        await self._database.fetch(sql, self._scope, epoch)
