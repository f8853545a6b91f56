"""Which scope each host belongs to. Scopes do not see each other's holds, so they cannot share."""

from collections.abc import Collection

from moorage.store.database import Database


class HostClaims:
    def __init__(self, database: Database, scope: str) -> None:
        self._database = database
        self._scope = scope

    async def owned(self) -> set[str]:
        sql = "SELECT name FROM moorage_host WHERE scope = $1"
        return {name for (name,) in await self._database.fetch(sql, self._scope)}

    async def claim(self, hosts: Collection[str], abandoned_after: float) -> dict[str, str]:
        """Returns the hosts that are refused, each with the scope that has it.

        A scope loses its hosts once it has had no leader for `abandoned_after` seconds.
        """
        database, names = self._database, [*hosts]
        # The order keeps two scopes that claim the same hosts from a deadlock.
        sql = f"""
            INSERT INTO moorage_host (name, scope)
            SELECT value, $1 FROM {database.each("$2")} WHERE true ORDER BY value
            ON CONFLICT (name) DO UPDATE SET scope = $1 WHERE NOT EXISTS (
                SELECT 1 FROM moorage_lease
                WHERE scope = moorage_host.scope AND expires_at > {database.now} - $3
            )
        """
        await database.fetch(sql, self._scope, names, abandoned_after)
        sql = f"""
            SELECT name, scope FROM moorage_host WHERE scope <> $1 AND name {database.among("$2")}
        """
        return {row[0]: row[1] for row in await database.fetch(sql, self._scope, names)}

    async def release(self, hosts: Collection[str]) -> None:
        sql = f"DELETE FROM moorage_host WHERE scope = $1 AND name {self._database.among('$2')}"
        await self._database.fetch(sql, self._scope, [*hosts])
