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
