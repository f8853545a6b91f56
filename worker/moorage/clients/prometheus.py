"""Instant queries against Prometheus' HTTP API."""

import asyncio
import math
from collections.abc import Mapping
from functools import cache

import httpx
import orjson
from pydantic import SecretStr

from moorage.model.errors import InvalidInputError, UnavailableError

Labels = Mapping[str, str]
Row = tuple[Labels, float]

_SECONDS = 60
_MAX_BYTES = 64 * 2**20
_tls = cache(httpx.create_ssl_context)


class PrometheusApi:
    def __init__(self, url: SecretStr, queries: Mapping[str, str]) -> None:
        full = httpx.URL(url.get_secret_value())
        self._auth = (full.username, full.password) if full.userinfo else None
        self._url = full.copy_with(userinfo=b"", path=f"{full.path.rstrip('/')}/api/v1/query")
        self._name = f"Prometheus at {self._url.netloc.decode()}"
        self._queries = queries

    async def rows(self, query: str) -> list[Row]:
        """Of the query with this name, without NaN and infinity. An empty query has none."""
        if not (promql := self._queries[query].strip()):
            return []
        try:
            async with asyncio.timeout(_SECONDS):
                status, body = await self._post(query, promql)
        except (httpx.HTTPError, TimeoutError) as error:
            cause = str(error) or type(error).__name__
            raise UnavailableError(f"cannot reach {self._name}: {cause}") from None
        return await asyncio.to_thread(self._read, query, status, body)

    async def _post(self, query: str, promql: str) -> tuple[int, bytearray]:
        verify, body = await asyncio.to_thread(_tls), bytearray()
        async with (
            httpx.AsyncClient(auth=self._auth, verify=verify, timeout=_SECONDS) as client,
            client.stream("POST", self._url, data={"query": promql}) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise InvalidInputError(f"query {query} gives over {_MAX_BYTES:,} bytes")
        return response.status_code, body

    def _read(self, query: str, status: int, body: bytearray) -> list[Row]:
        try:
            reply = orjson.loads(body)
            if reply["status"] != "success":
                raise InvalidInputError(
                    f"{self._name} refuses query {query}: {reply['error']:.500}"
                )
            if (kind := reply["data"]["resultType"]) != "vector":
                raise InvalidInputError(f"query {query} gives a {kind}, and must give a vector")
            rows = [(one["metric"], float(one["value"][1])) for one in reply["data"]["result"]]
        except (ValueError, LookupError, TypeError):
            raise UnavailableError(
                f"{self._name} answered {status}, and not with results"
            ) from None
        return [row for row in rows if math.isfinite(row[1])]
