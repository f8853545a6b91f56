"""How commands reach a running system: by its servers if those are set, otherwise over HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from moorage.client.client import Client, connect
from moorage.client.over_http import HttpTransport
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
    )


@asynccontextmanager
async def open_api(
    servers: ServerSettings, api: ApiSettings, scope: ScopeSettings, *, needs_broker: bool = True
) -> AsyncIterator[HttpTransport]:
    """The HTTP API. Given the servers' URLs, it runs in this process, so no `web` need be up."""
    direct = api.url is None and (servers.broker or (servers.database_url and not needs_broker))
    if not direct:
        transport = HttpTransport(api.address)
        try:
            yield transport
        finally:
            await transport.close()
        return

    import httpx

    from moorage.services.process import Process
    from moorage.settings.http import AccessSettings
    from moorage.sources.pipeline_files import load_registry
    from moorage.web.app import full_app
    from moorage.web.context import WebContext

    process = Process(servers, scope.scope, load_registry())
    web = WebContext.of(process, ProducerSettings())
    app = full_app(web, AccessSettings(web_credentials=None))
    transport = HttpTransport("http://localhost", via=httpx.ASGITransport(app))
    try:
        yield transport
    finally:
        await transport.close()
        await web.client.close()
        await process.store.close()
