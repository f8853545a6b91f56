"""PostgreSQL through asyncpg. Every transaction except a migration is a single statement.

A leader that froze inside a transaction would keep the lease's row locked and block the next
leader. The server finishes a single statement even if its client freezes.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import asyncpg

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.store.database import (
    CLOCK_TOLERANCE,
    EXTENDS_HISTORY,
    SECONDS,
    Database,
    Row,
    UnstorableError,
)
from moorage.store.postgres_url import Address, invalid_url, read_url
from moorage.wire.journal.records import Mark, Record
from moorage.wire.results.encode import DELETION_TOPIC

APPEND = f"""
WITH fence AS (
    UPDATE moorage_lease SET seq = $3 WHERE {EXTENDS_HISTORY} {{condition}} RETURNING scope
), added AS (
    INSERT INTO moorage_journal (scope, seq, epoch, at, topic, message_id, instance, body, extra)
    SELECT fence.scope, entry.* FROM fence, unnest(
        $6::bigint[], $7::bigint[], $8::float8[], $9::text[], $10::text[], $11::text[], $12::text[],
        $13::bytea[]
    ) AS entry
)
SELECT 1 FROM fence
"""
_NOW = "extract(epoch FROM clock_timestamp())::float8"
# The || keeps the planner off the primary key, where it would read the whole scope.
_IF_NEW = f"""
    AND abs({_NOW} - ($8::float8[])[1]) < {CLOCK_TOLERANCE}
    AND NOT EXISTS (
        SELECT FROM moorage_journal WHERE scope || '' = $1 AND message_id = ANY($10::text[])
    ) AND NOT EXISTS (
        SELECT FROM moorage_journal
        WHERE scope || '' = $1 AND instance = ANY($14::text[]) AND topic = '{DELETION_TOPIC}'
    )
"""
_MIGRATION_LOCK = int.from_bytes(b"moorage")
_CONNECT_SECONDS = 5
_CONNECT_SECONDS_OF_SEVERAL = 2  # All hosts must get their turn within one statement's time.
# Plans are cached. A sequential scan chosen for a tiny journal would stay as the journal grows.
_SESSION = {"lock_timeout": "1s", "enable_seqscan": "off", "jit": "off"}
_FAULTS = (
    OSError,  # This includes timeouts and TLS errors.
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
_BAD_SETTING = (
    asyncpg.UndefinedObjectError,
    asyncpg.InvalidParameterValueError,
    asyncpg.CantChangeRuntimeParamError,
    asyncpg.PostgresSyntaxError,
)
_BAD_VALUES = (asyncpg.DataError, asyncpg.ProgramLimitExceededError)


class Postgres(Database):
    now = _NOW
    remote = True

    def __init__(self, url: str, application: str) -> None:
        self._given = url
        self._url = read_url(url)
        self.name = self._url.name
        self._addresses = list(self._url.addresses)  # In the order in which to try them.
        self._settings = {"application_name": application[:63], **_SESSION}
        self._target = self._url.target_session_attrs
        if len(self._addresses) > 1 and not self._url.read_only:
            self.require_writes()
        self._pool: asyncpg.Pool | None = None
        self._opening = asyncio.Lock()

    def require_writes(self) -> None:
        if self._url.read_only:
            raise invalid_url("the option target_session_attrs must allow writes for a worker")
        self._target = "read-write"

    @asynccontextmanager
    async def for_lease(self) -> AsyncIterator[Database]:
        own = Postgres(self._given, "")
        own._addresses, own._target = list(self._addresses), self._target
        # A renewal that a crash takes back does no harm, so it need not wait for the disk.
        own._settings = self._settings | {"synchronous_commit": "off"}
        try:
            yield own
        finally:
            await own.close()

    def among(self, parameter: str) -> str:
        return f"= ANY({parameter}::text[])"

    def each(self, parameter: str) -> str:
        return f"unnest({parameter}::text[]) AS value"

    async def fetch(self, sql: str, *args: Any, seconds: float = SECONDS) -> Sequence[Row]:
        with self._translated():
            pool = self._pool or await self._open()
            async with pool.acquire(timeout=seconds) as connection:
                try:
                    rows: Sequence[Row] = await connection.fetch(sql, *args, timeout=seconds)
                except BaseException as error:
                    # Otherwise the pool would wait for a server that may never answer.
                    with suppress(asyncpg.InterfaceError):
                        connection.terminate()
                    # The pool's other connections lead to the same silent or demoted server.
                    if isinstance(error, OSError | asyncpg.ReadOnlySQLTransactionError):
                        await pool.expire_connections()
                    raise
            return rows

    async def append(
        self,
        scope: str,
        epoch: int,
        records: Sequence[Record],
        after: Mark | None,
        undeleted: list[str] | None = None,
    ) -> bool:
        *plain, bodies, extras = zip(*records, strict=True)
        values = [scope, epoch, records[-1].seq, records[0].seq - 1, after and after.at]
        values += [*plain, [body.decode() for body in bodies], extras]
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
            async_creator=self._connect,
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
                    min_size=0, max_size=6, reset=skip_reset, connect=self._connect
                )
            return self._pool

    async def _connect(self, *_: object, **__: object) -> asyncpg.Connection:
        """Try each host with a timeout of its own. asyncpg has one for them all."""
        faults = []
        for address in list(self._addresses):
            try:
                return await self._connect_to(address)
            except _BAD_SETTING as error:
                raise invalid_url(str(error).partition("\n")[0]) from None
            except asyncpg.ClientConfigurationError:
                raise
            except BaseException as error:
                self._addresses.sort(key=address.__eq__)  # Next time, try this host last.
                if not isinstance(error, _FAULTS):
                    raise
                faults.append(_cause(error))
        raise UnavailableError(f"{self.name}: {'; '.join(dict.fromkeys(faults))}")

    async def _connect_to(self, address: Address) -> asyncpg.Connection:
        seconds = self._url.connect_timeout or _CONNECT_SECONDS
        if len(self._addresses) > 1:
            seconds = min(seconds, _CONNECT_SECONDS_OF_SEVERAL)
        return await asyncpg.connect(
            self._url.dsn,
            host=address.host,
            port=address.port,
            timeout=seconds,
            target_session_attrs=self._target,
            server_settings=self._settings,
        )

    @contextmanager
    def _translated(self, *more: type[Exception]) -> Iterator[None]:
        try:
            yield
        except asyncpg.ClientConfigurationError as error:
            raise invalid_url(str(error)) from None
        except _BAD_VALUES as error:
            raise UnstorableError(f"{self.name}: {_cause(error)}") from error
        except (*_FAULTS, *more) as error:
            raise UnavailableError(f"{self.name}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    if isinstance(error, asyncpg.TargetServerAttributeNotMatched):
        return "a server is not of the kind that is needed, such as a standby for writes"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return str(error).partition("\n")[0] or type(error).__name__
