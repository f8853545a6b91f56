"""The names of projects, from Keystone."""

import structlog
from pydantic import TypeAdapter

from moorage.clients.openstack import replies
from moorage.clients.openstack.api import Api
from moorage.model.errors import UnavailableError

log = structlog.get_logger()

_PROJECTS = TypeAdapter(list[replies.Project])


class KeystoneCopy:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.projects: dict[str, str] = {}
        self._error = ""

    async def read(self) -> None:
        """A failure costs only the names, so it is no fault of the source."""
        try:
            listed = await self._api.get_once("identity", "/projects", "projects", _PROJECTS)
        except UnavailableError as error:
            if str(error) != self._error:
                log.warning("cannot read the projects' names", error=str(error))
            self._error = str(error)
        else:
            self.projects, self._error = {one.id: one.name for one in listed}, ""
