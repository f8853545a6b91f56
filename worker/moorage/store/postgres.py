"""PostgreSQL through asyncpg. Every transaction except a migration is a single statement.

A leader that froze inside a transaction would keep the lease's row locked and block the next
leader. The server finishes a single statement even if its client freezes.
"""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import asyncpg

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.store.database import CLOCK_TOLERANCE, SECONDS, Database, Row
from moorage.wire.journal.records import Record
from moorage.wire.results.encode import DELETION_TOPIC

APPEND = """
WITH fence AS (
    UPDATE moorage_lease SET seq = $3 WHERE scope = $1 AND epoch = $2{condition} RETURNING scope
), added AS (
    INSERT INTO moorage_journal (scope, seq, epoch, at, topic, message_id, instance, body, extra)
    SELECT fence.scope, entry.* FROM fence, unnest(
        $4::bigint[], $5::bigint[], $6::float8[], $7::text[], $8::text[], $9::text[], $10::text[],
        $11::bytea[]
    ) AS entry
)
SELECT 1 FROM fence
"""
_NOW = "extract(epoch FROM clock_timestamp())::float8"
# The || keeps the planner off the primary key, where it would read the whole scope.
_IF_NEW = f"""
    AND abs({_NOW} - ($6::float8[])[1]) < {CLOCK_TOLERANCE}
    AND NOT EXISTS (
        SELECT FROM moorage_journal WHERE scope || '' = $1 AND message_id = ANY($8::text[])
    ) AND NOT EXISTS (
        SELECT FROM moorage_journal
        WHERE scope || '' = $1 AND instance = ANY($12::text[]) AND topic = '{DELETION_TOPIC}'
    )
"""
_MIGRATION_LOCK = int.from_bytes(b"moorage")
_HOSTS = re.compile(r"((\[[^]]*]|[^:,\[]*)(:\d{1,5})?(,|$))*")
_CONNECT_SECONDS = 5
# Plans are cached. A sequential scan chosen for a tiny journal would stay as the journal grows.
_SESSION = {"lock_timeout": "1s", "enable_seqscan": "off", "jit": "off"}
_FAULTS = (
    OSError,  # This includes timeouts and TLS errors.
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)


class Postgres(Database):
    now = _NOW
    remote = True

    def __init__(self, url: str, application: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise InvalidInputError("setting database_url: is not a valid URL") from None
        if "@" in parts.path + parts.fragment or ("@" in parts.query and not parts.path):
            raise InvalidInputError("setting database_url: percent-encode the password")
        if not _HOSTS.fullmatch(parts.netloc.rpartition("@")[2]):
            raise InvalidInputError("setting database_url: the host or port is not valid")
        self.name = f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._connecting = {
            "dsn": url,
            "timeout": _CONNECT_SECONDS,
            "server_settings": {"application_name": application[:63], **_SESSION},
        }
        self._pool: asyncpg.Pool | None = None
        self._opening = asyncio.Lock()

    def among(self, parameter: str) -> str:
        return f"= ANY({parameter}::text[])"

    async def fetch(self, sql: str, *args: Any, seconds: float = SECONDS) -> Sequence[Row]:
        with self._translated():
            pool = self._pool or await self._open()
            async with pool.acquire(timeout=seconds) as connection:
                try:
                    rows: Sequence[Row] = await connection.fetch(sql, *args, timeout=seconds)
                except BaseException:
                    # Otherwise the pool would wait for a server that may never answer.
                    with suppress(asyncpg.InterfaceError):
                        connection.terminate()
                    raise
            return rows

    async def append(
        self, scope: str, epoch: int, records: Sequence[Record], undeleted: list[str] | None = None
    ) -> bool:
        *plain, bodies, extras = zip(*records, strict=True)
        values = [scope, epoch, records[-1].seq, *plain, [body.decode() for body in bodies], extras]
        if undeleted is None:
            return bool(await self.fetch(APPEND.format(condition=""), *values))
        return bool(await self.fetch(APPEND.format(condition=_IF_NEW), *values, undeleted))

    async def has_table(self, table: str) -> bool:
        return bool((await self.fetch("SELECT to_regclass($1) IS NOT NULL", table))[0][0])

    async def evict(self, holder: str) -> None:
        await self.fetch(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1"
            " AND datname = current_database() AND backend_xid IS NOT NULL",
            holder[:63],
        )

    async def upgrade(self) -> None:
        from sqlalchemy import NullPool, exc, text
        from sqlalchemy.ext.asyncio import create_async_engine

        from moorage.store.migrations import upgrade

        if (encoding := (await self.fetch("SHOW server_encoding"))[0][0]) != "UTF8":
            raise InvalidInputError(f"{self.name} has the encoding {encoding}, and needs UTF8")
        engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=lambda: asyncpg.connect(**self._connecting),
            poolclass=NullPool,
        )
        with self._translated(exc.DBAPIError):
            async with engine.begin() as connection:
                await connection.execute(text("SET LOCAL lock_timeout = '60s'"))
                await connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
                await connection.run_sync(upgrade)

    async def close(self) -> None:
        if self._pool is not None:
            self._pool.terminate()
            self._pool = None

    async def _open(self) -> asyncpg.Pool:
        async def skip_reset(_: asyncpg.Connection) -> None:
            """We leave no session state behind, and a reset would cost a round trip."""

        async with self._opening:
            if self._pool is None:
                self._pool = await asyncpg.create_pool(
                    min_size=0, max_size=6, reset=skip_reset, **self._connecting
                )
            return self._pool

    @contextmanager
    def _translated(self, *more: type[Exception]) -> Iterator[None]:
        try:
            yield
        except asyncpg.ClientConfigurationError as error:
            raise InvalidInputError(f"setting database_url: {error}") from None
        except (*_FAULTS, *more) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise UnavailableError(f"{self.name}: {cause}") from error
