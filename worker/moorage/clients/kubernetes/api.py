"""The requests that we send to a Kubernetes API server. Its faults become our errors."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp
import orjson

from moorage.clients.kubernetes.login import Login, log_in
from moorage.model.errors import UnavailableError
from moorage.settings.kubernetes import ClusterSettings
from moorage.wire.fields import Json
from moorage.wire.kubernetes.resources import Resource

# Parsing holds the GIL, even in a thread, so a page is kept small.
PAGE = 250
# A watch is short, because its regular end shows that the connection was still alive.
WATCH_SECONDS = 15
_CONNECT_SECONDS = 5
_READ_SECONDS = 60
_FIELD_MANAGER = "moorage"
# The charset parameter makes the library send our bytes without encoding them again.
_APPLY_PATCH = "application/apply-patch+yaml; charset=utf-8"
_NOT_LITERAL_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class RefusedError(UnavailableError):
    """The server answered, with an error."""

    def __init__(self, doing: str, status: int, message: str) -> None:
        self.status = status
        super().__init__(f"Kubernetes refused to {doing} ({status}): {message[:500]}")


class Page(NamedTuple):
    items: list[Json]
    version: str  # The same on every page of one list.


class _Body(NamedTuple):
    media_type: str
    data: bytes | Json  # The library encodes JSON itself.


class KubernetesApi:
    """We parse responses ourselves, because the library would parse them on the event loop."""

    def __init__(self, login: Login) -> None:
        self._client = login.client
        self.namespace = login.namespace

    async def pages(self, resource: Resource, labels: str = "") -> AsyncIterator[Page]:
        """List all objects in pages. No resource version is sent, because "0" disables paging."""
        query: Json = {"limit": PAGE, "labelSelector": labels, "fieldSelector": resource.fields}
        while True:
            async with self._request("list", resource, "GET", query=query) as response:
                page = await asyncio.to_thread(_parsed, await response.read())
            yield Page(page["items"] or [], page["metadata"]["resourceVersion"])
            if not (more := page["metadata"].get("continue")):
                return
            query = query | {"continue": more}

    async def watch(self, resource: Resource, version: str) -> AsyncIterator[list[Json]]:
        """Events after `version`, in batches as they arrive, until the server ends the watch."""
        query = {
            "watch": "true",
            "fieldSelector": resource.fields,
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        silence = WATCH_SECONDS + _CONNECT_SECONDS
        async with self._request("watch", resource, "GET", query=query, wait=silence) as response:
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                events = await asyncio.to_thread(_parsed_lines, lines) if lines else []
                for status in (one["object"] for one in events if one["type"] == "ERROR"):
                    doing = f"watch {resource.name}"
                    raise RefusedError(doing, status.get("code", 500), status.get("message", ""))
                yield events

    async def apply(self, resource: Resource, metadata: Json, **part: Json) -> None:
        """Server-side apply of `spec` or of `status`. Fields that others set stay."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        below = f"/{metadata['name']}{'/status' if 'status' in part else ''}"
        query = {"fieldManager": _FIELD_MANAGER, "force": "true"}
        patch = _Body(_APPLY_PATCH, _as_yaml(body | part))
        async with self._request("write", resource, "PATCH", below, query, patch) as response:
            await response.read()

    async def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        try:
            below = f"/{quote(name, safe='')}"
            async with self._request(
                "get", resource, "GET", below, namespace=namespace
            ) as response:
                document: Json = _parsed(await response.read())
        except RefusedError as refused:
            if refused.status != 404:
                raise
            return None
        return document

    async def create(self, resource: Resource, namespace: str, body: Json, below: str = "") -> None:
        """Create an object or, with `below`, a subresource of one."""
        sent = _Body("application/json", body)
        verb = f"create the {body['kind']} in"
        async with self._request(verb, resource, "POST", below, None, sent, namespace) as response:
            await response.read()

    async def merge(self, resource: Resource, namespace: str, name: str, patch: Json) -> None:
        sent, below = _Body("application/merge-patch+json", patch), f"/{name}"
        async with self._request("patch", resource, "PATCH", below, None, sent, namespace) as reply:
            await reply.read()

    async def delete(self, resource: Resource, name: str) -> None:
        try:
            async with self._request("delete", resource, "DELETE", f"/{name}") as response:
                await response.read()
        except RefusedError as refused:
            if refused.status != 404:
                raise

    @asynccontextmanager
    async def _request(
        self,
        verb: str,
        resource: Resource,
        method: str,
        below: str = "",
        query: Json | None = None,
        body: _Body | None = None,
        namespace: str = "",
        wait: float = _READ_SECONDS,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Accept": "application/json"}
        if body is not None:
            headers["Content-Type"] = body.media_type
        path = resource.path_in(namespace) if namespace else resource.path(self.namespace)
        try:
            response = await self._client.call_api(
                path + below,
                method,
                query_params=[(key, value) for key, value in (query or {}).items() if value],
                header_params=headers,
                body=body and body.data,
                auth_settings=["BearerToken"],
                _preload_content=False,  # An error status then raises nothing.
                _request_timeout=(_CONNECT_SECONDS, wait),
            )
            async with response:
                if response.status >= 300:
                    message = _message(await response.read()) or str(response.reason)
                    raise RefusedError(f"{verb} {resource.name}", response.status, message)
                yield response
        except (aiohttp.ClientError, OSError) as error:
            cause = getattr(error, "os_error", None) or error
            text = str(cause) or type(cause).__name__
            raise UnavailableError(f"cannot {verb} {resource.name} in Kubernetes: {text}") from None


@asynccontextmanager
async def connected(cluster: ClusterSettings) -> AsyncIterator[KubernetesApi]:
    login = await log_in(cluster)
    try:
        yield KubernetesApi(login)
    finally:
        await login.client.close()


def _as_yaml(body: Json) -> bytes:
    """Encode as JSON that a YAML parser accepts. YAML needs some characters escaped."""
    text = orjson.dumps(body).decode()
    return _NOT_LITERAL_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def _parsed(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except ValueError:
        raise UnavailableError(
            "the Kubernetes API answered with something else than JSON"
        ) from None


def _parsed_lines(lines: list[bytes]) -> list[Json]:
    return [_parsed(line) for line in lines if line.strip()]


def _message(body: bytes) -> str:
    with suppress(ValueError, TypeError, KeyError):
        return str(orjson.loads(body)["message"])
    return ""
