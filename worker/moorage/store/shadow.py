"""Finding the shadow decisions in a journal."""

from collections.abc import AsyncIterator

from moorage.store.store import Store

# Statements go by ranges of entries, so that each is short however rare the matches are.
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


async def shadow_decisions(store: Store, since: float) -> AsyncIterator[tuple[float, str]]:
    """The time and the JSON of each, oldest first."""
    ((first, last),) = await store.database.fetch(_BOUNDS, store.scope)
    if first is None:
        return
    before = [one.seq for one in await store.journal.checkpoints() if one.at < since]
    for start in range(max([first, *before]), last + 1, _ENTRIES_AT_ONCE):
        end = start + _ENTRIES_AT_ONCE
        for at, body in await store.database.fetch(_DECISIONS, store.scope, start, end, since):
            yield at, body
