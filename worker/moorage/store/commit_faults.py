"""Why the last commit failed, for processes that did not see it fail."""

from moorage.store.store import Store

# A worker tries again every few seconds, so an older fault is over.
FAULT_SECONDS = 15


async def record_commit_fault(store: Store, seq: int, error: str) -> None:
    sql = f"""
        INSERT INTO moorage_commit_fault (scope, seq, at, error)
        VALUES ($1, $2, {store.database.now}, $3)
        ON CONFLICT (scope) DO UPDATE
        SET seq = excluded.seq, at = excluded.at, error = excluded.error
    """
    await store.database.fetch(sql, store.scope, seq, error, seconds=1)


async def commit_fault(store: Store) -> str | None:
    """None if a commit has succeeded since."""
    if not await store.database.has_table("moorage_commit_fault"):
        return None
    sql = f"""
        SELECT error FROM moorage_commit_fault JOIN moorage_lease USING (scope, seq)
        WHERE scope = $1 AND at > {store.database.now} - {FAULT_SECONDS}
    """
    return next((error for (error,) in await store.database.fetch(sql, store.scope)), None)
