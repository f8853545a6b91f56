"""Hosts' NUMA cells and PCI pools from a cell's database. No API of Nova's has them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import orjson
import structlog
from asyncpg import PostgresError
from sqlalchemy import URL, make_url, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.pool import NullPool

from moorage.clients.openstack.api import in_thread
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.inventory.topology import Topology
from moorage.sources.openstack.reads import SLOW_SECONDS
from moorage.wire.events.topology import read_topology

log = structlog.get_logger()

_DRIVERS = {"mysql": "aiomysql", "mariadb": "aiomysql", "postgresql": "asyncpg"}
_NODES = text("SELECT uuid, host, numa_topology, pci_stats FROM compute_nodes WHERE deleted = 0")
_SERVERS = text("SELECT host, uuid FROM instances WHERE deleted = 0 AND host IS NOT NULL")


class CellDatabase:
    def __init__(self, url: str, refresh_seconds: float) -> None:
        """Takes `[database] connection` as nova.conf has it. No server is contacted yet."""
        self._url = _with_our_driver(url)
        self.name = f"cell database {self._url.database} on {self._url.host}"
        self._cell = f"database:{self._url.host}:{self._url.port or ''}/{self._url.database}"[:255]
        self._refresh_seconds = refresh_seconds
        self.topologies: dict[str, Topology] = {}  # By the node's UUID.
        self._rows: dict[str, int] = {}

    async def read(self, now: float) -> None:
        engine = create_async_engine(self._url, poolclass=NullPool)
        try:
            async with asyncio.timeout(SLOW_SECONDS), engine.connect() as connection:
                # Nova gives a server its host before it counts it. So read the servers first.
                servers = (await connection.execute(_SERVERS)).all()
                nodes = (await connection.execute(_NODES)).all()
        except (SQLAlchemyError, OSError, TypeError, PostgresError) as error:
            # The driver's own text may quote the user and the password.
            cause = type(getattr(error, "orig", None) or error).__name__
            raise UnavailableError(f"cannot read {self.name}: {cause}") from None
        finally:
            await engine.dispose()
        self.topologies = await in_thread(lambda: self._convert(nodes, servers, now))

    def _convert(
        self, nodes: Sequence[Any], servers: Sequence[Any], now: float
    ) -> dict[str, Topology]:
        on_host: defaultdict[str, list[str]] = defaultdict(list)
        for host, server in servers:
            on_host[host].append(server)
        topologies, rows = {}, {}
        for uuid, host, numa, pools in nodes:
            known, instances = self.topologies.get(uuid), sorted(on_host[host])
            rows[uuid] = hash((host, numa, pools, *instances))
            # Each new time is a journal entry, so an unchanged topology is dated only now and then.
            is_recent = known and now - (known.observed_at or 0) < self._refresh_seconds
            if known and is_recent and self._rows.get(uuid) == rows[uuid]:
                topologies[uuid] = known
                continue
            try:
                parsed = orjson.loads(numa or "null"), orjson.loads(pools or "null")
                topologies[uuid] = read_topology(host, *parsed, instances, now, self._cell)
            except (InvalidInputError, orjson.JSONDecodeError) as error:
                log.warning("topology left out", host=host, error=str(error))
        self._rows = rows
        return topologies


def _with_our_driver(url: str) -> URL:
    try:
        parsed = make_url(url)
        return parsed.set(drivername=f"{(kind := parsed.get_backend_name())}+{_DRIVERS[kind]}")
    except (SQLAlchemyError, KeyError, ValueError):
        problem = "must be URLs for mysql, mariadb or postgresql"
        raise InvalidInputError(f"setting openstack_cell_databases: {problem}") from None
