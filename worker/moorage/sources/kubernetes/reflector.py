"""A local copy of all objects of one kind: list, then watch, and list again after any fault."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import structlog
from tenacity import AsyncRetrying, retry_if_result, wait_random_exponential

from moorage.clients.kubernetes.api import KubernetesApi, RefusedError, connected
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.inventory.cluster import qualified
from moorage.settings.kubernetes import ClusterSettings
from moorage.wire.fields import Json
from moorage.wire.kubernetes.resources import Resource

log = structlog.get_logger()
T = TypeVar("T")
_UNDEFINED_SECONDS = 10
_MIN_PAUSE, _MAX_PAUSE = 0.1, 5.0
_HEALTHY_SECONDS = 10
_SHORTEST_WATCH_SECONDS = 1


class ParsedObject(NamedTuple, Generic[T]):
    """The result of reading one object. The raw object is not kept."""

    uid: str
    version: str
    generation: int
    found: T | None
    problem: str
    conditions: tuple[Json, ...]  # Kept only for our own kinds, whose status we write.

    @property
    def content(self) -> tuple[T | None, str]:
        return self.found, self.problem


class Reflector(Generic[T]):
    def __init__(
        self,
        cluster: ClusterSettings,
        resource: Resource,
        read: Callable[[Json], T | None],
        *,
        optional: bool = True,
    ) -> None:
        """`read` returns None for an object to ignore, and raises for a malformed one.

        If the cluster does not define an `optional` kind, the kind counts as empty.
        """
        self._cluster = cluster
        self._read = read
        self._optional = optional
        self.resource = resource
        self.objects: dict[str, ParsedObject[T]] = {}
        self.changed = False  # Set when a field that we use changes. The source clears it.
        self.current_at = 0.0  # When the copy was last known to be current (monotonic clock).
        self.error: InvalidInputError | UnavailableError | None = None
        self.tried = False  # Whether the first list has finished or failed.

    async def run(self) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_result(lambda seconds: seconds < _HEALTHY_SECONDS),
            wait=wait_random_exponential(2 * _MIN_PAUSE, _MAX_PAUSE, min=_MIN_PAUSE),
        )
        while True:  # After a connection that lasted, the pauses start short again.
            await retrying(self._follow_until_fault)

    async def _follow_until_fault(self) -> float:
        """Returns how many seconds the connection lasted."""
        started = time.monotonic()
        try:
            async with connected(self._cluster) as api:
                await self._follow(api)
        except (InvalidInputError, UnavailableError) as error:
            # 410 is routine: the server has forgotten the version that we were at.
            if not (isinstance(error, RefusedError) and error.status == 410):
                self.error = error
                self.tried = True
        return time.monotonic() - started

    async def _follow(self, api: KubernetesApi) -> None:
        while not (version := await self._list(api)):  # noqa: ASYNC110
            await asyncio.sleep(_UNDEFINED_SECONDS)
        while True:
            started = time.monotonic()
            try:
                version = await self._watch(api, version)
            except RefusedError as refused:
                if refused.status == 404:
                    return  # The CRD was deleted. The next list deals with that.
                raise
            await asyncio.sleep(started + _SHORTEST_WATCH_SECONDS - time.monotonic())

    async def _list(self, api: KubernetesApi) -> str:
        """List all objects. Returns the version to watch from, or "" if the kind is not defined."""
        started, version, objects = time.monotonic(), "", dict[str, ParsedObject[T]]()
        try:
            async for items, version in api.pages(self.resource):  # noqa: B007
                objects.update(await asyncio.to_thread(self._parse_all, items))
        except RefusedError as refused:
            if refused.status != 404 or version:
                raise
            if not self._optional:
                raise UnavailableError(
                    f"the cluster does not define {self.resource.name}"
                ) from None
        self.objects, self.changed, self.current_at, self.error = objects, True, started, None
        self.tried = True
        if version:
            log.info("listed", resource=self.resource.name, objects=len(objects))
        return version

    async def _watch(self, api: KubernetesApi, version: str) -> str:
        async for events in api.watch(self.resource, version):
            if not events:
                continue
            heard_at = time.monotonic()
            version = events[-1]["object"]["metadata"]["resourceVersion"]
            last = {self._name(one["object"]): one for one in events if one["type"] != "BOOKMARK"}
            present = [one["object"] for one in last.values() if one["type"] != "DELETED"]
            parsed = await asyncio.to_thread(self._parse_all, present)
            for name in last:
                before, after = self.objects.pop(name, None), parsed.get(name)
                self.changed |= (before and before.content) != (after and after.content)
            self.objects.update(parsed)
            self.current_at = heard_at
        self.current_at = time.monotonic()  # The server ended it, so the connection was alive.
        return version

    def _parse_all(self, documents: list[Json]) -> dict[str, ParsedObject[T]]:
        return {self._name(document): self._parse(document) for document in documents}

    def _parse(self, document: Json) -> ParsedObject[T]:
        metadata = document["metadata"]
        known = self.objects.get(self._name(document))
        if known and known.version == metadata["resourceVersion"]:
            return known
        found, problem = None, ""
        try:
            # The items in a list of a built-in kind have no `kind` field.
            found = self._read(document | {"kind": self.resource.kind})
        except InvalidInputError as invalid:
            problem = str(invalid)
        except Exception as error:  # noqa: BLE001 - A step of another package may raise anything.
            problem = f"reading it raised {error!r}"
        if known and known.found == found:
            found = known.found  # The state holds this object too, so reusing it saves memory.
        status = (document.get("status") or {}) if self.resource.ours else {}
        return ParsedObject(
            metadata["uid"],
            metadata["resourceVersion"],
            metadata.get("generation", 0),
            found,
            problem,
            tuple(status.get("conditions") or ()),
        )

    def _name(self, document: Json) -> str:
        metadata = document["metadata"]
        namespace = "" if self.resource.ours else metadata.get("namespace", "")
        return qualified(namespace, metadata["name"])
