"""Reaching the workers through the HTTP API of `moorage up` or `moorage web`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import aiohttp
import orjson
from yarl import URL

from moorage.client.transport import Call, Published, Transport, UnconfirmedError
from moorage.clients.http import failure_text, open_session
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.text import rfc3339

_PATHS = {"request": "requests", "event": "events", "query": "queries"}
_CONNECT_SECONDS = 5
_READ_SECONDS = 60


class HttpTransport(Transport):
    def __init__(self, url: str, read_timeout: float | None = _READ_SECONDS) -> None:
        try:
            self._url = URL(url)
            self._name = str(self._url.with_user(None))
        except ValueError:
            raise InvalidInputError("setting url: is not a valid URL") from None
        self._read_timeout = read_timeout
        self._session: aiohttp.ClientSession | None = None  # It needs a running event loop.

    async def call(self, call: Call, seconds: float) -> bytes:
        params = {"scope": call.scope, "message_id": call.message_id, "timeout": f"{seconds:.3f}"}
        if call.deadline is not None:
            params["deadline"] = rfc3339(call.deadline)
        async with self._send(
            "POST", _PATHS[call.lane], params, call.body, seconds + 5
        ) as response:
            if response.status == HTTPStatus.BAD_GATEWAY:
                raise UnconfirmedError(f"a proxy at {self._name} lost the answer")
            if response.status != HTTPStatus.GATEWAY_TIMEOUT:
                return await self._body(response)
        raise TimeoutError

    async def request(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """Call any other route under /api/v1. Parameters that are None are left out."""
        data = None if body is None else orjson.dumps(body)
        async with self._send(method, path, params, data) as response:
            return orjson.loads(await self._body(response))

    async def journal(self, after: int) -> list[Published]:
        entries = (await self.request("GET", "journal", after=after))["entries"]
        return [Published(entry["topic"], entry["result"]) for entry in entries]

    @asynccontextmanager
    async def subscribe(self, topics: Sequence[str]) -> AsyncIterator[AsyncIterator[Published]]:
        async with self._send("GET", "results", {"topic": list(topics)}) as response:
            if response.status != HTTPStatus.OK:
                await self._body(response)
            yield self._events(response)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        params: dict[str, Any],
        data: bytes | None = None,
        seconds: float | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._session = self._session or open_session(self._url)
        seconds = seconds or self._read_timeout
        try:
            async with self._session.request(
                method,
                f"{self._name.rstrip('/')}/api/v1/{path}",
                params=_query(params),
                data=data,
                headers={"content-type": "application/json"},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(
                    connect=seconds, sock_connect=_CONNECT_SECONDS, sock_read=seconds
                ),
            ) as response:
                yield response
        except aiohttp.ClientConnectorError as error:
            raise UnavailableError(
                f"cannot reach {self._name} ({error.os_error}); is `moorage up` running there?"
            ) from None
        except aiohttp.ClientError as error:
            is_unsent = isinstance(error, aiohttp.ConnectionTimeoutError)
            raise (UnavailableError if is_unsent else UnconfirmedError)(
                f"{self._name}: {failure_text(error)}"
            ) from None

    async def _events(self, response: aiohttp.ClientResponse) -> AsyncIterator[Published]:
        # aiohttp's own iterator over lines refuses a line as long as a large decision.
        rest, topic = b"", ""
        async for chunk in response.content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                if line.startswith(b": topic "):
                    topic = line.removeprefix(b": topic ").decode()
                elif line.startswith(b"data: "):
                    yield Published(topic, orjson.loads(line.removeprefix(b"data: ")))
        raise UnavailableError(f"{self._name} closed the stream")

    async def _body(self, response: aiohttp.ClientResponse) -> bytes:
        """The body of a successful response. Any other raises the server's own explanation."""
        body = await response.read()
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return body
        try:
            detail = str(orjson.loads(body)["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{self._name} answered {response.status} {response.reason}"
        is_our_fault = 400 <= response.status < 500
        raise InvalidInputError(detail) if is_our_fault else UnavailableError(detail)


def _query(params: dict[str, Any]) -> list[tuple[str, str]]:
    """A list repeats its parameter."""
    return [
        (name, str(one))
        for name, value in params.items()
        for one in (value if isinstance(value, list | tuple) else [value])
        if one is not None
    ]
