"""Reading the journal by VM: which were decided on or deleted, and their last decisions."""

from collections.abc import AsyncIterator
from typing import NamedTuple

import orjson

from moorage.model.domain import NOVA
from moorage.store.store import Store
from moorage.wire.fields import Json
from moorage.wire.outbound import DELETION_TOPIC

_ROWS_AT_ONCE = 5_000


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
    """As they were published, newest first."""
    # "+ 0" keeps the planner from walking the whole journal backwards by its primary key.
    sql = """
        SELECT body FROM moorage_journal
        WHERE scope = $1 AND instance = $2 AND topic LIKE 'decision.%'
        ORDER BY seq + 0 DESC LIMIT $3
    """
    rows = await store.database.fetch(sql, store.scope, instance, most)
    return [orjson.loads(body) for (body,) in rows]
