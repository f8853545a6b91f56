"""LIQUID's version, which must rise whenever the resources change and stay while they do not."""

from moorage.model.errors import UnavailableError
from moorage.store.store import Store


async def liquid_version(store: Store, digest: str) -> int:
    """The time of the last change, in microseconds.

    In seconds it would be lower than the 48-bit versions that Limes has from older releases.
    """
    database = store.database
    if not await database.has_table("moorage_liquid"):
        raise UnavailableError(f"no worker of this release has used {database.name} yet")
    sql = "SELECT version FROM moorage_liquid WHERE scope = $1 AND digest = $2"
    if rows := await database.fetch(sql, store.scope, digest):
        return int(rows[0][0])
    sql = f"""
        INSERT INTO moorage_liquid (scope, digest, version)
        VALUES ($1, $2, CAST({database.now} * 1e6 AS BIGINT))
        ON CONFLICT (scope) DO UPDATE SET digest = $2, version = CASE
            WHEN moorage_liquid.digest = $2 THEN moorage_liquid.version
            WHEN moorage_liquid.version < excluded.version THEN excluded.version
            ELSE moorage_liquid.version + 1
        END RETURNING version
    """
    return int((await database.fetch(sql, store.scope, digest))[0][0])
