"""Access control. A web page in a local browser must not be able to use an open loopback port."""

import ipaddress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.settings.http import AccessSettings
from moorage.web.accounts import Accounts
from moorage.web.roles import ANYONE, Caller

_OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})
_CHALLENGE = {"www-authenticate": 'Basic realm="Moorage", charset="UTF-8"'}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_exposure(bind: str, access: AccessSettings) -> None:
    if not is_loopback(bind) and access.is_open and not access.no_auth:
        raise InvalidInputError(
            f"refusing to serve the API on {bind} without credentials; "
            "set MOORAGE_WEB_CREDENTIALS to user:password, or pass --no-auth"
        )


class Guard:
    """Finds out who is calling. `roles.authorize` then decides whether they may."""

    def __init__(
        self, app: ASGIApp, access: AccessSettings, accounts: Accounts, exempt: tuple[str, ...] = ()
    ) -> None:
        """Paths that start with one of `exempt` check credentials of their own."""
        self._app = app
        self._access = access
        self._accounts = accounts
        self._exempt = exempt

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http" and scope["path"] not in _OPEN_PATHS:
            request = Request(scope)
            try:
                request.state.caller = await self._caller(request)
            except HTTPException as refusal:
                answer = _refusal(request, refusal.status_code, refusal.detail)
            except UnavailableError as error:
                answer = _refusal(request, 503, str(error))
        await answer(scope, receive, send)

    async def _caller(self, request: Request) -> Caller:
        headers = request.headers
        if request.method not in {"GET", "HEAD"} and _from_another_site(headers):
            raise HTTPException(403, "requests from other sites are refused")
        if request.scope["path"].startswith(self._exempt):
            return ANYONE
        if not self._access.is_open:
            if (caller := await self._accounts.identify(headers)) is None:
                raise HTTPException(401, "credentials are missing or wrong")
            if not caller.roles:
                raise HTTPException(403, f"the token of {caller.name} gives no role in Moorage")
            return caller
        # Check the Host header against DNS rebinding. A web page cannot forge that header.
        host = _host_name(headers.get("host", "localhost"))
        allowed = self._access.allowed_hosts
        if is_loopback(host) or host in allowed or (self._access.no_auth and not allowed):
            return ANYONE
        raise HTTPException(421, "this host name is not in allowed_hosts")


def _refusal(request: Request, status: int, detail: str) -> Response:
    """A browser gets plain text, because it may not load the style sheets yet."""
    headers = _CHALLENGE if status == 401 else None
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(f"Moorage: {detail}.\n", status, headers)
    return JSONResponse({"detail": detail}, status, headers)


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
