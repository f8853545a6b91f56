"""How commands reach a running system: by its servers if those are set, otherwise over HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from moorage.client.client import Client, connect
from moorage.client.over_http import HttpTransport
from moorage.settings.connection import Api, Producing, Scope, Servers


def open_client(servers: Servers, api: Api, scope: Scope, producing: Producing) -> Client:
    return connect(
        servers.broker or api.address,
        scope=scope.scope,
        scope_by_zone=producing.scope_by_zone,
        timeout=producing.timeout,
        api_url=api.address if api.url else None,
    )


@asynccontextmanager
async def open_api(
    servers: Servers, api: Api, scope: Scope, *, needs_broker: bool = True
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

    from moorage.services.node import Node
    from moorage.settings.serving import Access
    from moorage.sources.pipeline_files import load_registry
    from moorage.web.app import full_app
    from moorage.web.context import Site

    node = Node(servers, scope.scope, load_registry())
    site = Site.of(node, Producing())
    app = full_app(site, Access(web_credentials=None))
    transport = HttpTransport("http://localhost", via=httpx.ASGITransport(app))
    try:
        yield transport
    finally:
        await transport.close()
        await site.client.close()
        await node.store.close()
