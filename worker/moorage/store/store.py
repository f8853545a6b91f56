"""One scope's lease and journal in a database."""

import asyncio

from moorage.store.database import Database
from moorage.store.host_claims import HostClaims
from moorage.store.journal import Journal
from moorage.store.lease import Lease
from moorage.store.schema import ensure_schema


class Store:
    """Connects when first used."""

    def __init__(
        self, url: str, scope: str, application: str = "moorage", *, upgrades: bool = False
    ) -> None:
        self.database = _database(url, scope, application)
        self.scope = scope
        self.lease = Lease(self.database, scope)
        self.journal = Journal(self.database, scope)
        self.host_claims = HostClaims(self.database, scope)
        self.upgrades = upgrades  # Whether `prepare` may upgrade the schema. Only a worker's may.
        self._checked = False
        self._checking = asyncio.Lock()

    async def prepare(self) -> None:
        """Make sure that the database has this release's schema."""
        async with self._checking:
            if not self._checked:
                await ensure_schema(self.database, upgrade=self.upgrades)
                self._checked = True

    async def close(self) -> None:
        await self.database.close()


def _database(url: str, scope: str, application: str) -> Database:
    if url.startswith("sqlite:"):
        from moorage.store.sqlite import Sqlite

        return Sqlite(url, scope)
    from moorage.store.postgres import Postgres

    return Postgres(url, application)
