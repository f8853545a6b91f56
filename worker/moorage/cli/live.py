"""How commands reach a running system: by its servers if those are set, otherwise over HTTP."""

import asyncio
import getpass
import os
import secrets
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import quote

from pydantic import SecretStr

from moorage.cli.output import complain, safe, warn
from moorage.client.client import Client, connect
from moorage.client.over_http import HttpTransport
from moorage.model.errors import MoorageError
from moorage.settings.connection import ApiSettings, ProducerSettings, ScopeSettings, ServerSettings


def open_client(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
) -> Client:
    return connect(
        servers.broker or api.address,
        scope=scope.scope,
        scope_by_zone=producer_settings.scope_by_zone,
        timeout=producer_settings.timeout,
        api_url=api.address if api.url else None,
        user=_local_user(),
    )


@asynccontextmanager
async def open_api(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    *,
    needs_broker: bool = True,
    is_slow: bool = False,
    quiet: bool = False,
) -> AsyncIterator[HttpTransport]:
    """The HTTP API. If the servers' URLs are set, this process serves it, so `web` may be down.

    Unless `quiet`, it first says how fresh the facts are.
    """
    direct = api.url is None and (servers.broker or (servers.database_url and not needs_broker))
    async with AsyncExitStack() as stack:
        if direct:
            url = await stack.enter_async_context(_own_api(servers, scope))
            transport = HttpTransport(url, read_timeout=None)
        else:
            transport = HttpTransport(api.address, **{"read_timeout": None} if is_slow else {})
        stack.push_async_callback(transport.close)
        if not quiet:
            await say_freshness(transport)
        yield transport


async def say_freshness(http: HttpTransport, *, warns: bool = True) -> None:
    """On standard error. The age is only for a person, so that a script's good run is silent."""
    try:
        facts = await http.request("GET", "inventory")
    except MoorageError:
        return  # An older server lacks the route, and the command reports any other fault itself.
    if sys.stderr.isatty():
        complain(facts["age"])
    for warning in facts["warnings"] if warns else ():
        warn(warning)


def _local_user() -> str:
    """Who runs this command, for the journal."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # As in a container whose uid has no name.
        name = str(os.getuid())
    # In Basic credentials, a colon would end the name.
    return safe(f"{name}@{socket.gethostname()}").replace(":", "_")


@asynccontextmanager
async def _own_api(servers: ServerSettings, scope: ScopeSettings) -> AsyncIterator[str]:
    """Serve the API on a free loopback port, and yield its URL. A password keeps others out."""
    from moorage.services.process import Process
    from moorage.settings.http import AccessSettings
    from moorage.sources.pipeline_files import load_registry
    from moorage.web.app import full_app
    from moorage.web.context import WebContext
    from moorage.web.server import listen, serve, url_of

    process = Process(servers, scope.scope, load_registry())
    user, password = _local_user(), secrets.token_urlsafe()  # The API journals the user's name.
    # No account from the environment applies to this port.
    access = AccessSettings.model_construct(web_credentials=SecretStr(f"{user}:{password}"))
    app = full_app(WebContext.of(process, ProducerSettings()), access)
    with listen("127.0.0.1", 0) as listener:
        serving = asyncio.create_task(serve(app, listener, announce=False))
        try:
            yield url_of(listener).replace("//", f"//{quote(user, safe='')}:{password}@")
        finally:
            serving.cancel()
            await asyncio.wait([serving])
            await process.store.close()
