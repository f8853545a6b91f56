"""The properties of servers' images. Nova's API leaves out an image's traits, so we ask Glance."""

import asyncio
import math
from collections.abc import Set as AbstractSet
from typing import Any
from urllib.parse import quote

import structlog
from pydantic import TypeAdapter

from moorage.clients.openstack.api import Api, GoneError
from moorage.model.demand.keys import kept_properties
from moorage.model.demand.profile import Image
from moorage.model.errors import UnavailableError

log = structlog.get_logger()

_FIELDS = TypeAdapter(dict[str, Any])
_RETRY_SECONDS = 300


class GlanceCopy:
    """Each image is read once, since a server keeps the properties that it was booted with."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.images: dict[str, Image | None] = {}  # None if it has been deleted.
        self._failed_at = -math.inf

    async def read(self, in_use: AbstractSet[str], now: float) -> None:
        """Placement goes on without Glance, and the answers about such servers then warn."""
        self.images = {uuid: image for uuid, image in self.images.items() if uuid in in_use}
        if now - self._failed_at < _RETRY_SECONDS:
            return
        waiting = iter(sorted(in_use - self.images.keys()))

        async def read_some() -> None:
            for uuid in waiting:
                self.images[uuid] = await self._image(uuid)

        try:
            await asyncio.gather(*(read_some() for _ in range(self._api.concurrency)))
        except UnavailableError as error:
            self._failed_at = now
            log.warning("cannot read the servers' images", error=str(error))

    async def _image(self, uuid: str) -> Image | None:
        try:
            fields = await self._api.get_once(
                "image", f"/images/{quote(uuid, safe='')}", "", _FIELDS
            )
        except GoneError:
            return None
        return Image(uuid, str(fields.get("disk_format") or ""), kept_properties(fields))
