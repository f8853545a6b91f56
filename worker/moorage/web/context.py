"""What routes work with, and how they read and write bodies."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated, Any

import orjson
from fastapi import Depends, HTTPException, Request, Response

from moorage.client.client import Client
from moorage.client.over_broker import BrokerTransport
from moorage.services.node import Node
from moorage.settings.connection import Producing
from moorage.settings.liquid import Liquid
from moorage.settings.nova import Hook
from moorage.wire import limits
from moorage.wire.fields import parse_json


@dataclass(frozen=True)
class Site:
    node: Node
    transport: BrokerTransport
    client: Client
    hook: Hook
    liquid: Liquid
    # Set when the server stops, so that endless responses can end.
    closing: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def of(
        cls,
        node: Node,
        producing: Producing,
        hook: Hook | None = None,
        liquid: Liquid | None = None,
    ) -> "Site":
        transport = BrokerTransport(node.broker)
        client = Client(
            transport,
            scope=node.scope,
            scope_by_zone=producing.scope_by_zone,
            timeout=producing.timeout,
        )
        return cls(
            node,
            transport,
            client,
            hook or Hook.model_construct(),
            liquid or Liquid.model_construct(),
        )


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _json_body(request: Request) -> Any:
    """Parsed JSON. A body past the limit is refused without being read to its end."""
    too_large = HTTPException(413, f"the body is over the limit of {limits.MESSAGE_BYTES:,} bytes")
    declared = request.headers.get("content-length", "")
    if declared.isdigit() and int(declared) > limits.MESSAGE_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.MESSAGE_BYTES:
            raise too_large
    return parse_json(bytes(body))


CurrentSite = Annotated[Site, Depends(_site)]
JsonBody = Annotated[Any, Depends(_json_body)]


def json_response(value: Any, status: int = 200) -> Response:
    """`value` may be JSON already, as bytes."""
    content = value if isinstance(value, bytes) else orjson.dumps(value)
    return Response(content, status, media_type="application/json")
