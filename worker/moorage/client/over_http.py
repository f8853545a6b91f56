"""Reaching the workers through the HTTP API of `moorage up` or `moorage web`."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx
import orjson

from moorage.client.transport import Call, Published, Transport
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.text import rfc3339

_PATHS = {"request": "requests", "event": "events", "query": "queries"}
_SECONDS = 60


class HttpTransport(Transport):
    def __init__(self, url: str, via: httpx.AsyncBaseTransport | None = None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            raise InvalidInputError("setting url: is not a valid URL") from None
        bare = address.copy_with(userinfo=b"")
        self._name = str(bare)
        self._http = httpx.AsyncClient(
            base_url=f"{self._name.rstrip('/')}/api/v1/",
            auth=(address.username, address.password) if address.username else None,
            timeout=httpx.Timeout(_SECONDS, connect=5),
            headers={"content-type": "application/json"},
            transport=via,
            trust_env=address.host not in {"127.0.0.1", "localhost", "::1"},
        )

    async def call(self, call: Call, seconds: float) -> bytes:
        params = {"scope": call.scope, "message_id": call.message_id, "timeout": f"{seconds:.3f}"}
        if call.deadline is not None:
            params["deadline"] = rfc3339(call.deadline)
        with self._translated():
            response = await self._http.post(
                _PATHS[call.lane], content=call.body, params=params, timeout=seconds + 5
            )
        if response.status_code == httpx.codes.GATEWAY_TIMEOUT:
            raise TimeoutError
        return self._checked(response).content

    async def request(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """Any other route under /api/v1. Parameters that are None are left out."""
        given = {name: value for name, value in params.items() if value is not None}
        with self._translated():
            response = await self._http.request(method, path, params=given, json=body)
        return orjson.loads(self._checked(response).content)

    async def journal(self, after: int) -> list[Published]:
        entries = (await self.request("GET", "journal", after=after))["entries"]
        return [Published(entry["topic"], entry["result"]) for entry in entries]

    @asynccontextmanager
    async def subscribe(self, topics: Sequence[str]) -> AsyncIterator[AsyncIterator[Published]]:
        with self._translated():
            async with self._http.stream("GET", "results", params={"topic": topics}) as response:
                if response.is_error:
                    await response.aread()
                    self._checked(response)
                yield self._events(response)

    async def close(self) -> None:
        await self._http.aclose()

    async def _events(self, response: httpx.Response) -> AsyncIterator[Published]:
        # Not aiter_lines, which also breaks at Unicode line separators inside a name.
        rest, topic = b"", ""
        with self._translated():
            async for chunk in response.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b": topic "):
                        topic = line.removeprefix(b": topic ").decode()
                    elif line.startswith(b"data: "):
                        yield Published(topic, orjson.loads(line.removeprefix(b"data: ")))
        raise UnavailableError(f"{self._name} closed the stream")

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{self._name} answered {response.status_code} {response.reason_phrase}"
        raise InvalidInputError(detail) if response.is_client_error else UnavailableError(detail)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except httpx.ConnectError as error:
            raise UnavailableError(
                f"cannot reach {self._name} ({error}); is `moorage up` running there?"
            ) from None
        except httpx.TransportError as error:
            raise UnavailableError(f"{self._name}: {str(error) or type(error).__name__}") from None
