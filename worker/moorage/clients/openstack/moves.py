"""The descheduler's calls to Nova."""

from operator import attrgetter
from typing import NamedTuple
from urllib.parse import quote

from moorage.clients.openstack.api import Api, GoneError
from moorage.clients.openstack.replies import GROUPS, MIGRATIONS, SERVER, ServerInDetail
from moorage.model.request import ServerGroup
from moorage.wire.fields import parse_time


class Move(NamedTuple):
    source: str
    destination: str
    at: float  # When it last changed.


class NovaMoves:
    def __init__(self, cloud: str | None) -> None:
        self._api = Api(cloud, concurrency=1)

    async def server(self, instance: str) -> ServerInDetail | None:
        """Returns None only if Nova says that there is no such server."""
        try:
            path = f"/servers/{quote(instance, safe='')}"
            return (await self._api.get("compute", path, "server", SERVER)).value
        except GoneError:
            return None

    async def past_moves(self, instance: str) -> list[Move]:
        """A server's migrations, oldest first. Nova lists them the other way round."""
        pages = self._api.pages(
            "/os-migrations", "migrations", MIGRATIONS, attrgetter("uuid"), instance_uuid=instance
        )
        rows = [row async for page in pages for row in page.value]
        rows.sort(key=lambda row: (row.created_at or "", row.id))
        return [
            Move(
                row.source_compute or "",
                row.dest_compute,
                parse_time(row.updated_at or row.created_at or 0),
            )
            for row in rows
            if row.dest_compute
        ]

    async def groups_by_member(self) -> dict[str, ServerGroup]:
        pages = self._api.pages(
            "/os-server-groups", "server_groups", GROUPS, None, all_projects="true"
        )
        groups = [
            ServerGroup(row.id, row.policy, row.members, limit=row.limit)
            async for page in pages
            for row in page.value
        ]
        return {member: group for group in groups for member in group.members}

    async def migrate(self, instance: str) -> None:
        """Start a migration. Nova asks its scheduler for the host, as for any other move."""
        # With `auto`, libvirt copies local disks and leaves shared ones alone.
        action = {"os-migrateLive": {"host": None, "block_migration": "auto"}}
        await self._api.act(instance, action)

    def close(self) -> None:
        self._api.close()
