"""Look-ups in the journal for captures and what-if questions."""

from collections.abc import Iterable

from moorage.store.journal import COLUMNS, record_of
from moorage.store.store import Store
from moorage.wire.journal import Record
from moorage.wire.outbound import DELETION_TOPIC

_SCAN_SECONDS = 50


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
