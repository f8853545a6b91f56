"""Hosts' NUMA cells and PCI pools from a cell's database. No API of Nova's has them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import orjson
import structlog
from asyncpg import PostgresError
from sqlalchemy import URL, Connection, create_engine, make_url, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.pool import NullPool

from moorage.clients.openstack.api import in_thread
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.inventory.topology import Topology
from moorage.sources.openstack.reads import SLOW_SECONDS
from moorage.wire.events.topology import read_topology

log = structlog.get_logger()

# PyMySQL is Nova's own driver, so the URL's options for TLS and the like mean the same.
_DRIVERS = {"mysql": "pymysql", "mariadb": "pymysql", "postgresql": "asyncpg"}
_NODES = text(
    "SELECT uuid, host, numa_topology, pci_stats, stats FROM compute_nodes WHERE deleted = 0"
)
_SERVERS = text("SELECT host, uuid FROM instances WHERE deleted = 0 AND host IS NOT NULL")
_Rows = tuple[Sequence[Any], Sequence[Any]]


class CellDatabase:
    def __init__(self, url: str, refresh_seconds: float) -> None:
        """Takes `[database] connection` as nova.conf has it. No server is contacted yet."""
        self._url = _with_our_driver(url)
        self.name = f"cell database {self._url.database} on {self._url.host}"
        self._cell = f"database:{self._url.host}:{self._url.port or ''}/{self._url.database}"[:255]
        self._refresh_seconds = refresh_seconds
        self.topologies: dict[str, Topology] = {}  # By the node's UUID.
        self._seen: dict[str, int] = {}  # A digest of each row at the last read.
        self._taken: dict[str, int] = {}  # And of the row that its topology was made from.

    async def read(self, now: float) -> None:
        try:
            async with asyncio.timeout(SLOW_SECONDS):
                servers, nodes = await self._fetch()
        except (SQLAlchemyError, OSError, TypeError, ValueError, PostgresError) as error:
            # The driver's own text may quote the user and the password.
            cause = type(getattr(error, "orig", None) or error).__name__
            raise UnavailableError(f"cannot read {self.name}: {cause}") from None
        self.topologies = await in_thread(lambda: self._convert(nodes, servers, now))

    async def _fetch(self) -> _Rows:
        if self._url.get_driver_name() == "pymysql":
            return await in_thread(self._fetch_from_mysql)
        async with create_async_engine(self._url, poolclass=NullPool).connect() as connection:
            return await connection.run_sync(_rows)

    def _fetch_from_mysql(self) -> _Rows:
        limit = {"read_timeout": SLOW_SECONDS}
        with create_engine(self._url, poolclass=NullPool, connect_args=limit).connect() as opened:
            return _rows(opened)

    def _convert(
        self, nodes: Sequence[Any], servers: Sequence[Any], now: float
    ) -> dict[str, Topology]:
        on_host: defaultdict[str, list[str]] = defaultdict(list)
        for host, server in servers:
            on_host[host].append(server)
        topologies, rows = {}, {}
        for uuid, host, numa, pools, stats in nodes:
            known, instances = self.topologies.get(uuid), sorted(on_host[host])
            rows[uuid] = row = hash((host, numa, pools, *instances))
            try:
                counted = int(orjson.loads(stats or "{}").get("num_instances", 0))
                # A server gets its host before the row counts it. Give such a row one more turn.
                is_early = counted != len(instances) and self._seen.get(uuid) != row
                # Each new time is a journal entry, so an unchanged row is dated only now and then.
                is_recent = known and now - (known.observed_at or 0) < self._refresh_seconds
                if known and (is_early or (is_recent and self._taken.get(uuid) == row)):
                    topologies[uuid] = known
                    continue
                parsed = orjson.loads(numa or "null"), orjson.loads(pools or "null")
                topologies[uuid] = read_topology(host, *parsed, instances, now, self._cell)
                self._taken[uuid] = row
            except (InvalidInputError, ValueError) as error:
                log.warning("topology left out", host=host, error=str(error))
        self._seen = rows
        return topologies


def _rows(connection: Connection) -> _Rows:
    return connection.execute(_SERVERS).all(), connection.execute(_NODES).all()


def _with_our_driver(url: str) -> URL:
    try:
        parsed = make_url(url).difference_update_query(["plugin"])  # It would be one of Nova's.
        if mode := parsed.query.get("sslmode"):  # asyncpg has another name for it.
            parsed = parsed.difference_update_query(["sslmode"]).update_query_dict({"ssl": mode})
        return parsed.set(drivername=f"{(kind := parsed.get_backend_name())}+{_DRIVERS[kind]}")
    except (SQLAlchemyError, KeyError, ValueError):
        problem = "must be URLs for mysql, mariadb or postgresql"
        raise InvalidInputError(f"setting openstack_cell_databases: {problem}") from None
