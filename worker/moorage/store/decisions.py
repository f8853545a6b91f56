"""Finds decisions. The process that searches keeps the index up to date, never the leader."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from moorage.store.database import Row
from moorage.store.journal import COLUMNS, record_of
from moorage.store.store import Store
from moorage.wire.journal.records import Mark, Record

# Indexing goes in short steps, because in SQLite it blocks the leader's commit.
_ENTRIES_A_STEP = 1_000
_ROWS_A_STEP = 250
_INDEXED = ("seq", "at", "outcome", "cause", "host", "instance", "request_id", "project")
_NAMED = ("instance", "request_id", "project", "host")
_IS_DECISION = "topic LIKE 'decision.%'"
_LAST_ROW = "(SELECT coalesce(max(seq), 0) FROM moorage_decision WHERE scope = $1)"


class Search(NamedTuple):
    """Every field that is given must match exactly."""

    text: str = ""  # A VM, a request id, a project or a host.
    instance: str = ""
    request_id: str = ""
    project: str = ""
    host: str = ""
    outcome: str = ""
    cause: str = ""


class Tally(NamedTuple):
    outcome: str
    cause: str
    bucket: int
    decisions: int
    newest: int


class Decisions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._fetch = store.database.fetch
        self._scope = store.scope
        self._indexed: Mark | None = None
        self._last_row = 0  # The index had at least this one when it covered `_indexed`.
        self._indexing = asyncio.Lock()

    async def get(self, seq: int) -> Record | None:
        sql = f"""
            SELECT {COLUMNS} FROM moorage_journal WHERE scope = $1 AND seq = $2 AND {_IS_DECISION}
        """
        return next(map(record_of, await self._fetch(sql, self._scope, seq)), None)

    async def about(self, instance: str, most: int) -> list[Record]:
        """A VM's decisions, newest first, without the requests. It reads only the journal."""
        # "+ 0" keeps the planner from reading the whole journal backwards by its primary key.
        sql = f"""
            SELECT {COLUMNS.replace("extra", "NULL")} FROM moorage_journal
            WHERE instance = $2 AND scope = $1 AND {_IS_DECISION} ORDER BY seq + 0 DESC LIMIT $3
        """
        return list(map(record_of, await self._fetch(sql, self._scope, instance, most)))

    async def receipts(self, instance: str, after: int, before: int, most: int) -> list[Record]:
        """The answers to the events about a VM between two entries, oldest first."""
        sql = f"""
            SELECT {COLUMNS} FROM moorage_journal
            WHERE instance = $2 AND scope = $1 AND topic LIKE 'receipt.applied.%'
            AND seq + 0 > $3 AND seq + 0 < $4 ORDER BY seq + 0 LIMIT $5
        """
        rows = await self._fetch(sql, self._scope, instance, after, before, most)
        return list(map(record_of, rows))

    async def newest_receipts(self, instance: str, most: int) -> list[Record]:
        sql = f"""
            SELECT {COLUMNS} FROM moorage_journal
            WHERE instance = $2 AND scope = $1 AND topic LIKE 'receipt.applied.%'
            ORDER BY seq + 0 DESC LIMIT $3
        """
        return list(map(record_of, await self._fetch(sql, self._scope, instance, most)))

    async def search(self, search: Search, before: int, most: int) -> list[bytes]:
        """The published bodies, newest first."""
        given = {name: value for name, value in search._asdict().items() if value}
        place = {name: f"${number}" for number, name in enumerate(given, start=4)}
        tests = ["scope = $1 AND seq < $2"]
        tests += (f"{name} = {place[name]}" for name in given if name != "text")
        choices = [[f"{name} = {place['text']}"] for name in _NAMED] if search.text else [[]]
        found = " UNION ".join(
            f"""SELECT seq FROM (
                SELECT seq FROM moorage_decision WHERE {" AND ".join(tests + choice)}
                ORDER BY seq DESC LIMIT $3
            ) AS newest"""
            for choice in choices
        )
        sql = f"""
            SELECT (SELECT body FROM moorage_journal WHERE scope = $1 AND seq = found.seq)
            FROM ({found}) AS found ORDER BY found.seq DESC LIMIT $3
        """
        rows = await self._fetch(sql, self._scope, before, most, *given.values())
        return [body.encode() for (body,) in rows if body]

    async def refusals(self, since: int, bucket_seconds: int) -> list[Tally]:
        sql = """
            SELECT outcome, cause, (at - $2) / $3 AS bucket, count(*), max(seq)
            FROM moorage_decision WHERE scope = $1 AND at >= $2 AND cause IS NOT NULL
            GROUP BY bucket, outcome, cause
        """
        return [Tally(*row) for row in await self._fetch(sql, self._scope, since, bucket_seconds)]

    async def index_some(self, newest: int) -> int:
        """Take one step towards `newest`, and return the last entry that the index covers."""
        async with self._indexing:
            done, last_row = await self._progress()
            if done < newest:
                end = min(done + _ENTRIES_A_STEP, newest)
                sql = f"""
                    SELECT seq, at, body FROM moorage_journal
                    WHERE scope = $1 AND seq > $2 AND seq <= $3 AND {_IS_DECISION}
                    ORDER BY seq LIMIT {_ROWS_A_STEP}
                """
                if rows := await self._fetch(sql, self._scope, done, end):
                    await self._insert(rows, last_row)
                    last_row = max(last_row, rows[-1][0])
                done = rows[-1][0] if len(rows) == _ROWS_A_STEP else end
                self._indexed, self._last_row = await self._store.journal.mark(done), last_row
            return done

    async def _progress(self) -> tuple[int, int]:
        """The last entry that the index covers, and its last row. There is no gap before either.

        A restore can take back the journal, or only the index, which may have lagged in the dump.
        """
        sql = f"""
            SELECT {_LAST_ROW}, (SELECT min(seq) - 1 FROM moorage_journal WHERE scope = $1),
                   (SELECT at FROM moorage_journal WHERE scope = $1 AND seq = $2)
        """
        known = self._indexed
        ((last_row, pruned, at),) = await self._fetch(sql, self._scope, known.seq if known else 0)
        if known and known.at == at and last_row >= self._last_row:
            return max(last_row, known.seq), last_row
        return max(last_row, pruned or 0), last_row

    async def _insert(self, entries: Sequence[Row], last_row: int) -> None:
        """Does nothing if a restore has taken away these entries, or the rows before them."""
        width = len(_INDEXED)
        values = ", ".join(
            f"(CAST(${first} AS bigint), CAST(${first + 1} AS bigint), "
            f"{', '.join(f'${first + column}' for column in range(2, width))})"
            for first in range(5, 5 + width * len(entries), width)
        )
        sql = f"""
            INSERT INTO moorage_decision (scope, {", ".join(_INDEXED)})
            SELECT CAST($1 AS text), added.* FROM (VALUES {values}) AS added
            WHERE {_LAST_ROW} >= $2
            AND EXISTS (SELECT 1 FROM moorage_journal WHERE scope = $1 AND seq = $3 AND at = $4)
            ON CONFLICT DO NOTHING
        """
        cells = (cell for entry in entries for cell in _index_row(*entry))
        await self._fetch(sql, self._scope, last_row, *entries[-1][:2], *cells)


def _index_row(seq: int, at: float, body: str) -> Row:
    decision = orjson.loads(body)
    texts = [decision.get(name) or decision["request"].get(name) for name in _INDEXED[2:]]
    return seq, int(at), *(text and text.replace("\0", "\\0") for text in texts)
