"""Access control. A web page in a local browser must not be able to use an open loopback port."""

import base64
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from moorage.model.errors import InvalidInputError
from moorage.settings.http import AccessSettings

_OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_exposure(bind: str, access: AccessSettings) -> None:
    if not is_loopback(bind) and access.web_credentials is None and not access.no_auth:
        raise InvalidInputError(
            f"refusing to serve the API on {bind} without credentials; "
            "set MOORAGE_WEB_CREDENTIALS to user:password, or pass --no-auth"
        )


class Guard:
    def __init__(self, app: ASGIApp, access: AccessSettings, exempt: tuple[str, ...] = ()) -> None:
        """Paths that start with one of `exempt` check credentials of their own."""
        self._app = app
        self._access = access
        self._exempt = exempt
        credentials = access.web_credentials
        self._expected = credentials and base64.b64encode(credentials.get_secret_value().encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] not in _OPEN_PATHS
        refusal = self._refusal(scope) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if scope["method"] not in {"GET", "HEAD"} and _from_another_site(headers):
            return JSONResponse({"detail": "requests from other sites are refused"}, 403)
        if scope["path"].startswith(self._exempt):
            return None
        if self._expected:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "basic" and secrets.compare_digest(given.encode(), self._expected):
                return None
            challenge = {"www-authenticate": 'Basic realm="Moorage", charset="UTF-8"'}
            return JSONResponse({"detail": "credentials are missing or wrong"}, 401, challenge)
        # Check the Host header against DNS rebinding. A web page cannot forge that header.
        host = _host_name(headers.get("host", "localhost"))
        allowed = self._access.allowed_hosts
        if is_loopback(host) or host in allowed or (self._access.no_auth and not allowed):
            return None
        return JSONResponse({"detail": "this host name is not in allowed_hosts"}, 421)


def _from_another_site(headers: Headers) -> bool:
    if web := headers.get("sec-fetch-site"):
        return web not in {"same-origin", "none"}
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
