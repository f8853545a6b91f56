"""Empty databases on a running PostgreSQL, one per test."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import asyncpg


class Databases:
    def __init__(self, admin_url: str) -> None:
        self._admin_url = admin_url

    def create(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        run_sql(self._admin_url, f"CREATE DATABASE {name}")
        return urlsplit(self._admin_url)._replace(path=f"/{name}").geturl()

    def delete(self, url: str) -> None:
        """Drops the database and disconnects its clients."""
        run_sql(self._admin_url, f"DROP DATABASE {urlsplit(url).path[1:]} WITH (FORCE)")


def fill_disk(url: str) -> None:
    """Inserts into the journal fail as on a full disk. A real one takes root to set up."""
    run_sql(
        url,
        """CREATE FUNCTION disk_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
        END $$""",
    )
    run_sql(
        url,
        "CREATE TRIGGER disk_full BEFORE INSERT ON moorage_journal FOR EACH ROW"
        " EXECUTE FUNCTION disk_full()",
    )


def free_disk(url: str) -> None:
    run_sql(url, "DROP FUNCTION disk_full CASCADE")


def run_sql(url: str, statement: str) -> list[tuple[Any, ...]]:
    """Runs one statement and returns its rows, whether or not the caller has an event loop."""

    async def run() -> list[tuple[Any, ...]]:
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(statement)]
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()
