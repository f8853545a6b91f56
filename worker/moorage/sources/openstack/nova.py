"""A copy of Nova's lists. They map Placement's providers to hosts, and its consumers to VMs."""

import copy
import time
from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from typing import Any, TypeVar

from pydantic import TypeAdapter

from moorage.clients.openstack import replies
from moorage.clients.openstack.api import Api
from moorage.model.policy import DAY
from moorage.model.text import rfc3339
from moorage.sources.openstack.images import GlanceCopy

T = TypeVar("T")

# Reads overlap, because Nova dates a row before committing it, and clocks differ.
_OVERLAP_SECONDS = 60
# An older unconfirmed resize still counts on its source host, but under the migration's id.
_MIGRATION_HISTORY_SECONDS = 7 * DAY
_CONFIRMED = {"confirming", "confirmed"}
# A migration has its server's claim before its first update, and `changes-since` goes by updates.
_STARTING = ("pre-migrating", "accepted")
_BY_ID = attrgetter("id")

_HYPERVISORS = TypeAdapter(list[replies.Hypervisor])
_SERVICES = TypeAdapter(list[replies.Service])
_AGGREGATES = TypeAdapter(list[replies.Aggregate])
_SERVERS = TypeAdapter(list[replies.Server])
_SERVER_IDS = TypeAdapter(list[replies.ServerId])
_FLAVORS = TypeAdapter(list[replies.Flavor])


