"""Searching the journal by time, by VM and for shadow decisions."""

from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

import orjson

from moorage.model.domain import NOVA
from moorage.store.journal import COLUMNS, record_of
from moorage.store.store import Store
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record
from moorage.wire.results.encode import DELETION_TOPIC

_SCAN_SECONDS = 50
_ROWS_AT_ONCE = 5_000
# Each statement reads a range of entries, so it stays short even if matches are rare.
_ENTRIES_AT_ONCE = 1_000
_BOUNDS = """
    SELECT (SELECT min(seq) FROM moorage_journal WHERE scope = $1),
           (SELECT max(seq) FROM moorage_journal WHERE scope = $1)
"""
# Inside a JSON string the quotes would be escaped, so no caller's text can match.
_DECISIONS = """
    SELECT at, body FROM moorage_journal
    WHERE scope = $1 AND seq >= $2 AND seq < $3 AND at >= $4
    AND topic LIKE 'decision.nova.%' AND body LIKE '%"shadow":true%' ORDER BY seq
"""


async def oldest_seq(store: Store) -> int:
    """The earliest position whose state is still known."""
    sql = "SELECT min(seq) FROM moorage_journal WHERE scope = $1"
    first = (await store.database.fetch(sql, store.scope))[0][0] or 1
    kept = (one.seq for one in await store.journal.checkpoints() if one.seq >= first - 1)
    return 0 if first == 1 else min(kept, default=first - 1)


async def seq_before(store: Store, at: float, low: int, high: int) -> int:
    """The last position from `low` to `high` before a time. Bisects, as times have no index."""
    sql = "SELECT at FROM moorage_journal WHERE scope = $1 AND seq = $2"
    while low < high:
        middle = (low + high + 1) // 2
        rows = await store.database.fetch(sql, store.scope, middle)
        if not rows or rows[0][0] < at:
            low = middle
        else:
            high = middle - 1
    return low


async def deletions(store: Store, after: int, last: int) -> list[tuple[str, float]]:
    """The VMs deleted between two positions, and when, oldest first."""
    sql = f"""
        SELECT instance, at FROM moorage_journal
        WHERE scope = $1 AND seq > $2 AND seq <= $3 AND topic = '{DELETION_TOPIC}' ORDER BY seq
    """
    rows = await store.database.fetch(sql, store.scope, after, last, seconds=_SCAN_SECONDS)
    return [(instance, at) for instance, at in rows]


async def last_placements(store: Store, instances: Iterable[str]) -> list[Record]:
    """For each VM, the newest kept decision that placed it."""
    sql = f"""
        SELECT {COLUMNS} FROM moorage_journal WHERE scope = $1 AND seq IN (
            SELECT max(seq) FROM moorage_journal
            WHERE scope = $1 AND instance {store.database.among("$2")}
            AND topic = 'decision.nova.placed' GROUP BY instance
        )
    """
    return list(map(record_of, await store.database.fetch(sql, store.scope, [*instances])))


class Mention(NamedTuple):
    instance: str
    seq: int
    at: float
    deleted: bool
    domain: str


async def mentions(store: Store, after: int, until: int) -> AsyncIterator[Mention]:
    """Decisions and deletions, newest first, so that a reader can stop once it has enough."""
    sql = f"""
        SELECT instance, seq, at, topic FROM moorage_journal
        WHERE scope = $1 AND seq > $2 AND seq <= $3 AND instance IS NOT NULL
        AND (topic LIKE 'decision.%' OR topic = '{DELETION_TOPIC}')
        ORDER BY seq DESC LIMIT {_ROWS_AT_ONCE}
    """
    while True:
        rows = await store.database.fetch(sql, store.scope, after, until)
        for instance, seq, at, topic in rows:
            deleted = topic == DELETION_TOPIC
            yield Mention(instance, seq, at, deleted, NOVA.name if deleted else topic.split(".")[1])
        if len(rows) < _ROWS_AT_ONCE:
            return
        until = rows[-1][1] - 1


async def last_decisions(store: Store, instance: str, most: int) -> list[Json]:
    """A VM's decisions as they were published, newest first."""
    # "+ 0" keeps the planner from walking the whole journal backwards by its primary key.
    sql = """
        SELECT body FROM moorage_journal
        WHERE scope = $1 AND instance = $2 AND topic LIKE 'decision.%'
        ORDER BY seq + 0 DESC LIMIT $3
    """
    rows = await store.database.fetch(sql, store.scope, instance, most)
    return [orjson.loads(body) for (body,) in rows]


async def shadow_decisions(store: Store, since: float) -> AsyncIterator[tuple[float, str]]:
    """The time and the JSON of each shadow decision, oldest first."""
    ((first, last),) = await store.database.fetch(_BOUNDS, store.scope)
    if first is None:
        return
    before = [one.seq for one in await store.journal.checkpoints() if one.at < since]
    for start in range(max([first, *before]), last + 1, _ENTRIES_AT_ONCE):
        end = start + _ENTRIES_AT_ONCE
        for at, body in await store.database.fetch(_DECISIONS, store.scope, start, end, since):
            yield at, body
