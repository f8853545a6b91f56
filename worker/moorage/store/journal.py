"""The numbered entries of one scope, and the checkpoints that allow pruning old entries."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.model.errors import MoorageError, UnavailableError
from moorage.store.database import Database, Row
from moorage.store.lease import LockLostError
from moorage.wire.journal.records import Mark, Record
from moorage.wire.results.encode import DELETION_TOPIC

COLUMNS = "seq, epoch, at, topic, message_id, instance, body, extra"
_IS_ANSWER = "(topic LIKE 'decision.%' OR topic LIKE 'receipt.%')"
_CHECKPOINT_SECONDS = 120
_PRUNED_AT_ONCE = 5_000


class PrunedError(MoorageError):
    def __init__(self, seq: int) -> None:
        super().__init__(f"journal entry {seq} is no longer kept; start from a snapshot")


class LookedUp(NamedTuple):
    now: float
    answers: dict[str, Record]  # By message id.
    tombstones: dict[str, float]  # By instance.


class Checkpoint(NamedTuple):
    seq: int
    at: float


def record_of(row: Row) -> Record:
    """From a row of COLUMNS."""
    seq, epoch, at, topic, message_id, instance, body, extra = row
    return Record(seq, epoch, at, topic, message_id, instance, body.encode(), extra)


class Journal:
    def __init__(self, database: Database, scope: str) -> None:
        self._database = database
        self._scope = scope

    async def commit(
        self, epoch: int, records: Sequence[Record], after: Mark | None = None
    ) -> None:
        """Add records to the history that ends at `after`, and to no other.

        If this raises anything but LockLostError, the records may or may not have landed.
        """
        if records and not await self._database.append(self._scope, epoch, records, after):
            raise LockLostError(epoch)

    async def commit_if_new(
        self,
        epoch: int,
        records: Sequence[Record],
        instances: Iterable[str],
        after: Mark | None = None,
    ) -> bool:
        """Commit records made without `look_up`, but only if it would have found nothing."""
        return await self._database.append(self._scope, epoch, records, after, [*instances])

    async def mark(self, seq: int) -> Mark | None:
        sql = "SELECT seq, at FROM moorage_journal WHERE scope = $1 AND seq = $2"
        return next((Mark(*row) for row in await self._database.fetch(sql, self._scope, seq)), None)

    async def look_up(self, message_ids: Iterable[str], instances: Iterable[str]) -> LookedUp:
        """Fetch earlier answers, tombstones and the database's time in one round trip."""
        database = self._database
        # The || keeps the planner off the primary key, where it would read the whole scope.
        sql = f"""
            SELECT 0, {COLUMNS} FROM moorage_journal
            WHERE scope || '' = $1 AND message_id {database.among("$2")}
            UNION ALL SELECT 1, 0, 0, at, '', NULL, instance, '', NULL FROM moorage_journal
            WHERE scope || '' = $1 AND instance {database.among("$3")}
            AND topic = '{DELETION_TOPIC}'
            UNION ALL SELECT 2, 0, 0, {database.now}, '', NULL, NULL, '', NULL
        """
        now, answers, tombstones = 0.0, {}, dict[str, float]()
        for part, *row in await database.fetch(sql, self._scope, [*message_ids], [*instances]):
            record = record_of(row)
            if part == 0 and record.message_id:
                answers[record.message_id] = record
            elif part == 1 and record.instance:
                tombstones[record.instance] = max(record.at, tombstones.get(record.instance, 0))
            else:
                now = record.at
        return LookedUp(now, answers, tombstones)

    async def answered(self, message_ids: Iterable[str], up_to: int) -> set[str]:
        """The ids whose answers are among the entries up to this one."""
        sql = f"""
            SELECT message_id FROM moorage_journal
            WHERE scope || '' = $1 AND message_id {self._database.among("$2")} AND seq + 0 <= $3
        """
        rows = await self._database.fetch(sql, self._scope, [*message_ids], up_to)
        return {message_id for (message_id,) in rows}

    async def read(self, after: int, most: int, *, answers: bool = True) -> list[Record]:
        """The next entries, in order. Without `answers`, those come with empty bodies."""
        brief = f"CASE WHEN {_IS_ANSWER} THEN '' ELSE body END, NULL"
        columns = COLUMNS if answers else COLUMNS.replace("body, extra", brief)
        sql = f"""
            SELECT {columns} FROM moorage_journal WHERE scope = $1 AND seq > $2
            ORDER BY seq LIMIT $3
        """
        records = list(map(record_of, await self._database.fetch(sql, self._scope, after, most)))
        if records and records[0].seq != after + 1:
            raise PrunedError(after + 1)
        for seq, record in enumerate(records, start=after + 1):
            if record.seq != seq:
                raise UnavailableError(f"the journal lacks entry {seq}; restore it from a backup")
        return records

    async def answers(self, after: int) -> list[Record]:
        """The decisions and receipts that are still kept, oldest first."""
        sql = f"""
            SELECT {COLUMNS} FROM moorage_journal WHERE scope = $1 AND seq > $2
            AND (topic LIKE 'decision.%' OR topic LIKE 'receipt.%') ORDER BY seq
        """
        return list(map(record_of, await self._database.fetch(sql, self._scope, after)))

    async def refusals(self, after: int, since: float) -> list[Record]:
        """The decisions that gave no host, oldest first."""
        sql = f"""
            SELECT {COLUMNS.replace("extra", "NULL")} FROM moorage_journal
            WHERE scope = $1 AND seq > $2 AND at >= $3 AND topic LIKE 'decision.%'
            AND topic NOT LIKE '%.placed' AND topic NOT LIKE '%.passed' ORDER BY seq
        """
        return list(map(record_of, await self._database.fetch(sql, self._scope, after, since)))

    async def save_checkpoint(
        self, checkpoint: Checkpoint, data: bytes, of: Mark | None = None
    ) -> None:
        """Needs no lock, but is dropped if a restore has taken away the entry that it is `of`."""
        sql = """
            INSERT INTO moorage_checkpoint (scope, seq, at, data)
            SELECT $1, $2, $3, $4 WHERE CAST($5 AS float8) IS NULL OR EXISTS (
                SELECT 1 FROM moorage_journal WHERE scope = $1 AND seq = $2 AND at = $5
            ) ON CONFLICT DO NOTHING
        """
        values = self._scope, *checkpoint, data, of and of.at
        await self._database.fetch(sql, *values, seconds=_CHECKPOINT_SECONDS)

    async def checkpoints(self) -> list[Checkpoint]:
        sql = "SELECT seq, at FROM moorage_checkpoint WHERE scope = $1 ORDER BY seq"
        return [Checkpoint(*row) for row in await self._database.fetch(sql, self._scope)]

    async def newest_checkpoint(self, at_most: int = 2**62) -> bytes | None:
        return (await self.marked_checkpoint(at_most))[0]

    async def marked_checkpoint(self, at_most: int = 2**62) -> tuple[bytes | None, Mark | None]:
        """The newest checkpoint and its entry, read together so that both are of one history."""
        sql = """
            SELECT data, seq, entry.at
            FROM moorage_checkpoint LEFT JOIN moorage_journal AS entry USING (scope, seq)
            WHERE scope = $1 AND seq <= $2 AND (entry.at IS NOT NULL OR seq = 0)
            ORDER BY seq DESC LIMIT 1
        """
        rows = await self._database.fetch(sql, self._scope, at_most, seconds=_CHECKPOINT_SECONDS)
        for data, seq, at in rows:
            return bytes(data), Mark(seq, at) if seq else None
        return None, None

    async def prune(self, before: float, published: int) -> int:
        """Drop what comes before the newest checkpoint that is older than `before`.

        That checkpoint's own entry stays, so that a reader who is behind sees the gap.
        Returns how many entries went.
        """
        old = [one.seq for one in await self.checkpoints() if one.at < before]
        floor = max((seq for seq in old if seq <= published), default=0)
        fetch, scope = self._database.fetch, self._scope
        await fetch("DELETE FROM moorage_checkpoint WHERE scope = $1 AND seq < $2", scope, floor)
        rows = await fetch("SELECT min(seq) FROM moorage_journal WHERE scope = $1", scope)
        first = rows[0][0] or floor
        for start in range(first, floor, _PRUNED_AT_ONCE):
            end = min(start + _PRUNED_AT_ONCE, floor)
            for table in ("moorage_decision", "moorage_journal"):
                await fetch(f"DELETE FROM {table} WHERE scope = $1 AND seq < $2", scope, end)
        return max(floor - first, 0)
