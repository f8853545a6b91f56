"""HTTP sessions. We use aiohttp throughout, because the Kubernetes library brings it anyway."""

import base64
from typing import Any
from urllib.request import getproxies, proxy_bypass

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
        credentials = f"{url.user or ''}:{url.password or ''}".encode()
        request.headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
        response: aiohttp.ClientResponse = await send(request)
        return response

    return aiohttp.ClientSession(
        middlewares=[log_in] if url.user or url.password else [],
        connector=aiohttp.TCPConnector(keepalive_timeout=_KEEPALIVE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=_proxy_for(url),  # Not trust_env, which would also send passwords from ~/.netrc.
    )


def failure_text(error: Exception) -> str:
    """What went wrong. aiohttp's own text for a bad response quotes URLs, with their secrets."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status} {error.message}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "it did not answer in HTTP"
    if isinstance(error, aiohttp.InvalidURL):
        return "its URL, or that of the proxy, is not valid"
    return str(error) or type(error).__name__


def _proxy_for(url: URL) -> str | None:
    if url.host in _LOOPBACK or proxy_bypass(url.host_port_subcomponent or ""):
        return None  # A proxy cannot reach our loopback interface.
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