class NovaCopy:
    """A method that fails half-way can be called again without missing a change."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.hypervisors: dict[str, replies.Hypervisor] = {}
        self.services: dict[str, replies.Service] = {}
        self.aggregates: list[replies.Aggregate] = []
        self.servers: dict[str, replies.Server] = {}
        self.flavors: dict[str, replies.Flavor] = {}
        self.group_of: dict[str, replies.Group] = {}
        self.server_of_migration: dict[str, str] = {}
        # Migrations that can no longer be reverted. A source host that dies leaves their claim.
        self.confirmed: set[str] = set()
        self._servers_read_at: float | None = None
        self._migrations_read_at: float | None = None
        self._changed_during_refresh: set[str] = set()
        self.groups_stale = True
        self.glance = GlanceCopy(api)

    def snapshot(self) -> "NovaCopy":
        """A copy for a thread, which later reads do not change."""
        frozen = copy.copy(self)
        frozen.servers, frozen.services = dict(self.servers), dict(self.services)
        frozen.server_of_migration = dict(self.server_of_migration)
        frozen.confirmed, frozen.glance = set(self.confirmed), copy.copy(self.glance)
        frozen.glance.images = dict(self.glance.images)
        return frozen

    def server_of(self, consumer: str) -> str:
        """The server that a claim keeps room for. Otherwise the consumer's own id."""
        if consumer in self.confirmed:
            return consumer
        return self.server_of_migration.get(consumer, consumer)

    def guess_hypervisors(self, node_names: Mapping[str, str]) -> None:
        """Match providers to hosts by name, while a cell that is down makes Nova's list fail.

        Only libvirt names a node after its host.
        """
        guessed = [
            {"id": uuid, "hypervisor_type": "QEMU", "service": {"host": host}}
            for uuid, node in node_names.items()
            for host in (node.partition(".")[0], node)
            if host in self.services and uuid not in self.hypervisors
        ]
        nodes = _HYPERVISORS.validate_python(guessed)
        self.hypervisors = self.hypervisors | {one.id: one for one in nodes}

    async def read_hypervisors(self) -> None:
        rows = await self._all("/os-hypervisors/detail", "hypervisors", _HYPERVISORS, _BY_ID)
        self.hypervisors = {one.id: one for one in rows}

    async def read_services_and_aggregates(self) -> None:
        get = self._api.get
        listed = await get("compute", "/os-services", "services", _SERVICES, binary="nova-compute")
        # Keep services that are missing from the list. Nova omits a cell that does not answer.
        self.services.update((one.host, one) for one in listed.value)
        self.aggregates = (await get("compute", "/os-aggregates", "aggregates", _AGGREGATES)).value

    async def read_changed_servers(self) -> set[str]:
        """Returns the ids of the changed servers, including deleted ones."""
        if self._servers_read_at is None:
            return set()
        since = _changes_since(self._servers_read_at)
        read_at, present = await self._servers(deleted="false", soft_deleted="true", **since)
        # A deletion during a build can leave a row without its flavor, and Nova then answers 500
        # to every detailed list that includes it. So we ask only for the ids of deleted servers.
        rows = await self._all(
            "/servers", "servers", _SERVER_IDS, _BY_ID, all_tenants=1, deleted="true", **since
        )
        deleted = {one.id for one in rows} - present.keys()  # Soft-deleted ones are in both.
        for name in deleted:
            self.servers.pop(name, None)
        self.groups_stale |= not present.keys() <= self.servers.keys()
        self.servers.update(present)
        changed = deleted | present.keys()
        self._changed_during_refresh.update(changed)
        self._servers_read_at = read_at
        return changed

    async def read_all_servers(self, has_claim: Callable[[Collection[str]], set[str]]) -> set[str]:
        """Returns the ids of the servers that are missing, but still have a claim.

        It takes minutes in a large cloud. Changes that are read meanwhile are newer.
        """
        self._changed_during_refresh = changed = set[str]()
        read_at, listed = await self._servers()
        # Otherwise one change that Nova cannot list would hide all later ones for good.
        self._servers_read_at = max(self._servers_read_at or 0, read_at or 0)
        for name in changed:
            listed.pop(name, None)
        # These are in a cell that does not answer, or were deleted in changes that we skip.
        missing = has_claim(self.servers.keys() - listed.keys() - changed)
        kept = missing | (self.servers.keys() & changed)
        self.servers = listed | {name: self.servers[name] for name in kept}
        migrations = self.server_of_migration
        self.server_of_migration = {name: migrations[name] for name in has_claim(migrations)}
        self.confirmed &= self.server_of_migration.keys()
        return missing

    async def read_changed_migrations(self, *, starting: bool) -> set[str]:
        """Returns the ids of the changed migrations and of their servers.

        With `starting`, and the first time, it also learns of those that have yet to change.
        """
        since = self._migrations_read_at
        if starting or since is None:  # First, as one may leave these statuses meanwhile.
            for status in _STARTING:
                await self._read_migrations(status=status)
        start = since or (self._servers_read_at or time.time()) - _MIGRATION_HISTORY_SECONDS
        self._migrations_read_at, changed = await self._read_migrations(**_changes_since(start))
        return changed if since else set()

    async def read_images(self, now: float) -> None:
        in_use = {one.profile.image.id for one in self.servers.values() if one.profile}
        await self.glance.read(in_use - {""}, now)

    async def read_flavors(self) -> None:
        flavors = await self._all("/flavors/detail", "flavors", _FLAVORS, _BY_ID, is_public="none")
        self.flavors = {one.name: one for one in flavors}

    async def read_groups(self) -> None:
        self.groups_stale = False  # A server that appears from now on may be missed.
        groups = await self._all(
            "/os-server-groups", "server_groups", replies.GROUPS, None, all_projects="true"
        )
        self.group_of = {member: group for group in groups for member in group.members}

    async def _read_migrations(self, **query: Any) -> tuple[float | None, set[str]]:
        read_at, ids, marker = None, set[str](), attrgetter("uuid")
        pages = self._api.pages("/os-migrations", "migrations", replies.MIGRATIONS, marker, **query)
        async for page in pages:
            read_at = read_at or page.at
            found = {one.uuid: one.instance_uuid for one in page.value if one.instance_uuid}
            self.server_of_migration.update(found)
            self.confirmed.update(one.uuid for one in page.value if one.status in _CONFIRMED)
            ids.update(found, found.values())
        return read_at, ids

    async def _servers(self, **query: Any) -> tuple[float | None, dict[str, replies.Server]]:
        read_at, servers = None, dict[str, replies.Server]()
        async for page in self._api.pages(
            "/servers/detail", "servers", _SERVERS, _BY_ID, all_tenants=1, **query
        ):
            read_at = read_at or page.at
            self._servers_read_at = self._servers_read_at or read_at  # Changes count from here.
            servers.update((one.id, one) for one in page.value)
        return read_at, servers

    async def _all(
        self,
        path: str,
        key: str,
        shape: TypeAdapter[list[T]],
        marker: Callable[[T], str] | None,
        **query: Any,
    ) -> list[T]:
        pages = self._api.pages(path, key, shape, marker, **query)
        return [row async for page in pages for row in page.value]


def _changes_since(read_at: float) -> dict[str, Any]:
    return {"changes-since": rfc3339(int(max(read_at - _OVERLAP_SECONDS, 0)))}
