"""The calls to Nova that moving VMs needs."""

from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple

from pydantic import TypeAdapter

from moorage.clients.openstack import replies
from moorage.clients.openstack.api import Api, GoneError, server_path
from moorage.clients.openstack.replies import GROUPS, MIGRATIONS, SERVER, ServerInDetail
from moorage.model.analysis.moves import Method
from moorage.model.errors import UnavailableError
from moorage.model.request import ServerGroup
from moorage.model.text import list_text
from moorage.wire.fields import parse_time

_ACTIONS = TypeAdapter(list[replies.Action])
_ACTION = TypeAdapter(replies.Action)
_IN_PROGRESS = TypeAdapter(list[replies.Migration])
_SERVICES = TypeAdapter(list[replies.Service])
_MIGRATING = {"live-migration", "migrate"}
_ABORTS_QUEUED = "2.65"
_REASON_LENGTH = 255


class Move(NamedTuple):
    source: str
    destination: str
    at: float  # When it last changed.


class NovaMoves:
    def __init__(self, cloud: str | None) -> None:
        self._api = Api(cloud, concurrency=4)

    async def server(self, instance: str) -> ServerInDetail | None:
        """Returns None only if Nova says that there is no such server."""
        try:
            path = server_path(instance)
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

    async def past_hosts(self, instance: str) -> tuple[str, ...]:
        return tuple({host: None for move in await self.past_moves(instance) for host in move[:2]})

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

    async def migrate(self, instance: str, host: str | None, method: Method) -> None:
        """Start a migration. Unless it is forced, Nova's scheduler checks the host or picks one."""
        if method == Method.COLD:
            await self._api.act(instance, {"migrate": {"host": host}})
            return
        # With `auto`, libvirt copies local disks and leaves shared ones alone.
        how: dict[str, object] = {"host": host, "block_migration": "auto"}
        how |= {"force": method == Method.FORCED} if host else {}
        await self._api.act(instance, {"os-migrateLive": how})

    async def confirm(self, instance: str) -> None:
        await self._api.act(instance, {"confirmResize": None})

    async def abort(self, instance: str) -> bool:
        """Whether there was a live migration to abort. The VM then stays on its source."""
        path = f"{server_path(instance)}/migrations"
        running = (await self._api.get("compute", path, "migrations", _IN_PROGRESS)).value
        for one in running:
            await self._api.change("DELETE", f"{path}/{one.id}", version=_ABORTS_QUEUED)
        return bool(running)

    async def why_it_failed(self, instance: str) -> str:
        """What Nova has recorded about the server's last migration."""
        path, get = f"{server_path(instance)}/os-instance-actions", self._api.get
        actions = (await get("compute", path, "instanceActions", _ACTIONS)).value
        if (last := next((one for one in actions if one.action in _MIGRATING), None)) is None:
            return "Nova has no record of the migration."
        action = await get("compute", f"{path}/{last.request_id}", "instanceAction", _ACTION)
        # Events are listed newest first. The conductor's is the oldest, and has the least to say.
        failed = [one for one in action.value.events if one.result == "Error"]
        causes = (f"{one.event}: {_without_traceback(one.details or 'failed')}" for one in failed)
        cause = "; ".join(dict.fromkeys(causes)) or "the source host gave it up"
        return f"It failed in Nova's request {last.request_id} ({cause})."

    async def disable(self, hosts: Collection[str], reason: str) -> None:
        """A host that is disabled already keeps its reason."""
        change = {"status": "disabled", "disabled_reason": reason[-_REASON_LENGTH:]}
        for service in await self._services(hosts, "enabled"):
            await self._api.change("PUT", f"/os-services/{service.id}", change)

    async def enable(self, hosts: Collection[str], mark: str) -> dict[str, str]:
        """Only those whose reason has the mark in it. Returns the reasons of the others."""
        kept = {}
        for service in await self._services(hosts, "disabled"):
            if mark in (reason := service.disabled_reason or ""):
                await self._api.change("PUT", f"/os-services/{service.id}", {"status": "enabled"})
            else:
                kept[service.host] = reason
        return kept

    async def _services(self, hosts: Collection[str], status: str) -> list[replies.Service]:
        get = self._api.get
        listed = await get("compute", "/os-services", "services", _SERVICES, binary="nova-compute")
        services = {one.host: one for one in listed.value}
        if unknown := [host for host in hosts if host not in services]:
            raise UnavailableError(f"Nova lists no compute service for {list_text(unknown, 3)}")
        return [services[host] for host in hosts if services[host].status == status]

    def close(self) -> None:
        self._api.close()


def _without_traceback(details: str) -> str:
    """An error that came over RPC has its traceback in its message, with escaped line ends."""
    return details.partition("Traceback (most recent")[0].removesuffix("\\n").rstrip(". \n")
