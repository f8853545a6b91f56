"""SQLite, the embedded default. One thread owns the connection."""

import asyncio
import fcntl
import re
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, TypeVar

import orjson

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.store.database import EXTENDS_HISTORY, SECONDS, Database, Row
from moorage.wire.journal.records import Mark, Record

T = TypeVar("T")
_PARAMETER = re.compile(r"\$(?=\d)")


class Sqlite(Database):
    now = "((julianday('now') - 2440587.5) * 86400.0)"

    def __init__(self, url: str, scope: str) -> None:
        self.name = url
        self.path = Path(url.removeprefix("sqlite:///"))
        if self.path.name in {"", ":memory:"}:
            raise InvalidInputError("setting database_url: must name a file")
        self._scope = scope
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._connection: sqlite3.Connection | None = None
        self._claim: IO[bytes] | None = None

    def among(self, parameter: str) -> str:
        return f"IN (SELECT value FROM json_each({parameter}))"

    def each(self, parameter: str) -> str:
        return f"json_each({parameter})"

    async def fetch(self, sql: str, *args: Any, seconds: float = SECONDS) -> Sequence[Row]:  # noqa: ARG002
        values = [orjson.dumps(arg).decode() if isinstance(arg, list) else arg for arg in args]
        return await self._run(lambda db: db.execute(_PARAMETER.sub("?", sql), values).fetchall())

    async def append(
        self,
        scope: str,
        epoch: int,
        records: Sequence[Record],
        after: Mark | None,
        undeleted: list[str] | None = None,
    ) -> bool:
        if undeleted is not None:
            return False

        def write(db: sqlite3.Connection) -> bool:
            db.execute("BEGIN IMMEDIATE")
            with db:
                fence = f"UPDATE moorage_lease SET seq = $3 WHERE {EXTENDS_HISTORY}"
                values = scope, epoch, records[-1].seq, records[0].seq - 1, after and after.at
                if db.execute(_PARAMETER.sub("?", fence), values).rowcount == 0:
                    return False
                db.executemany(
                    "INSERT INTO moorage_journal (scope, seq, epoch, at, topic, message_id,"
                    " instance, body, extra) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    ((scope, *row[:-2], row.body.decode(), row.extra) for row in records),
                )
            return True

        return await self._run(write)

    async def has_table(self, table: str) -> bool:
        if not self.path.exists():
            return False
        return bool(await self.fetch("SELECT 1 FROM sqlite_master WHERE name = $1", table))

    async def upgrade(self) -> None:
        from sqlalchemy import StaticPool, create_engine

        from moorage.store.migrations import upgrade

        def migrate(db: sqlite3.Connection) -> None:
            engine = create_engine("sqlite://", creator=lambda: db, poolclass=StaticPool)
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                upgrade(connection)

        await self._run(migrate)

    def sole_writer(self) -> str:
        """Take a file lock. It ends with its process, so the next worker need not wait."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._claim = Path(f"{self.path}.{self._scope}.lock").open("wb")  # noqa: SIM115
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InvalidInputError(
                f"another worker is using {self.path}; several workers need PostgreSQL"
            ) from None
        except OSError as error:
            raise InvalidInputError(f"{self.path}: {error.strerror}") from None
        return "embedded"

    async def close(self) -> None:
        if self._connection is not None:
            await self._run(sqlite3.Connection.close)
            self._connection = None
        if self._claim is not None:
            self._claim.close()

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, lambda: work(self._connected()))
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise InvalidInputError(f"{self.path} is not an SQLite database") from None
            raise UnavailableError(f"{self.name}: {error}") from error

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self.path, timeout=SECONDS, isolation_level=None)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            self._connection = connection
        return self._connection
