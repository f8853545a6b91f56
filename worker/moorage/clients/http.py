"""HTTP sessions. We use aiohttp throughout, because the Kubernetes library brings it anyway."""

from typing import Any

import aiohttp
from yarl import URL

_LOOPBACK = frozenset({"127.0.0.1", "localhost", "::1"})
_KEEPALIVE_SECONDS = 4  # uvicorn and Apache close an idle connection after 5 s.


def open_session(url: URL) -> aiohttp.ClientSession:
    """A session for the server at `url`, which logs in with the URL's user and password.

    Send requests to the URL without its credentials, so that no error message can show them.
    """

    async def log_in(request: aiohttp.ClientRequest, send: Any) -> aiohttp.ClientResponse:
        # Given the URL, aiohttp would encode the password as Latin-1. Our server expects UTF-8.
        credentials = aiohttp.encode_basic_auth(url.user or "", url.password or "")
        request.headers["Authorization"] = credentials
        response: aiohttp.ClientResponse = await send(request)
        return response

    return aiohttp.ClientSession(
        middlewares=[log_in] if url.user or url.password else [],
        connector=aiohttp.TCPConnector(keepalive_timeout=_KEEPALIVE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=url.host not in _LOOPBACK,  # A proxy cannot reach our loopback interface.
    )
