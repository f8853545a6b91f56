"""Instant queries against Prometheus' HTTP API."""

import asyncio
import math
from collections.abc import Mapping

import aiohttp
import orjson
from pydantic import SecretStr
from yarl import URL

from moorage.clients.http import failure_text, open_session
from moorage.model.errors import InvalidInputError, UnavailableError

Labels = Mapping[str, str]
Row = tuple[Labels, float]

_SECONDS = 60
_MAX_BYTES = 64 * 2**20


class PrometheusApi:
    def __init__(self, url: SecretStr, queries: Mapping[str, str]) -> None:
        try:
            self._server = URL(url.get_secret_value())
            self._url = self._server.with_user(None).joinpath("api/v1/query")
        except ValueError:
            raise InvalidInputError("setting prometheus_url: is not a valid URL") from None
        self._url = self._url.with_query(self._server.query)
        self._name = f"Prometheus at {self._url.host_port_subcomponent}"
        self._queries = queries

    async def rows(self, query: str) -> list[Row]:
        """Run the query with this name. NaN and infinity are left out."""
        if not (promql := self._queries[query].strip()):
            return []
        try:
            async with asyncio.timeout(_SECONDS):
                status, body = await self._post(query, promql)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(f"cannot reach {self._name}: {failure_text(error)}") from None
        return await asyncio.to_thread(self._read, query, status, body)

    async def _post(self, query: str, promql: str) -> tuple[int, bytearray]:
        body = bytearray()
        async with (
            open_session(self._server) as session,
            session.post(self._url, data={"query": promql}, allow_redirects=False) as response,
        ):
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise InvalidInputError(f"query {query} gives over {_MAX_BYTES:,} bytes")
        return response.status, body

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
