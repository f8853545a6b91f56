"""The lock: a lease row with an epoch, timed by the database's clock."""

from typing import NamedTuple

from moorage.model.errors import MoorageError, UnavailableError
from moorage.store.database import Database


class LockLostError(MoorageError):
    def __init__(self, epoch: int) -> None:
        super().__init__(f"another worker took the lock after epoch {epoch}")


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
        if rows := await self._database.fetch(sql, self._scope):
            return LeaseRow(*rows[0])
        now = (await self._database.fetch(f"SELECT {self._database.now}"))[0][0]
        return LeaseRow(0, "", 0, 0, 0, now)

    async def acquire(self, holder: str, seconds: float, seen: LeaseRow) -> LeaseRow | None:
        """Take the lock if it is free or already ours, and raise the epoch.

        After this returns, no commit of an earlier epoch can succeed, not even a slow one of ours.
        """
        now = self._database.now
        sql = f"""
            INSERT INTO moorage_lease (scope, epoch, holder, expires_at)
            VALUES ($1, 1, $2, {now} + $3)
            ON CONFLICT (scope) DO UPDATE
            SET epoch = moorage_lease.epoch + 1, holder = $2, expires_at = {now} + $3
            WHERE moorage_lease.expires_at <= {now} OR moorage_lease.holder = $2
            RETURNING {self._row}
        """
        try:
            rows = await self._database.fetch(sql, self._scope, holder, seconds)
        except UnavailableError:
            # A leader that froze half-way through sending a statement keeps the row locked.
            if seen.holder and not seen.held and (await self.read()).expires_at == seen.expires_at:
                await self._database.evict(seen.holder)
            raise
        return LeaseRow(*rows[0]) if rows else None

    async def renew(self, epoch: int, seconds: float, published: int) -> float:
        """Extend the lease and return the database's time. With 0 seconds, release the lock."""
        now = self._database.now
        sql = f"""
            UPDATE moorage_lease SET expires_at = {now} + $3, published = $4
            WHERE scope = $1 AND epoch = $2 RETURNING {now}
        """
        rows = await self._database.fetch(sql, self._scope, epoch, seconds, published)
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
