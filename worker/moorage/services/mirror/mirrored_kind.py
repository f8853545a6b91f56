"""The mirrored objects of one kind: what is wanted, what the cluster has, and what to write."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

import orjson

from moorage.clients.kubernetes.api import KubernetesApi, RefusedError
from moorage.model.inventory.host import SCOPE_LABEL
from moorage.services.runtime.logs import log
from moorage.wire.fields import Json
from moorage.wire.kubernetes.resources import Resource, label_value

# Gives the spec and status for one wanted value, or None if there is nothing to show any more.
Renderer = Callable[[Any], Awaitable[tuple[Json, Json] | None]]
# These statuses blame one object. Any other refusal would also hit the next object.
_OBJECT_AT_FAULT = frozenset({400, 413, 422})


class Copy(NamedTuple):
    """Digests of what the cluster has. Empty where we do not know."""

    spec: bytes = b""
    status: bytes = b""

    @classmethod
    def of(cls, spec: Json, status: Json) -> "Copy":
        """Only the Ready condition counts, because other controllers own the rest."""
        ours = [one for one in status.get("conditions", ()) if one.get("type") == "Ready"]
        return cls(_digest(spec), _digest(status | {"conditions": ours}))


class MirroredKind:
    def __init__(
        self,
        resource: Resource,
        scope: str,
        render: Renderer,
        before_write: Callable[[Resource], Awaitable[None]],
    ) -> None:
        self.resource = resource
        self.wanted: Mapping[str, object] = {}  # By Kubernetes name, the most urgent last.
        self.refused: set[str] = set()
        self._labels = {SCOPE_LABEL: label_value(scope)}
        self._render = render
        self._before_write = before_write
        self._copies: dict[str, Copy] = {}
        self._settled: dict[str, object] = {}  # The wanted value that each copy was made from.

    async def look(self, api: KubernetesApi) -> None:
        """List the scope's objects. One that someone else changed is written again."""
        copies: dict[str, Copy] = {}
        selector = f"{SCOPE_LABEL}={self._labels[SCOPE_LABEL]}"
        async for page in api.pages(self.resource, selector):
            copies.update(await asyncio.to_thread(_copies_of, page.items))
        self._settled = {
            name: value
            for name, value in self._settled.items()
            if copies.get(name) == self._copies.get(name) and name not in self.refused
        }
        self._copies = copies

    def due(self) -> list[str]:
        """Removals come first, so that the number of objects stays within its bound."""
        wanted, settled = self.wanted, self._settled
        gone = sorted((self._copies.keys() | settled.keys()) - wanted.keys())
        changed = [
            name
            for name, value in wanted.items()
            if (known := settled.get(name)) is not value and known != value
        ]
        return gone + changed[::-1]

    async def settle(self, api: KubernetesApi, name: str) -> None:
        value = self.wanted.get(name)
        parts = None if value is None else await self._render(value)
        try:
            await (self._write(api, name, *parts) if parts else self._remove(api, name))
        except RefusedError as refused:
            if refused.status not in _OBJECT_AT_FAULT:
                raise
            if name not in self.refused:
                log.error("cannot mirror an object", name=name, error=str(refused))
            self.refused.add(name)
        else:
            self.refused.discard(name)
        if value is None:
            self._settled.pop(name, None)
            self._copies.pop(name, None)
        else:
            self._settled[name] = value

    async def _write(self, api: KubernetesApi, name: str, spec: Json, status: Json) -> None:
        # A failed write may still have taken effect, so the copy is unknown until this succeeds.
        before, after = self._copies.get(name, Copy()), Copy.of(spec, status)
        self._copies[name] = Copy()
        self._settled.pop(name, None)
        if before.spec != after.spec:
            await self._before_write(self.resource)
            await api.apply(self.resource, {"name": name, "labels": self._labels}, spec=spec)
        if before.status != after.status:
            await self._before_write(self.resource)
            await api.apply(self.resource, {"name": name}, status=status)
        self._copies[name] = after

    async def _remove(self, api: KubernetesApi, name: str) -> None:
        if name in self._copies:
            self._copies[name] = Copy()
            self._settled.pop(name, None)
            await self._before_write(self.resource)
            await api.delete(self.resource, name)
            del self._copies[name]


def _copies_of(documents: list[Json]) -> dict[str, Copy]:
    return {
        one["metadata"]["name"]: Copy.of(one.get("spec", {}), one.get("status", {}))
        for one in documents
    }


def _digest(part: Json) -> bytes:
    return hashlib.blake2b(orjson.dumps(part, option=orjson.OPT_SORT_KEYS), digest_size=8).digest()
